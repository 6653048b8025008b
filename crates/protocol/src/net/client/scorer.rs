//! One set of keys, one version of one model, and the connections that use them.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sha2::{Digest, Sha256};
use silentwood_link::Backoff;
use tokio::sync::{Notify, Semaphore};
use zeroize::Zeroizing;

use super::connection::{Connection, Offer};
use super::order::Position;
use super::remote::Remote;
use crate::client::Answer;
use crate::net::compute::Compute;
use crate::net::error::Error;
use crate::net::lock::lock;
use crate::net::message::Sha256Digest;
use crate::net::model_id::ModelId;
use crate::net::refusal::Refusal;
use crate::{Client, Manifest};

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
    has_quota: bool,
    in_flight: Semaphore,
    idle: Mutex<Vec<Ready>>,
    became_idle: Notify,
    /// Cloned by each ready connection, which counts them.
    census: Arc<()>,
    /// The server found that these keys have their share of connections, though none is ours. So
    /// other runs use the same key file, and only an upload tells this one apart.
    must_upload: AtomicBool,
    uploading: tokio::sync::Mutex<()>,
    traffic: Mutex<Traffic>,
}

/// A connection that is ready for queries.
struct Ready {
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

impl Traffic {
    /// The bytes of keys that were uploaded: none if the server had them already.
    pub fn sent_key_bytes(&self) -> u64 {
        self.key_bytes * self.key_uploads
    }
}

/// The answers to a batch's first rows, and why the others have none.
pub(super) struct Answered {
    pub answers: Vec<Answer>,
    pub error: Option<Error>,
}

/// What to do with a batch that the quota covers only in part.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overdraft {
    ScoreFirstRows,
    Refuse,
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

    /// The rows in a query, and the queries under way at once.
    pub(super) fn window(&self) -> (usize, usize) {
        self.0.remote.window(self.manifest())
    }

    async fn start(remote: Remote, secret_keys: Option<&[u8]>) -> Result<Self, Error> {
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
            has_quota: connection.has_quota,
            in_flight: Semaphore::new(remote.window(client.manifest()).1),
            remote: remote.model(offer.model.name()).version(offer.model.version()),
            offer,
            client,
            key_digest,
            compute,
            idle: Mutex::default(),
            became_idle: Notify::new(),
            census: Arc::default(),
            must_upload: AtomicBool::new(false),
            uploading: tokio::sync::Mutex::default(),
            traffic: Mutex::new(Traffic { key_bytes, ..Traffic::default() }),
        };
        let ready = match shared.present_keys(connection).await {
            Err(error) if error.is_transient() && !shared.remote.retry_for.is_zero() => {
                shared.retrying(|| shared.connect()).await
            }
            outcome => outcome,
        }?;
        lock(&shared.idle).push(ready);
        Ok(Self(Arc::new(shared)))
    }

    /// Scores at most one batch.
    pub(super) async fn query(
        self,
        rows: Vec<Vec<f64>>,
        position: Position,
        overdraft: Overdraft,
    ) -> Answered {
        let shared = &*self.0;
        // Before the permit, which an earlier query may still need.
        shared.await_turn(&position).await;
        let _permit = shared.in_flight.acquire().await;

        let may_split = overdraft == Overdraft::ScoreFirstRows && !shared.remote.has_one_stream;
        let (mut answers, mut end) = (Vec::new(), rows.len());
        while answers.len() < rows.len() {
            let part: Arc<[_]> = rows[answers.len()..end].into();
            let admitted = || position.set_admitted(end == rows.len());
            let attempt = || async {
                shared.await_turn(&position).await;
                let outcome = shared.attempt(part.clone(), admitted).await;
                outcome.inspect_err(|_| position.set_admitted(false))
            };
            match shared.retrying(attempt).await {
                Ok(more) => {
                    answers.extend(more);
                    end = rows.len();
                }
                Err(Error::Refused(Refusal::Quota { remaining, .. }))
                    if may_split && (1..part.len() as u64).contains(&remaining) =>
                {
                    end = answers.len() + remaining as usize;
                }
                Err(error) => return Answered { answers, error: Some(error) },
            }
        }
        Answered { answers, error: None }
    }
}

