//! The server's half of the conversation on one connection.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use silentwood_link::{Frame, Link, ShownToken, Stream, within};
use tokio::time::timeout;

use super::account::{Account, Held, Share};
use super::catalog::{Credential, Hosted};
use super::key_cache::Keys;
use super::metrics::reason;
use super::service::State;
use crate::net::message::{HEARTBEAT, Request, Response, greet, out_of_place};
use crate::net::{Error, Refusal};
use crate::{ServerStep, Session};

/// How long a shutdown gives a client to read its refusal. An idle one never does.
const LAST_WAIT: Duration = Duration::from_millis(500);

pub(super) async fn serve(
    state: &State,
    stream: Box<dyn Stream>,
    certificate: Option<Credential>,
) -> Result<(), Error> {
    let mut link = Link::new(stream, state.limits.message_timeout);
    let outcome = converse(state, &mut link, certificate).await;
    state.keys.forget_old_models();
    if let Err(error) = &outcome {
        record(state, error);
        if let Some(refusal) = refusal_for(error) {
            let farewell = async {
                link.send(&Response::Refused(refusal)).await?;
                let mut lingering = pin!(async { Ok(link.linger().await?) });
                match state.unless_draining(&mut lingering).await {
                    Err(Error::Refused(_)) => within(LAST_WAIT, lingering).await,
                    outcome => outcome,
                }
            };
            // The client may be gone, and there is nobody else to tell.
            let _ = within(state.limits.handshake_timeout, state.lobby.wait(farewell)).await;
        }
    }
    outcome
}

pub(super) fn record(state: &State, error: &Error) {
    let reason = reason(error);
    state.metrics.failures.with_label_values(&[reason]).inc();
    match reason {
        "fault" => tracing::error!(reason, "{error}"),
        // Routine, and frequent under load: the metrics count them.
        "busy" | "draining" | "lost" => tracing::debug!(reason, "{error}"),
        _ => tracing::warn!(reason, "{error}"),
    }
}

fn refusal_for(error: &Error) -> Option<Refusal> {
    match error {
        Error::Refused(refusal) => Some(refusal.clone()),
        Error::Timeout { .. } => Some(Refusal::TimedOut),
        Error::Damaged(_) => Some(Refusal::Damaged),
        Error::Panicked | Error::Protocol(crate::Error::Backend { .. }) => Some(Refusal::Fault),
        Error::Protocol(_) => Some(Refusal::Invalid),
        _ => None,
    }
}

async fn converse(
    state: &State,
    link: &mut Link,
    certificate: Option<Credential>,
) -> Result<(), Error> {
    let first_request = async {
        greet(link).await?;
        state.unless_draining(receive_request(link)).await
    };
    let credential = |token: Option<ShownToken>| {
        token.map(|token| Credential::Token(token.digest())).or(certificate)
    };
    match within(state.limits.handshake_timeout, state.lobby.wait(first_request)).await? {
        Request::List { token } => {
            let catalog = state.catalog();
            let models = catalog.available(&*catalog.identify(credential(token))?);
            Ok(link.send(&Response::Models(models)).await?)
        }
        Request::Open { token, model, version } => {
            Visit::admit(state, link, credential(token), model, version)?.run().await
        }
        _ => Err(out_of_place()),
    }
}

/// An admitted client, with the version of the model that it will use throughout.
struct Visit<'a> {
    state: &'a State,
    link: &'a mut Link,
    credential: Option<Credential>,
    client: String,
    anonymous: bool,
    account: Arc<Account>,
    model: Arc<Hosted>,
    _places: [Held; 2],
}

impl<'a> Visit<'a> {
    fn admit(
        state: &'a State,
        link: &'a mut Link,
        credential: Option<Credential>,
        name: Option<String>,
        version: Option<String>,
    ) -> Result<Self, Refusal> {
        let (limits, catalog) = (&state.limits, state.catalog());
        let grant = catalog.identify(credential)?;
        let model = catalog.find(
            &grant,
            name.as_deref(),
            version.as_deref(),
            limits.old_version_timeout,
        )?;
        let (client, anonymous) = (grant.name().to_owned(), grant.is_anonymous());
        let account = state.account(&client);
        let own_limit = if anonymous { limits.connections } else { limits.connections_per_client };
        let places = [
            account.connections.take(1, own_limit)?,
            state.connections.take(1, limits.connections)?,
        ];
        tracing::debug!(client, model = model.id.name(), version = model.id.version(), "admitted");
        Ok(Self { state, link, credential, client, anonymous, account, model, _places: places })
    }

    async fn run(mut self) -> Result<(), Error> {
        let state = self.state;
        let Some(keys) = state.unless_draining(self.agree_on_keys()).await? else { return Ok(()) };
        loop {
            let waiting = while_idle(state, &keys, Session::prepare, self.next_request());
            match state.unless_draining(waiting).await? {
                Some(Request::Query { rows }) => self.answer(&keys, rows).await?,
                Some(_) => return Err(out_of_place()),
                None => return Ok(()),
            }
        }
    }

