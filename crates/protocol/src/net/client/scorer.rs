//! One set of keys, one version of one model, and the connections that use them.

use std::fmt;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use silentwood_link::Backoff;
use tokio::sync::Semaphore;
use zeroize::Zeroizing;

use super::connection::{Connection, Offer};
use super::{Predictions, Remote, Rows, pipeline};
use crate::binding::{Table, Unreadable};
use crate::client::Answer;
use crate::net::compute::Compute;
use crate::net::message::Sha256Digest;
use crate::net::{Error, ModelId, Refusal, lock};
use crate::{Client, Manifest, Prediction};

/// Scores rows with one version of a server's model. Clones share keys and connections.
///
/// A query that fails in transit starts again on another connection, with fresh randomness. The
/// keys are sent again if that server lacks them.
#[derive(Clone)]
pub struct Scorer(Arc<Shared>);

struct Shared {
    remote: Remote,
    offer: Offer,
    client: Client,
    key_digest: Sha256Digest,
    compute: Compute,
    lanes: Semaphore,
    idle: Mutex<Vec<Lane>>,
    /// Cloned by each lane, which counts them.
    census: Arc<()>,
    uploading: tokio::sync::Mutex<()>,
    traffic: Mutex<Traffic>,
}

/// A connection that is ready for queries.
struct Lane {
    connection: Connection,
    _counted: Arc<()>,
}

/// What a [`Scorer`] has sent and received so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The size of the evaluation keys.
    pub key_bytes: u64,
    /// How often the keys were uploaded.
    pub key_uploads: u64,
    /// The bytes of all queries in both directions, with framing and failed attempts, without TLS.
    pub query_bytes: u64,
    /// The queries that were answered.
    pub queries: u64,
    /// The attempts that failed and were repeated.
    pub retries: u64,
}

impl Scorer {
    /// The model in use. Its version never changes.
    pub fn model(&self) -> &ModelId {
        &self.0.offer.model
    }

    /// What the server discloses about the model.
    pub fn manifest(&self) -> &Manifest {
        self.0.client.manifest()
    }

    /// The counts so far.
    pub fn traffic(&self) -> Traffic {
        *lock(&self.0.traffic)
    }

    /// The keys, for [`Remote::connect_with_keys`]. They decrypt every query that was made with them.
    pub fn secret_keys(&self) -> Zeroizing<Vec<u8>> {
        self.0.client.to_secret_bytes()
    }

    /// Scores `rows`, each with one cell per feature and NaN for a missing one.
    pub async fn predict(&self, rows: &[Vec<f64>]) -> Result<Vec<Prediction>, Error> {
        let (input, mut output) = self.stream();
        let feed = async move {
            for (row, count) in rows.iter().zip(1..) {
                if !input.queue((), row.clone(), count < rows.len()).await {
                    break;
                }
            }
            Ok(())
        };
        let collect = async {
            let mut predictions = Vec::with_capacity(rows.len());
            while let Some(((), prediction)) = output.next().await? {
                predictions.push(prediction);
            }
            Ok::<_, Error>(predictions)
        };
        Ok(tokio::try_join!(feed, collect)?.1)
    }

    /// Scores a table of named cells. A row that cannot be read is sent as a dummy, and gets its
    /// cause in place of a prediction.
    pub async fn predict_table(
        &self,
        table: &Table,
    ) -> Result<Vec<Result<Prediction, Unreadable>>, Error> {
        Ok(table.results(self.predict(table.rows()).await?))
    }

