//! A connected client.

use std::fmt;
use std::sync::Arc;

use zeroize::Zeroizing;

use super::refill::Refill;
use super::remote::Remote;
use super::run::Run;
use super::traffic::Traffic;
use crate::Manifest;
use crate::net::error::Error;
use crate::net::lock::lock;
use crate::net::model_id::ModelId;

/// Scores rows with one version of a server's model. Clones share keys, connections and tickets.
///
/// A query that fails in transit starts again on another connection, with fresh randomness. The
/// keys are sent again if that server lacks them.
#[derive(Clone)]
pub struct Scorer {
    pub(super) run: Arc<Run>,
    _refill: Option<Arc<Refill>>,
}

impl Remote {
    /// Connects, makes fresh keys for the model, and uploads their public part.
    pub async fn connect(self) -> Result<Scorer, Error> {
        Scorer::start(self, None).await
    }

    /// Connects with keys from [`Scorer::secret_keys`], which saves the upload if the server still
    /// has them. If they were made for other parameters, fresh ones are made instead.
    pub async fn connect_with_keys(self, secret_keys: &[u8]) -> Result<Scorer, Error> {
        Scorer::start(self, Some(secret_keys)).await
    }
}

impl Scorer {
    /// The model in use. Its version never changes.
    pub fn model(&self) -> &ModelId {
        &self.run.offer.model
    }

    /// What the server discloses about the model.
    pub fn manifest(&self) -> &Manifest {
        self.run.client.manifest()
    }

    /// The counts so far.
    pub fn traffic(&self) -> Traffic {
        *lock(&self.run.traffic)
    }

    /// The [tickets](Remote::tickets) in stock.
    pub fn tickets_left(&self) -> usize {
        self.run.stock.left(None)
    }

    /// Closes the connections that are idle, which makes room at a busy server. The keys stay, and
    /// the next query connects again.
    pub fn hang_up(&self) {
        self.run.hang_up();
    }

    /// The keys, for [`Remote::connect_with_keys`]. They decrypt every query that was made with them.
    pub fn secret_keys(&self) -> Zeroizing<Vec<u8>> {
        self.run.client.to_secret_bytes()
    }

    /// Connects to the explanation of this model and version, which has a quota of its own and no
    /// tickets. [`Contributions::new`](crate::Contributions::new) reads its predictions.
    ///
    /// ```no_run
    /// use silentwood::Contributions;
    ///
    /// # async fn example(scorer: silentwood::net::Scorer, row: Vec<f64>) -> Result<(), silentwood::net::Error> {
    /// let explainer = scorer.explainer().await?;
    /// for prediction in explainer.predict(&[row]).await? {
    ///     let found = Contributions::new(explainer.manifest().schema(), prediction).unwrap();
    ///     println!("{:?}", found.numbers());
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn explainer(&self) -> Result<Self, Error> {
        Self::start(self.run.remote.clone().explaining(self.model(), self.manifest()), None).await
    }

    async fn start(remote: Remote, secret_keys: Option<&[u8]>) -> Result<Self, Error> {
        let run = Arc::new(Run::start(remote, secret_keys).await?);
        let _refill = match run.remote.keeps_tickets {
            true => Some(Arc::new(Refill::start(run.clone()).await?)),
            false => None,
        };
        Ok(Self { run, _refill })
    }
}

impl fmt::Debug for Scorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scorer").field("remote", &self.run.remote).finish_non_exhaustive()
    }
}
