//! An admitted connection: its keys, its ordinary queries, and what other kinds share with those.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use sha2::{Digest, Sha256};
use silentwood_link::{Frame, Link};
use tokio::time::timeout;

use super::catalog::{Credential, Hosted};
use super::gate::{Account, HeldRows, Keys, Label, OpenKeys, Permit};
use super::state::State;
use super::usage::Ending;
use crate::admission::{ConnectionId, KeyDigest, Sent};
use crate::net::compute::Turns;
use crate::net::error::Error;
use crate::net::message::{HEARTBEAT, Request, Response, out_of_place};
use crate::net::refusal::Refusal;
use crate::{Server, ServerStep, Session};

/// A known client, with the version of the model that it will use throughout.
pub(super) struct Visit<'a> {
    pub state: &'a State,
    pub link: &'a mut Link,
    pub id: ConnectionId,
    pub credential: Option<Credential>,
    pub client: &'a str,
    pub is_anonymous: bool,
    pub model: Arc<Hosted>,
    pub is_first: bool,
    pub has_quota: bool,
}

impl Visit<'_> {
    /// `None` if the client only wanted the manifest.
    pub async fn agree_on_keys(&mut self) -> Result<Option<OpenKeys>, Error> {
        let State { gate, lobby, .. } = self.state;
        let mut request = match gate.read(|ledgers| ledgers.connections.is_admitted(self.id)) {
            true => self.offer().await?,
            false => lobby.wait(self.offer()).await?,
        };
        // A client may ask the cache twice before it uploads.
        for _ in 0..3 {
            let open = match request {
                Some(Request::CachedKeys { digest }) => gate.open_keys(self.label(digest)),
                Some(Request::Keys) => Some(self.receive_keys(Server::key_bytes).await?),
                Some(Request::FewestKeys) => {
                    Some(self.receive_keys(Server::fewest_key_bytes).await?)
                }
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
            Some(Request::Keys | Request::FewestKeys) => None,
            _ => return Ok(request),
        };
        let joining = self.state.gate.join(self.id, digest, self.is_first);
        with_heartbeats(self.link, joining).await?;
        let (client, model) = (self.client, &self.model.id);
        tracing::debug!(client, model = model.name(), version = model.version(), "admitted");
        Ok(request)
    }

    async fn receive_keys(&mut self, size: fn(&Server) -> usize) -> Result<OpenKeys, Error> {
        let (gate, server) = (&self.state.gate, self.model.server.clone());
        let room = gate.start_upload(self.model.footprint.keys + size(&server));
        let upload = with_heartbeats(self.link, room).await?;
        let bytes = receive_data(self.link, size(&server)).await?;
        let expand = move || Ok((Sha256::digest(&bytes).into(), server.session(&bytes)?, upload));
        let turns = self.state.turns_of(self.client);
        let (digest, session, upload) = self.compute(&turns, expand).await?;
        let open = gate.finish_upload(upload, self.label(digest), &self.model, session);
        gate.join(self.id, Some(digest), true).await?;
        self.state.metrics.key_uploads.with_label_values(&self.metric_labels()).inc();
        tracing::info!(client = self.client, model = self.model.id.name(), "received keys");
        Ok(open)
    }

    pub async fn answer(&mut self, open: &OpenKeys, rows: usize) -> Result<(), Error> {
        let (state, keys, started) = (self.state, &*open.keys, Instant::now());
        let (_permit, mut held) = self.admit_query(rows).await?;
        let room = state.gate.memory_for_query(open, self.model.footprint.query(rows));
        let memory = Arc::new(with_heartbeats(self.link, room).await?);

        let turns = self.turns(keys);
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
        self.finish(held, &[last_reply], started).await
    }

    /// Charges a query, and sends its last replies.
    pub async fn finish(
        &mut self,
        mut held: HeldRows,
        replies: &[Vec<u8>],
        started: Instant,
    ) -> Result<(), Error> {
        let (metrics, rows) = (&self.state.metrics, held.rows);
        // Before the reply, so that the client's next query finds the quota settled.
        (held.sent, held.ending) = (Sent::Result, Ending::Answered);
        drop(held);
        metrics.queries.with_label_values(&self.metric_labels()).inc();
        for reply in replies {
            self.link.send_data(reply).await?;
        }
        let (model, seconds) = (self.model.id.name(), started.elapsed().as_secs_f64());
        metrics.query_seconds.with_label_values(&[model]).observe(seconds);
        tracing::debug!(client = self.client, model, rows, seconds, "answered");
        Ok(())
    }

    /// Admits as many rows as an ordinary query may have.
    pub async fn admit_query(&mut self, rows: usize) -> Result<(Permit, HeldRows), Error> {
        let quota = self.quota()?;
        check_rows(rows, self.model.server.manifest().rows_per_query())?;
        let admitted = (self.state.gate.start_query(self.id)?, self.hold_rows(rows, quota)?);
        if self.has_quota {
            // The client starts its next query only now, so that the quota goes to its first rows.
            self.link.send(&Response::Working).await?;
        }
        Ok(admitted)
    }

    /// Asks the current catalog again, so that a revocation reaches open connections.
    pub fn quota(&self) -> Result<Option<u64>, Refusal> {
        let (limits, catalog, id) = (&self.state.limits, self.state.catalog(), &self.model.id);
        let grant = catalog.identify(self.credential)?;
        let find =
            |version| catalog.find(&grant, Some(id.name()), version, limits.old_version_timeout);
        // Its version's name may have been given to another model since.
        let current = find(Some(id.version())).and_then(|_| find(None))?;
        let is_withdrawn = self.model.is_explanation() && current.explanation.is_none();
        if is_withdrawn || self.model.drops(&current).is_some() {
            return Err(Refusal::UnknownVersion { current: current.id.clone() });
        }
        Ok(grant.quota(limits, self.model.is_explanation()))
    }

    pub fn hold_rows(&self, rows: usize, quota: Option<u64>) -> Result<HeldRows, Refusal> {
        let (metrics, is_for_explanations) = (&self.state.metrics, self.model.is_explanation());
        let charged = if is_for_explanations { &metrics.explained_rows } else { &metrics.rows };
        let account = Account { client: self.client.to_owned(), is_for_explanations };
        let charged = charged.with_label_values(&self.metric_labels());
        self.state.gate.hold_rows(account, &self.model.id, rows as u64, quota, charged)
    }

    /// Anonymous clients are told apart by their keys.
    pub fn turns(&self, keys: &Keys) -> Turns {
        if self.is_anonymous { keys.turns.clone() } else { self.state.turns_of(self.client) }
    }

    /// Turns down a sheet or tickets, and says how many rows a sheet might have instead.
    pub async fn decline(&mut self, reason: &str, rows: u64) -> Result<(), Error> {
        self.state.metrics.declined.with_label_values(&[reason]).inc();
        tracing::debug!(client = self.client, model = self.model.id.name(), reason, "declined");
        Ok(self.link.send(&Response::Declined { rows: rows as u32 }).await?)
    }

    pub async fn compute<T: Send + 'static>(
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
    pub async fn next_request(&mut self) -> Result<Option<Request>, Error> {
        if !self.link.has_more(self.state.limits.idle_timeout).await? {
            return Ok(None);
        }
        receive_request(self.link).await.map(Some)
    }

    fn label(&self, digest: KeyDigest) -> Label {
        Label::new(&self.model, self.client, digest)
    }

    pub fn metric_labels(&self) -> [&str; 2] {
        [self.client, self.model.id.name()]
    }
}

pub(super) fn check_rows(rows: usize, most: usize) -> Result<(), Error> {
    let impossible = Error::Damaged("a query with an impossible number of rows");
    (1..=most).contains(&rows).then_some(()).ok_or(impossible)
}

/// Heartbeats tell the client that the wait is not an outage, and find out if it has left.
pub(super) async fn with_heartbeats<T>(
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

pub(super) async fn while_idle<T>(
    state: &State,
    keys: &Keys,
    work: fn(&Session) -> bool,
    wait: impl Future<Output = T>,
) -> T {
    let session = keys.session.clone();
    state.compute.meanwhile(wait, move || work(&session)).await
}

pub(super) async fn receive_request(link: &mut Link) -> Result<Request, Error> {
    match link.receive(None).await? {
        Frame::Message(request) => Ok(request),
        Frame::Data(_) => Err(out_of_place()),
    }
}

pub(super) async fn receive_data(link: &mut Link, size: usize) -> Result<Vec<u8>, Error> {
    match link.receive::<Request>(Some(size..=size)).await? {
        Frame::Data(data) => Ok(data),
        Frame::Message(_) => Err(out_of_place()),
    }
}