    /// Scores any number of rows in bounded memory. Each goes in with a tag, which stays on this
    /// machine, and comes out once, in order. Feed and drain the two ends concurrently.
    ///
    /// ```no_run
    /// # async fn example(scorer: silentwood::net::Scorer) -> Result<(), silentwood::net::Error> {
    /// let (rows, mut predictions) = scorer.stream();
    /// tokio::spawn(async move {
    ///     for id in 0..1_000_000 {
    ///         if !rows.send(id, vec![f64::from(id), 0.31, 4.0]).await {
    ///             break;
    ///         }
    ///     }
    /// });
    /// while let Some((id, prediction)) = predictions.next().await? {
    ///     println!("{id}: {:?}", prediction.margins);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Panics
    ///
    /// If called outside a tokio runtime.
    pub fn stream<T: Send + 'static>(&self) -> (Rows<T>, Predictions<T>) {
        let (batch, lanes) = self.0.remote.window(self.manifest());
        pipeline::start(self.clone(), batch, lanes)
    }

    pub(super) async fn start(remote: Remote, secret_keys: Option<&[u8]>) -> Result<Self, Error> {
        let remote = remote.settle_tls()?;
        let (connection, offer) = remote.first_offer().await?;
        let manifest = offer.manifest(&remote).await?;

        let compute = Compute::on(remote.pool.clone());
        let saved = secret_keys.map(|bytes| Zeroizing::new(bytes.to_vec()));
        let make_keys = move || {
            let client = match saved.map(|bytes| Client::from_secret_bytes(&manifest, &bytes)) {
                None | Some(Err(crate::Error::KeysDoNotFit)) => Client::new(&manifest),
                Some(restored) => restored,
            }?;
            Ok((Sha256::digest(client.evaluation_keys()).into(), client))
        };
        let (key_digest, client) = compute.run(make_keys).await?;

        let key_bytes = client.evaluation_keys().len() as u64;
        let shared = Shared {
            lanes: Semaphore::new(remote.window(client.manifest()).1),
            remote: remote.model(offer.model.name()).version(offer.model.version()),
            offer,
            client,
            key_digest,
            compute,
            idle: Mutex::default(),
            census: Arc::default(),
            uploading: tokio::sync::Mutex::default(),
            traffic: Mutex::new(Traffic { key_bytes, ..Traffic::default() }),
        };
        let lane = match shared.present_keys(connection).await {
            Err(error) if error.is_transient() && !shared.remote.retry_for.is_zero() => {
                shared.retrying(|| shared.new_lane()).await
            }
            outcome => outcome,
        }?;
        lock(&shared.idle).push(lane);
        Ok(Self(Arc::new(shared)))
    }

    /// Scores at most one batch.
    pub(super) async fn query(self, rows: Arc<[Vec<f64>]>) -> Result<Vec<Answer>, Error> {
        let _lane = self.0.lanes.acquire().await;
        self.0.retrying(|| self.0.attempt(rows.clone())).await
    }
}

impl Shared {
    async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut backoff = Backoff::new(self.remote.retry_for);
        loop {
            let error = match attempt().await {
                Ok(outcome) => return Ok(outcome),
                Err(error) => error,
            };
            // A busy server, or a replica that is ahead in an upgrade, denies only an additional
            // connection. The others will soon be free to take this query.
            let denied =
                matches!(error, Error::Refused(Refusal::Busy | Refusal::UnknownVersion { .. }));
            if denied && Arc::strong_count(&self.census) > 1 {
                backoff.renew();
            } else if !error.is_transient() {
                return Err(error);
            }
            backoff.wait(error).await?;
            lock(&self.traffic).retries += 1;
        }
    }

    async fn attempt(&self, rows: Arc<[Vec<f64>]>) -> Result<Vec<Answer>, Error> {
        let idle = lock(&self.idle).pop();
        let mut lane = match idle {
            Some(lane) => lane,
            None => self.new_lane().await?,
        };
        let before = lane.connection.bytes();
        let outcome = lane.connection.query(&self.client, &self.compute, rows).await;
        let used = lane.connection.bytes() - before;
        lock(&self.traffic).query_bytes += used;
        match &outcome {
            Ok(_) => {
                lock(&self.traffic).queries += 1;
                lock(&self.idle).push(lane);
            }
            // The other idle connections have most likely met the same end.
            Err(Error::Lost(_) | Error::Refused(Refusal::TimedOut)) => lock(&self.idle).clear(),
            // A row was refused before anything was sent.
            Err(Error::Protocol(_)) if used == 0 => lock(&self.idle).push(lane),
            Err(_) => {}
        }
        outcome
    }

    async fn new_lane(&self) -> Result<Lane, Error> {
        let (connection, offer) = self.remote.reach().await?.open(&self.remote).await?;
        if offer != self.offer {
            return Err(Error::ModelChanged { model: self.offer.model.clone() });
        }
        self.present_keys(connection).await
    }

    async fn present_keys(&self, mut connection: Connection) -> Result<Lane, Error> {
        let uploads = lock(&self.traffic).key_uploads;
        if !connection.use_cached_keys(self.key_digest).await? {
            // After a failover every lane gets here at once. One uploads, and the rest ask again.
            let _alone = self.uploading.lock().await;
            let none_uploaded = lock(&self.traffic).key_uploads == uploads;
            if none_uploaded || !connection.use_cached_keys(self.key_digest).await? {
                connection.upload_keys(self.client.evaluation_keys()).await?;
                lock(&self.traffic).key_uploads += 1;
            }
        }
        Ok(Lane { connection, _counted: self.census.clone() })
    }
}

impl fmt::Debug for Scorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scorer").field("remote", &self.0.remote).finish_non_exhaustive()
    }
}
