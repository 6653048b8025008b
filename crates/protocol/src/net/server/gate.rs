//! Drives [admission](crate::admission): it holds the ledgers, reads the clock, waits where they say
//! so, and gives permits that undo their entry when dropped.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use prometheus::IntCounter;
use tokio::sync::watch;

use super::catalog::Hosted;
use super::usage::{Ending, Recorder, Usage};
use crate::Session;
use crate::admission::{
    ConnectionId, Connections, Denial, KeyDigest, Limit, Limits, Memory, Quota, Sent, Standing,
    Unspent,
};
use crate::net::compute::Turns;
use crate::net::lock::lock;
use crate::net::model_id::ModelId;
use crate::net::refusal::Refusal;

/// A client that waits for memory may be stuck in sending, where it gives up after 30 seconds.
const MEMORY_WAIT: Duration = Duration::from_secs(20);
/// Without a sheet its rows cost the server ten times as much, so it is worth a long wait.
const SHEET_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Gate(Arc<Shared>);

struct Shared {
    ledgers: Mutex<Ledgers>,
    /// Told whenever something is given back, or a connection is asked to leave.
    changes: watch::Sender<()>,
    /// Whoever holds it is the next to get memory.
    memory_queue: tokio::sync::Mutex<()>,
}

pub(super) struct Ledgers {
    pub connections: Connections,
    pub memory: Memory<Label, Arc<Keys>>,
    quotas: HashMap<Account, Quota>,
    tickets: HashMap<String, Unspent>,
    /// Every version that may still be in memory.
    models: Vec<Weak<Hosted>>,
    /// Memory that is taken whatever is served.
    overhead: usize,
    recorder: Option<Recorder>,
}

/// Whose quota, and which.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Account {
    pub client: String,
    pub is_for_explanations: bool,
}

/// Where keys are cached. The client's name is part of it, so that one cannot probe for another's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Label {
    /// The address of the [`Hosted`], which [`Keys::model`] keeps from being reused.
    model: usize,
    client: String,
    digest: KeyDigest,
}

pub(super) struct Keys {
    pub session: Session,
    /// Anonymous clients are told apart by their keys.
    pub turns: Turns,
    /// Only one query of a run stands in the common queue for memory.
    memory_queue: tokio::sync::Mutex<()>,
    model: Weak<Hosted>,
}

/// An entry in the ledgers, which is undone on drop.
pub(super) struct Permit {
    gate: Gate,
    undo: Option<Undo>,
}

type Undo = Box<dyn FnOnce(&mut Ledgers) + Send + Sync>;

/// Cached keys, which stay while this does.
pub(super) struct OpenKeys {
    pub keys: Arc<Keys>,
    label: Label,
    _permit: Permit,
}

/// A query's hold on its client's quota, which is settled on drop.
pub(super) struct HeldRows {
    pub sent: Sent,
    pub ending: Ending,
    pub rows: u64,
    gate: Gate,
    account: Account,
    model: ModelId,
    quota: Option<u64>,
    charged: IntCounter,
}

impl Gate {
    pub fn new(limits: &Limits, memory: usize, overhead: usize) -> Self {
        let ledgers = Ledgers {
            connections: Connections::new(limits),
            memory: Memory::new(memory, limits.key_memory),
            quotas: HashMap::new(),
            tickets: HashMap::new(),
            models: Vec::new(),
            overhead,
            recorder: None,
        };
        let (changes, memory_queue) = Default::default();
        Self(Arc::new(Shared { ledgers: Mutex::new(ledgers), changes, memory_queue }))
    }

    pub fn read<T>(&self, look: impl FnOnce(&Ledgers) -> T) -> T {
        look(&lock(&self.0.ledgers))
    }

