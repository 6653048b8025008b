//! A client's first connection to a server.

use silentwood_link::Backoff;

use super::connection::{Connection, Offer};
use super::remote::Remote;
use crate::Manifest;
use crate::net::error::Error;
use crate::net::model_id::ModelId;
use crate::net::refusal::Refusal;

impl Remote {
    /// The models that this client may use.
    pub async fn models(&self) -> Result<Vec<ModelId>, Error> {
        self.first_contact(|connection| connection.list(self)).await
    }

    /// The chosen model and its manifest, without the cost of making keys.
    pub async fn describe(&self) -> Result<(ModelId, Manifest), Error> {
        let (_, offer) = self.first_offer().await?;
        let manifest = offer.manifest(self).await?;
        Ok((offer.model, manifest))
    }

    /// The manifest of the explanation of a model that [`describe`](Self::describe) gave, if the
    /// server offers one.
    pub async fn describe_explanation(
        &self,
        model: &ModelId,
        manifest: &Manifest,
    ) -> Result<Option<Manifest>, Error> {
        match self.clone().explaining(model, manifest).describe().await {
            Err(Error::NoExplanation) => Ok(None),
            outcome => Ok(Some(outcome?.1)),
        }
    }

    /// Whether the server says that it holds this client to a quota for the chosen model.
    pub async fn has_quota(&self) -> Result<bool, Error> {
        Ok(self.first_offer().await?.0.has_quota)
    }

    pub(super) async fn first_offer(&self) -> Result<(Connection, Offer), Error> {
        match self.first_contact(|connection| connection.open(self)).await {
            // An older server takes the request for damage.
            Err(Error::Refused(Refusal::Damaged)) if self.explained.is_some() => {
                Err(Error::NoExplanation)
            }
            outcome => outcome,
        }
    }

    /// Until a server has answered once, a failure is more likely a wrong setting than an outage.
    /// So only a server that asks for patience gets it.
    async fn first_contact<T, F>(&self, ask: impl Fn(Connection) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut backoff = Backoff::new(self.retry_for);
        loop {
            match ask(Connection::reach(self).await?).await {
                Err(
                    error @ Error::Refused(Refusal::Busy | Refusal::Full(_) | Refusal::Draining),
                ) => {
                    backoff.wait(error).await?;
                }
                outcome => return outcome,
            }
        }
    }
}