impl Shared {
    async fn await_turn(&self, position: &Position) {
        if self.has_quota {
            position.reached().await;
        }
    }

    async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let (mut failures, mut denials) =
            (Backoff::new(self.remote.retry_for), Backoff::new(Duration::MAX));
        loop {
            let error = match attempt().await {
                Ok(outcome) => return Ok(outcome),
                Err(error) => error,
            };
            // A busy server, or a replica that is ahead in an upgrade, denies only an additional
            // connection. The others will soon be free to take this query.
            let is_denial = matches!(
                error,
                Error::Refused(Refusal::Busy | Refusal::Full(_) | Refusal::UnknownVersion { .. })
            );
            if is_denial && self.has_connections() {
                failures.renew();
                tokio::select! {
                    () = self.became_idle.notified() => {}
                    waited = denials.wait(error) => waited?,
                }
            } else if error.is_transient() {
                failures.wait(error).await?;
            } else {
                return Err(error);
            }
            lock(&self.traffic).retries += 1;
        }
    }

    async fn attempt(
        &self,
        rows: Arc<[Vec<f64>]>,
        admitted: impl Fn(),
    ) -> Result<Vec<Answer>, Error> {
        let idle = lock(&self.idle).pop();
        let mut ready = match idle {
            Some(ready) => ready,
            None => self.connect().await?,
        };
        let before = ready.connection.bytes();
        let outcome = ready.connection.query(&self.client, &self.compute, rows, admitted).await;
        let used = ready.connection.bytes() - before;
        lock(&self.traffic).query_bytes += used;
        match &outcome {
            Ok(_) => {
                lock(&self.traffic).queries += 1;
                lock(&self.idle).push(ready);
                self.became_idle.notify_one();
            }
            // The other idle connections have most likely met the same end.
            Err(Error::Lost(_) | Error::Refused(Refusal::TimedOut)) => lock(&self.idle).clear(),
            // A row was refused before anything was sent.
            Err(Error::Protocol(_)) if used == 0 => lock(&self.idle).push(ready),
            Err(_) => {}
        }
        outcome
    }

    async fn connect(&self) -> Result<Ready, Error> {
        let (connection, offer) = Connection::reach(&self.remote).await?.open(&self.remote).await?;
        if offer != self.offer {
            return Err(Error::ModelChanged { model: self.offer.model.clone() });
        }
        self.present_keys(connection).await
    }

    async fn present_keys(&self, mut connection: Connection) -> Result<Ready, Error> {
        let uploads = lock(&self.traffic).key_uploads;
        if self.must_upload.swap(false, SeqCst) || !self.use_cached_keys(&mut connection).await? {
            // After a failover every query gets here at once. One uploads, and the rest ask again.
            let _alone = self.uploading.lock().await;
            let none_uploaded = lock(&self.traffic).key_uploads == uploads;
            if none_uploaded || !self.use_cached_keys(&mut connection).await? {
                connection.upload_keys(self.client.evaluation_keys()).await?;
                lock(&self.traffic).key_uploads += 1;
            }
        }
        Ok(Ready { connection, _counted: self.census.clone() })
    }

    async fn use_cached_keys(&self, connection: &mut Connection) -> Result<bool, Error> {
        let outcome = connection.use_cached_keys(self.key_digest).await;
        let is_busy = matches!(outcome, Err(Error::Refused(Refusal::Busy | Refusal::Full(_))));
        self.must_upload.store(is_busy && !self.has_connections(), SeqCst);
        outcome
    }

    fn has_connections(&self) -> bool {
        Arc::strong_count(&self.census) > 1
    }
}

impl fmt::Debug for Scorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scorer").field("remote", &self.0.remote).finish_non_exhaustive()
    }
}
