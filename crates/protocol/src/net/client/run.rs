//! One set of keys, one version of one model, and the connections that use them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sha2::{Digest, Sha256};
use silentwood_link::Backoff;
use tokio::sync::{Notify, Semaphore};
use zeroize::Zeroizing;

use super::connection::{Connection, Offer};
use super::remote::Remote;
use super::stock::Stock;
use super::traffic::Traffic;
use crate::Client;
use crate::client::SheetClient;
use crate::net::compute::Compute;
use crate::net::error::Error;
use crate::net::lock::lock;
use crate::net::message::{Request, Response, Sha256Digest, out_of_place};
use crate::net::refusal::Refusal;

/// What the clones of a scorer share.
pub(super) struct Run {
    pub remote: Remote,
    pub offer: Offer,
    pub client: Client,
    pub compute: Compute,
    pub has_quota: bool,
    pub in_flight: Semaphore,
    pub traffic: Mutex<Traffic>,
    pub stock: Stock,
    /// Told when a connection's tickets run low.
    pub stock_is_low: Notify,
    /// A server has not understood a request for a sheet or for tickets.
    is_older: AtomicBool,
    key_digest: Sha256Digest,
    idle: Mutex<Vec<Ready>>,
    last_issuer: Mutex<Option<u128>>,
    became_idle: Notify,
    /// Cloned by each ready connection, which counts them.
    census: Arc<()>,
    /// The server found that these keys have their share of connections, though none is ours. So
    /// other runs use the same key file, and only an upload tells this one apart.
    must_upload: AtomicBool,
    uploading: tokio::sync::Mutex<()>,
}

/// A connection that is ready for queries.
pub(super) struct Ready {
    pub connection: Connection,
    /// Whose tickets it takes, if this run keeps any.
    pub issuer: Option<u128>,
    _counted: Arc<()>,
}

impl Run {
    pub async fn start(remote: Remote, secret_keys: Option<&[u8]>) -> Result<Self, Error> {
        #[cfg(not(target_arch = "wasm32"))]
        let remote = remote.settle_tls()?;
        let (connection, offer) = remote.first_offer().await?;
        let manifest = offer.manifest(&remote).await?;

        let compute = Compute::on(remote.pool.clone());
        let saved = secret_keys.map(|bytes| Zeroizing::new(bytes.to_vec()));
        let fewest = remote.makes_fewest_keys;
        let make_keys = move || {
            let client = Client::start(&manifest, saved.as_deref().map(Vec::as_slice), fewest)?;
            Ok((Sha256::digest(client.evaluation_keys()).into(), client))
        };
        let (key_digest, client) = compute.run(make_keys).await?;

        let key_bytes = client.evaluation_keys().len() as u64;
        let run = Self {
            has_quota: connection.has_quota,
            in_flight: Semaphore::new(remote.window(client.manifest()).1),
            // An older server would end the only stream.
            is_older: AtomicBool::new(remote.has_one_stream && !remote.keeps_tickets),
            remote: remote.model(offer.model.name()).version(offer.model.version()),
            offer,
            client,
            key_digest,
            compute,
            stock: Stock::default(),
            stock_is_low: Notify::new(),
            idle: Mutex::default(),
            last_issuer: Mutex::default(),
            became_idle: Notify::new(),
            census: Arc::default(),
            must_upload: AtomicBool::new(false),
            uploading: tokio::sync::Mutex::default(),
            traffic: Mutex::new(Traffic { key_bytes, ..Traffic::default() }),
        };
        let ready = match run.present_keys(connection).await {
            Ok(Some(ready)) => Ok(ready),
            Err(error) if !error.is_transient() || run.remote.retry_for.is_zero() => Err(error),
            _ => run.retrying(|| run.connect()).await,
        }?;
        lock(&run.idle).push(ready);
        Ok(run)
    }

    /// The way to sheets and tickets, unless the model or the server has none.
    pub fn sheets(&self) -> Option<SheetClient> {
        SheetClient::of(&self.client.0).filter(|_| !self.is_older.load(SeqCst))
    }

    /// The answer to a request that older servers take for damage, or `None` if this one did.
    pub fn unless_older(&self, answer: Result<Response, Error>) -> Result<Option<Response>, Error> {
        if let Err(Error::Refused(Refusal::Damaged)) = answer {
            self.is_older.store(true, SeqCst);
            return Ok(None);
        }
        answer.map(Some)
    }

    pub async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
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

    /// An idle connection, if possible one that is `preferred`, or else a new one.
    pub async fn check_out(&self, preferred: impl Fn(&Ready) -> bool) -> Result<Ready, Error> {
        let idle = {
            let mut idle = lock(&self.idle);
            let at = idle.iter().rposition(preferred).or(idle.len().checked_sub(1));
            at.map(|at| idle.remove(at))
        };
        match idle {
            Some(ready) => Ok(ready),
            None => self.connect().await,
        }
    }

    /// The tickets that the idle connections can spend, or if all are busy, that the last one could.
    pub fn usable_tickets(&self) -> usize {
        let idle: Vec<_> = lock(&self.idle).iter().map(|ready| ready.issuer).collect();
        let issuers = idle.into_iter().chain([*lock(&self.last_issuer)]).flatten();
        issuers.map(|issuer| self.stock.left(Some(issuer))).max().unwrap_or(0)
    }

    /// Keeps a connection for later, unless an error has ended it.
    pub fn check_in(&self, ready: Ready, error: Option<&Error>) {
        match error {
            None => {
                *lock(&self.last_issuer) = ready.issuer;
                lock(&self.idle).push(ready);
                self.became_idle.notify_one();
            }
            // The other idle connections have most likely met the same end.
            Some(Error::Lost(_) | Error::Refused(Refusal::TimedOut)) => self.hang_up(),
            Some(_) => {}
        }
    }

    pub fn hang_up(&self) {
        lock(&self.idle).clear();
    }

    async fn connect(&self) -> Result<Ready, Error> {
        loop {
            let (connection, offer) =
                Connection::reach(&self.remote).await?.open(&self.remote).await?;
            if offer != self.offer {
                return Err(Error::ModelChanged { model: self.offer.model.clone() });
            }
            if let Some(ready) = self.present_keys(connection).await? {
                return Ok(ready);
            }
        }
    }

    /// `None` if asking for tickets has ended the connection.
    async fn present_keys(&self, mut connection: Connection) -> Result<Option<Ready>, Error> {
        let uploads = lock(&self.traffic).key_uploads;
        if self.must_upload.swap(false, SeqCst) || !self.use_cached_keys(&mut connection).await? {
            // After a failover every query gets here at once. One uploads, and the rest ask again.
            let _alone = self.uploading.lock().await;
            let none_uploaded = lock(&self.traffic).key_uploads == uploads;
            if none_uploaded || !self.use_cached_keys(&mut connection).await? {
                connection.upload_keys(&self.client).await?;
                lock(&self.traffic).key_uploads += 1;
            }
        }
        let has_tickets = self.sheets().is_some_and(|client| client.sheet.has_tickets());
        let issuer = match self.remote.keeps_tickets && has_tickets {
            true => match self.unless_older(connection.ask(&Request::Issuer).await)? {
                Some(Response::Issuer(issuer)) => Some(issuer),
                Some(_) => return Err(out_of_place()),
                None => return Ok(None),
            },
            false => None,
        };
        Ok(Some(Ready { connection, issuer, _counted: self.census.clone() }))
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