    /// `None` if the client only wanted the manifest.
    async fn agree_on_keys(&mut self) -> Result<Option<Arc<Keys>>, Error> {
        self.link.send(&Response::Offer(self.model.id.clone())).await?;
        self.link.send_data(&self.model.manifest).await?;
        // A client may ask the cache twice before it uploads.
        for _ in 0..3 {
            let keys = match self.next_request().await? {
                Some(Request::CachedKeys { digest }) => {
                    self.state.keys.get(&self.model, &self.client, digest)
                }
                Some(Request::Keys) => Some(self.receive_keys().await?),
                Some(_) => break,
                None => return Ok(None),
            };
            if keys.is_some() {
                self.link.send(&Response::Ready).await?;
                return Ok(keys);
            }
            self.link.send(&Response::UnknownKeys).await?;
        }
        Err(out_of_place())
    }

    async fn receive_keys(&mut self) -> Result<Arc<Keys>, Error> {
        let server = self.model.server.clone();
        let mut room = self.state.keys.reserve(server.session_bytes() + server.key_bytes())?;
        let bytes = receive_data(self.link, server.key_bytes()).await?;
        let expand = move || {
            let (digest, session) = (Sha256::digest(&bytes).into(), server.session(&bytes)?);
            room.shrink_to(session.memory_bytes());
            Ok((digest, session, room))
        };
        let share = self.account.share.clone();
        let (digest, session, room) = self.compute(&share, expand).await?;
        let keys = self.state.keys.insert(&self.model, &self.client, digest, session, room);
        self.state.metrics.key_uploads.with_label_values(&self.labels()).inc();
        tracing::info!(client = self.client, model = self.model.id.name(), "received keys");
        Ok(keys)
    }

    async fn answer(&mut self, keys: &Keys, rows: u32) -> Result<(), Error> {
        let (state, started) = (self.state, Instant::now());
        let share = if self.anonymous { &keys.share } else { &self.account.share }.clone();
        let _places = self.admit_query(&share, rows)?;
        let mut query = keys.session.query(rows as usize)?;
        loop {
            let receiving = receive_data(self.link, query.expected_bytes());
            let message = while_idle(state, keys, Session::fill_pools, receiving).await?;
            match self.compute(&share, move || query.step(&message)).await? {
                ServerStep::Continue(next, reply) => {
                    self.link.send_data(&reply).await?;
                    query = next;
                }
                ServerStep::Done(reply) => {
                    state.metrics.queries.with_label_values(&self.labels()).inc();
                    self.link.send_data(&reply).await?;
                    break;
                }
            }
        }
        let seconds = started.elapsed().as_secs_f64();
        state.metrics.query_seconds.with_label_values(&[self.model.id.name()]).observe(seconds);
        tracing::debug!(
            client = self.client,
            model = self.model.id.name(),
            rows,
            seconds,
            "answered"
        );
        Ok(())
    }

    /// Asks the current catalog again, so that a revocation reaches open connections.
    fn admit_query(&self, share: &Share, rows: u32) -> Result<[Held; 2], Error> {
        let (limits, catalog, id) = (&self.state.limits, self.state.catalog(), &self.model.id);
        let grant = catalog.identify(self.credential)?;
        catalog.find(&grant, Some(id.name()), Some(id.version()), limits.old_version_timeout)?;
        if !(1..=self.model.server.manifest().rows_per_query()).contains(&(rows as usize)) {
            return Err(Error::Damaged("a query with an impossible number of rows"));
        }
        // Half of the queue is kept for clients that have nothing in it yet.
        let limit = if share.queries.get() == 0 { limits.queries } else { limits.queries / 2 };
        let places = [self.state.queries.take(1, limit)?, share.queries.take(1, limit)?];
        let quota = grant.rows_per_hour.or(limits.rows_per_hour);
        self.account.charge(rows.into(), quota, Instant::now())?;
        self.state.metrics.rows.with_label_values(&self.labels()).inc_by(rows.into());
        Ok(places)
    }

    /// Heartbeats tell the client that the wait is not an outage, and find out if it has left.
    async fn compute<T: Send + 'static>(
        &mut self,
        share: &Share,
        job: impl FnOnce() -> Result<T, crate::Error> + Send + 'static,
    ) -> Result<T, Error> {
        let compute = &self.state.compute;
        let work = async {
            let _turn = share.turns.take().await;
            compute.run(job).await
        };
        let mut work = pin!(work);
        loop {
            if let Ok(outcome) = timeout(HEARTBEAT, &mut work).await {
                return outcome;
            }
            self.link.send(&Response::Working).await?;
        }
    }

    /// `None` if the client has left.
    async fn next_request(&mut self) -> Result<Option<Request>, Error> {
        if !self.link.has_more(self.state.limits.idle_timeout).await? {
            return Ok(None);
        }
        receive_request(self.link).await.map(Some)
    }

    fn labels(&self) -> [&str; 2] {
        [&self.client, self.model.id.name()]
    }
}

async fn while_idle<T>(
    state: &State,
    keys: &Keys,
    work: fn(&Session) -> bool,
    wait: impl Future<Output = T>,
) -> T {
    let session = keys.session.clone();
    state.compute.meanwhile(wait, move || work(&session)).await
}

async fn receive_request(link: &mut Link) -> Result<Request, Error> {
    match link.receive(None).await? {
        Frame::Message(request) => Ok(request),
        Frame::Data(_) => Err(out_of_place()),
    }
}

async fn receive_data(link: &mut Link, size: usize) -> Result<Vec<u8>, Error> {
    match link.receive::<Request>(Some(size..=size)).await? {
        Frame::Data(data) => Ok(data),
        Frame::Message(_) => Err(out_of_place()),
    }
}
