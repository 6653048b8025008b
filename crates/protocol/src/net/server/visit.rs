//! The server's half of the conversation on one connection.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use silentwood_link::{Frame, Link, ShownToken, Stream, within};
use tokio::time::timeout;

use super::catalog::{Credential, Hosted};
use super::gate::{HeldRows, Keys, Label, OpenKeys, Permit};
use super::state::State;
use crate::admission::{ConnectionId, KeyDigest, Sent};
use crate::net::compute::Turns;
use crate::net::error::Error;
use crate::net::message::{HEARTBEAT, Request, Response, greet, out_of_place};
use crate::net::refusal::Refusal;
use crate::{ServerStep, Session};

/// How long a shutdown gives a client to read its refusal. An idle one never does.
const LAST_WAIT: Duration = Duration::from_millis(500);

pub(super) async fn serve(
    state: &State,
    stream: Box<dyn Stream>,
    certificate: Option<Credential>,
) -> Result<(), Error> {
    let (mut link, mut client) = (Link::new(stream, state.limits.message_timeout), None);
    let outcome = converse(state, &mut link, certificate, &mut client).await;
    state.gate.update_models([]);
    if let Err(error) = &outcome {
        state.record(client.as_deref(), error);
        if let Some(refusal) = refusal_for(error) {
            let farewell = state.lobby.wait(refuse(state, &mut link, refusal));
            // The client may be gone, and there is nobody else to tell.
            let _ = within(state.limits.handshake_timeout, farewell).await;
        }
    }
    outcome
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

async fn refuse(state: &State, link: &mut Link, refusal: Refusal) -> Result<(), Error> {
    // Every client can read the first form. One that knows the second reads on.
    let plain = refusal.without_limit();
    let named = (plain != refusal).then_some(refusal);
    for refusal in [plain].into_iter().chain(named) {
        link.send(&Response::Refused(refusal)).await?;
    }
    let mut lingering = pin!(async { Ok(link.linger().await?) });
    match state.unless_draining(&mut lingering).await {
        Err(Error::Refused(_)) => within(LAST_WAIT, lingering).await,
        outcome => outcome,
    }
}

/// Names the `client` as soon as it is known.
async fn converse(
    state: &State,
    link: &mut Link,
    certificate: Option<Credential>,
    client: &mut Option<String>,
) -> Result<(), Error> {
    let State { limits, lobby, gate, .. } = state;
    let first_request = async {
        greet(link).await?;
        state.unless_draining(receive_request(link)).await
    };
    let credential = |token: Option<ShownToken>| {
        token.map(|token| Credential::Token(token.digest())).or(certificate)
    };
    match within(limits.handshake_timeout, lobby.wait(first_request)).await? {
        Request::List { token } => {
            let catalog = state.catalog();
            let models = catalog.available(&*catalog.identify(credential(token))?);
            drop(catalog);
            Ok(lobby.wait(link.send(&Response::Models(models))).await?)
        }
        Request::Open { token, model, version } => {
            let (credential, catalog) = (credential(token), state.catalog());
            let grant = catalog.identify(credential)?;
            let client = client.insert(grant.name().to_owned());
            let (name, patience) = (model.as_deref(), limits.old_version_timeout);
            let model = catalog.find(&grant, name, version.as_deref(), patience)?;
            drop(catalog);
            let is_anonymous = grant.is_anonymous();
            let (id, _permit) = gate.arrive((!is_anonymous).then_some(client))?;
            let visit = Visit {
                state,
                link,
                id,
                credential,
                client,
                is_anonymous,
                model,
                // A run names its version on every connection after the first.
                is_first: version.is_none(),
                has_quota: grant.rows_per_hour.or(limits.rows_per_hour).is_some(),
            };
            visit.run().await
        }
        _ => Err(out_of_place()),
    }
}

/// A known client, with the version of the model that it will use throughout.
struct Visit<'a> {
    state: &'a State,
    link: &'a mut Link,
    id: ConnectionId,
    credential: Option<Credential>,
    client: &'a str,
    is_anonymous: bool,
    model: Arc<Hosted>,
    is_first: bool,
    has_quota: bool,
}