    /// Counts the models of a new catalog, and forgets those that nothing uses any more.
    pub fn update_models<'a>(&self, served: impl IntoIterator<Item = &'a Arc<Hosted>>) {
        self.change(|Ledgers { memory, models, overhead, .. }| {
            for model in served.into_iter().map(Arc::downgrade) {
                if !models.iter().any(|known| known.ptr_eq(&model)) {
                    models.push(model);
                }
            }
            models.retain(|model| model.strong_count() > 0);
            // Keys keep their model in memory.
            memory.forget(|keys| keys.model.strong_count() == 0);
            let alive = || models.iter().filter_map(Weak::upgrade);
            let largest_query = alive().map(|model| model.footprint.largest_query()).max();
            let bytes: usize = alive().map(|model| model.footprint.model).sum();
            memory.set_models(*overhead + bytes, largest_query.unwrap_or(0));
        });
    }

    pub fn start_loading(&self, bytes: usize) -> Result<Permit, Denial> {
        self.change(|ledgers| ledgers.memory.start_loading(bytes))?;
        Ok(self.permit(move |ledgers| ledgers.memory.end_work(bytes)))
    }

    pub fn arrive(&self, client: Option<&str>) -> Result<(ConnectionId, Permit), Refusal> {
        let id = lock(&self.0.ledgers).connections.arrive(client)?;
        Ok((id, self.permit(move |ledgers| ledgers.connections.close(id))))
    }

    /// Waits until a connection of the run with these keys is admitted.
    pub async fn join(
        &self,
        id: ConnectionId,
        keys: Option<KeyDigest>,
        is_first: bool,
    ) -> Result<(), Refusal> {
        let join = |ledgers: &mut Ledgers| ledgers.connections.join(id, keys, is_first);
        // The first call may ask another connection to leave, which must hear of it.
        match self.change(join) {
            Err(Denial::Wait(_)) => Ok(self.until_decided(join).await?),
            decided => Ok(decided?),
        }
    }

    /// Waits until this connection is to be handed over.
    pub async fn dismissal(&self, id: ConnectionId) -> Limit {
        self.until(|ledgers| ledgers.connections.must_leave(id)).await
    }

    pub fn open_keys(&self, label: Label) -> Option<OpenKeys> {
        let keys = lock(&self.0.ledgers).memory.open(&label)?;
        Some(self.opened(label, keys))
    }

    pub async fn start_upload(&self, bytes: usize) -> Result<Permit, Refusal> {
        self.queue_for_memory(None, |memory| memory.start_upload(bytes)).await?;
        Ok(self.permit(move |ledgers| ledgers.memory.end_upload(bytes)))
    }

    /// Caches the keys that `upload` made room for.
    pub fn finish_upload(
        &self,
        mut upload: Permit,
        label: Label,
        model: &Arc<Hosted>,
        session: Session,
    ) -> OpenKeys {
        let (bytes, model) = (session.memory_bytes(), Arc::downgrade(model));
        let (turns, memory_queue) = Default::default();
        let keys = Arc::new(Keys { session, turns, memory_queue, model });
        let keys = self.change(|ledgers| {
            upload.undo.take().into_iter().for_each(|undo| undo(ledgers));
            ledgers.memory.insert(label.clone(), keys, bytes, Instant::now())
        });
        self.opened(label, keys)
    }

    pub fn start_query(&self, id: ConnectionId) -> Result<Permit, Refusal> {
        lock(&self.0.ledgers).connections.start_query(id)?;
        Ok(self.permit(move |ledgers| ledgers.connections.end_query(id)))
    }

    /// The rows are added to `charged` if the client comes to pay for them.
    pub fn hold_rows(
        &self,
        account: Account,
        model: &ModelId,
        rows: u64,
        quota: Option<u64>,
        charged: IntCounter,
    ) -> Result<HeldRows, Refusal> {
        let held = lock(&self.0.ledgers).quota(&account).hold(rows, quota, Instant::now());
        if let Err(Denial::Quota { .. }) = held {
            self.record(&account, model, rows, Ending::OverQuota, false);
        }
        held?;
        let (sent, ending) = (Sent::NoReply, Ending::Unfinished);
        let (gate, model) = (self.clone(), model.clone());
        Ok(HeldRows { sent, ending, rows, gate, account, model, quota, charged })
    }

    pub fn record_with(&self, recorder: Recorder) {
        lock(&self.0.ledgers).recorder = Some(recorder);
    }

    pub fn restore(&self, account: &Account, standing: Standing) {
        lock(&self.0.ledgers).quota(account).restore(standing, Instant::now());
    }

    fn record(
        &self,
        account: &Account,
        model: &ModelId,
        rows: u64,
        ending: Ending,
        is_charged: bool,
    ) {
        let mut ledgers = lock(&self.0.ledgers);
        let Some(recorder) = ledgers.recorder.clone() else { return };
        let standing = ledgers.quota(account).standing(Instant::now());
        drop(ledgers);
        let (client, is_explanation) = (&account.client, account.is_for_explanations);
        recorder(&Usage { client, model, is_explanation, rows, ending, is_charged, standing });
    }

    pub async fn memory_for_query(&self, open: &OpenKeys, bytes: usize) -> Result<Permit, Refusal> {
        let own_queue = Some(&open.keys.memory_queue);
        self.queue_for_memory(own_queue, |memory| memory.start_query(&open.label, bytes)).await?;
        Ok(self.permit(move |ledgers| ledgers.memory.end_work(bytes)))
    }

    /// Outside the queue, where it would hold up the small queries behind it.
    pub async fn memory_for_sheet(&self, client: &str, bytes: usize) -> Option<Permit> {
        let waiting = self.until_decided(|ledgers| ledgers.memory.start_sheet(client, bytes));
        tokio::time::timeout(SHEET_WAIT, waiting).await.ok()?.ok()?;
        let client = client.to_owned();
        Some(self.permit(move |ledgers| ledgers.memory.end_sheet(&client, bytes)))
    }

    /// Counts a book as unspent, if it fits. Unless the permit is [kept](Permit::keep), that is undone.
    pub fn start_book(&self, client: &str, book: u64, most: u64) -> Option<Permit> {
        let client = client.to_owned();
        let fits = lock(&self.0.ledgers).unspent(&client).make(book, most, Instant::now());
        fits.then(|| self.permit(move |ledgers| ledgers.unspent(&client).spend(book)))
    }

    pub fn spend_tickets(&self, client: &str, tickets: u64) {
        lock(&self.0.ledgers).unspent(client).spend(tickets);
    }

    async fn queue_for_memory(
        &self,
        own_queue: Option<&tokio::sync::Mutex<()>>,
        take: impl Fn(&mut Memory<Label, Arc<Keys>>) -> Result<(), Denial>,
    ) -> Result<(), Denial> {
        let waiting = async {
            let _first_of_its_run = match own_queue {
                Some(queue) => Some(queue.lock().await),
                None => None,
            };
            let _first = self.0.memory_queue.lock().await;
            self.until_decided(|ledgers| take(&mut ledgers.memory)).await
        };
        let limit = Limit::Memory(self.read(|ledgers| ledgers.memory.limit()) as u64);
        tokio::time::timeout(MEMORY_WAIT, waiting).await.unwrap_or(Err(Denial::Full(limit)))
    }

    async fn until_decided(
        &self,
        ask: impl Fn(&mut Ledgers) -> Result<(), Denial>,
    ) -> Result<(), Denial> {
        let is_final = |answer: &Result<(), Denial>| !matches!(answer, Err(Denial::Wait(_)));
        self.until(|ledgers| Some(ask(ledgers)).filter(is_final)).await
    }

    async fn until<T>(&self, ask: impl Fn(&mut Ledgers) -> Option<T>) -> T {
        let mut changes = self.0.changes.subscribe();
        loop {
            if let Some(answer) = ask(&mut lock(&self.0.ledgers)) {
                return answer;
            }
            changes.changed().await.expect("the gate holds the sender");
        }
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Ledgers) -> T) -> T {
        let outcome = edit(&mut lock(&self.0.ledgers));
        self.0.changes.send_replace(());
        outcome
    }

    fn opened(&self, label: Label, keys: Arc<Keys>) -> OpenKeys {
        let closed = label.clone();
        let _permit = self.permit(move |ledgers| ledgers.memory.close(&closed, Instant::now()));
        OpenKeys { keys, label, _permit }
    }

    fn permit(&self, undo: impl FnOnce(&mut Ledgers) + Send + Sync + 'static) -> Permit {
        Permit { gate: self.clone(), undo: Some(Box::new(undo)) }
    }
}

impl Ledgers {
    fn quota(&mut self, account: &Account) -> &mut Quota {
        self.quotas.entry(account.clone()).or_default()
    }

    fn unspent(&mut self, client: &str) -> &mut Unspent {
        self.tickets.entry(client.to_owned()).or_default()
    }
}

impl Permit {
    /// Lets the entry stand for good.
    pub fn keep(&mut self) {
        self.undo = None;
    }
}

impl Label {
    pub fn new(model: &Arc<Hosted>, client: &str, digest: KeyDigest) -> Self {
        Self { model: Arc::as_ptr(model).addr(), client: client.to_owned(), digest }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(undo) = self.undo.take() {
            self.gate.change(undo);
        }
    }
}

impl Drop for HeldRows {
    fn drop(&mut self) {
        let Self { gate, account, rows, .. } = &*self;
        let is_charged = lock(&gate.0.ledgers).quota(account).settle(
            *rows,
            self.quota,
            self.sent,
            Instant::now(),
        );
        self.charged.inc_by(if is_charged { *rows } else { 0 });
        gate.record(account, &self.model, *rows, self.ending, is_charged);
    }
}