impl Visit<'_> {
    async fn run(mut self) -> Result<(), Error> {
        let (state, id) = (self.state, self.id);
        let Some(open) = state.unless_draining(self.agree_on_keys()).await? else { return Ok(()) };
        loop {
            let waiting = async {
                tokio::select! {
                    biased;
                    limit = state.gate.dismissal(id) => Err(Refusal::Full(limit).into()),
                    request = while_idle(state, &open.keys, Session::prepare, self.next_request()) => request,
                }
            };
            match state.unless_draining(waiting).await? {
                Some(Request::Query { rows }) => self.answer(&open, rows as usize).await?,
                Some(_) => return Err(out_of_place()),
                None => return Ok(()),
            }
        }
    }

    /// `None` if the client only wanted the manifest.
    async fn agree_on_keys(&mut self) -> Result<Option<OpenKeys>, Error> {
        let State { gate, lobby, .. } = self.state;
        let mut request = match gate.read(|ledgers| ledgers.connections.is_admitted(self.id)) {
            true => self.offer().await?,
            false => lobby.wait(self.offer()).await?,
        };
        // A client may ask the cache twice before it uploads.
        for _ in 0..3 {
            let open = match request {
                Some(Request::CachedKeys { digest }) => gate.open_keys(self.label(digest)),
                Some(Request::Keys) => Some(self.receive_keys().await?),
                Some(_) => break,
                None => return Ok(None),
            };
            if open.is_some() {
                self.link.send(&Response::Ready).await?;
                return Ok(open);
            }
            self.link.send(&Response::UnknownKeys).await?;
            request = self.next_request().await?;
        }
        Err(out_of_place())
    }

    /// Sends the manifest. The answer shows the run, which settles the connection's admission.
    async fn offer(&mut self) -> Result<Option<Request>, Error> {
        if self.has_quota {
            self.link.send(&Response::Working).await?;
        }
        self.link.send(&Response::Offer(self.model.id.clone())).await?;
        self.link.send_data(&self.model.manifest).await?;
        let request = self.next_request().await?;
        let digest = match request {
            Some(Request::CachedKeys { digest }) => Some(digest),
            Some(Request::Keys) => None,
            _ => return Ok(request),
        };
        let joining = self.state.gate.join(self.id, digest, self.is_first);
        with_heartbeats(self.link, joining).await?;
        let (client, model) = (self.client, &self.model.id);
        tracing::debug!(client, model = model.name(), version = model.version(), "admitted");
        Ok(request)
    }

    async fn receive_keys(&mut self) -> Result<OpenKeys, Error> {
        let (gate, server) = (&self.state.gate, self.model.server.clone());
        let room = gate.start_upload(self.model.footprint.keys + server.key_bytes());
        let upload = with_heartbeats(self.link, room).await?;
        let bytes = receive_data(self.link, server.key_bytes()).await?;
        let expand = move || Ok((Sha256::digest(&bytes).into(), server.session(&bytes)?, upload));
        let turns = self.state.turns_of(self.client);
        let (digest, session, upload) = self.compute(&turns, expand).await?;
        let open = gate.finish_upload(upload, self.label(digest), &self.model, session);
        gate.join(self.id, Some(digest), true).await?;
        self.state.metrics.key_uploads.with_label_values(&self.metric_labels()).inc();
        tracing::info!(client = self.client, model = self.model.id.name(), "received keys");
        Ok(open)
    }

    async fn answer(&mut self, open: &OpenKeys, rows: usize) -> Result<(), Error> {
        let (state, keys, started) = (self.state, &*open.keys, Instant::now());
        let (_permit, mut held) = self.admit_query(rows)?;
        if self.has_quota {
            // The client starts its next query only now, so that the quota goes to its first rows.
            self.link.send(&Response::Working).await?;
        }
        let room = state.gate.memory_for_query(open, self.model.footprint.query(rows));
        let memory = Arc::new(with_heartbeats(self.link, room).await?);

        let turns =
            if self.is_anonymous { keys.turns.clone() } else { state.turns_of(self.client) };
        let mut query = keys.session.query(rows)?;
        let last_reply = loop {
            let receiving = receive_data(self.link, query.expected_bytes());
            let message = while_idle(state, keys, Session::fill_pools, receiving).await?;
            // A step goes on, and needs its memory, even if the client leaves.
            let memory = memory.clone();
            let step = move || query.step(&message).inspect(|_| drop(memory));
            match self.compute(&turns, step).await? {
                ServerStep::Continue(next, reply) => {
                    let has_result = next.has_used_leaf_values();
                    held.sent = if has_result { Sent::Result } else { Sent::EarlyReplies };
                    self.link.send_data(&reply).await?;
                    query = next;
                }
                ServerStep::Done(reply) => break reply,
            }
        };
        // Before the reply, so that the client's next query finds the quota settled.
        held.sent = Sent::Result;
        drop(held);
        state.metrics.queries.with_label_values(&self.metric_labels()).inc();
        self.link.send_data(&last_reply).await?;

        let (model, seconds) = (self.model.id.name(), started.elapsed().as_secs_f64());
        state.metrics.query_seconds.with_label_values(&[model]).observe(seconds);
        tracing::debug!(client = self.client, model, rows, seconds, "answered");
        Ok(())
    }

    /// Asks the current catalog again, so that a revocation reaches open connections.
    fn admit_query(&self, rows: usize) -> Result<(Permit, HeldRows), Error> {
        let State { limits, gate, metrics, .. } = self.state;
        let (catalog, id) = (self.state.catalog(), &self.model.id);
        let grant = catalog.identify(self.credential)?;
        catalog.find(&grant, Some(id.name()), Some(id.version()), limits.old_version_timeout)?;
        if !(1..=self.model.server.manifest().rows_per_query()).contains(&rows) {
            return Err(Error::Damaged("a query with an impossible number of rows"));
        }
        let quota = grant.rows_per_hour.or(limits.rows_per_hour);
        let charged = metrics.rows.with_label_values(&self.metric_labels());
        Ok((gate.start_query(self.id)?, gate.hold_rows(self.client, rows as u64, quota, charged)?))
    }

    async fn compute<T: Send + 'static>(
        &mut self,
        turns: &Turns,
        job: impl FnOnce() -> Result<T, crate::Error> + Send + 'static,
    ) -> Result<T, Error> {
        let compute = &self.state.compute;
        let work = async {
            let _turn = turns.take().await;
            compute.run(job).await
        };
        with_heartbeats(self.link, work).await
    }

    /// `None` if the client has left.
    async fn next_request(&mut self) -> Result<Option<Request>, Error> {
        if !self.link.has_more(self.state.limits.idle_timeout).await? {
            return Ok(None);
        }
        receive_request(self.link).await.map(Some)
    }

    fn label(&self, digest: KeyDigest) -> Label {
        Label::new(&self.model, self.client, digest)
    }

    fn metric_labels(&self) -> [&str; 2] {
        [self.client, self.model.id.name()]
    }
}

/// Heartbeats tell the client that the wait is not an outage, and find out if it has left.
async fn with_heartbeats<T>(
    link: &mut Link,
    work: impl Future<Output = Result<T, impl Into<Error>>>,
) -> Result<T, Error> {
    let mut work = pin!(async { work.await.map_err(Into::into) });
    loop {
        if let Ok(outcome) = timeout(HEARTBEAT, &mut work).await {
            return outcome;
        }
        link.send(&Response::Working).await?;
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
