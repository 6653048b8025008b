//! Clients' evaluation keys, kept under their hash within a memory bound.
//!
//! Keys count against the bound from before their upload until their last connection ends. Only
//! keys that no connection uses are evicted, since evicting others would free nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use super::account::{Held, Share, Tally};
use super::catalog::Hosted;
use crate::Session;
use crate::net::message::Sha256Digest;
use crate::net::{Refusal, lock};

pub(super) struct KeyCache {
    limit: usize,
    memory: Tally,
    entries: Mutex<HashMap<Label, Entry>>,
}

/// The client's name is part of it, so that one client cannot probe for another's keys.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Label {
    /// The address of the [`Hosted`], which the entry's `Weak` keeps from being reused.
    model: usize,
    client: String,
    digest: Sha256Digest,
}

struct Entry {
    keys: Arc<Keys>,
    model: Weak<Hosted>,
    last_opened: Instant,
}

pub(super) struct Keys {
    pub session: Session,
    /// Anonymous clients are told apart by their keys.
    pub share: Arc<Share>,
    _memory: Held,
}

impl Label {
    fn new(model: &Arc<Hosted>, client: &str, digest: Sha256Digest) -> Self {
        Self { model: Arc::as_ptr(model).addr(), client: client.to_owned(), digest }
    }
}

impl KeyCache {
    pub fn new(limit: usize) -> Self {
        Self { limit, memory: Tally::default(), entries: Mutex::default() }
    }

    pub fn bytes(&self) -> usize {
        self.memory.get()
    }

    pub fn get(
        &self,
        model: &Arc<Hosted>,
        client: &str,
        digest: Sha256Digest,
    ) -> Option<Arc<Keys>> {
        let mut entries = lock(&self.entries);
        let entry = entries.get_mut(&Label::new(model, client, digest))?;
        entry.last_opened = Instant::now();
        Some(entry.keys.clone())
    }

    pub fn insert(
        &self,
        model: &Arc<Hosted>,
        client: &str,
        digest: Sha256Digest,
        session: Session,
        memory: Held,
    ) -> Arc<Keys> {
        let keys = Arc::new(Keys { session, share: Arc::default(), _memory: memory });
        let entry = Entry { keys, model: Arc::downgrade(model), last_opened: Instant::now() };
        let mut entries = lock(&self.entries);
        entries.entry(Label::new(model, client, digest)).or_insert(entry).keys.clone()
    }

    /// Makes room for `bytes` by evicting the unused keys that were opened longest ago.
    pub fn reserve(&self, bytes: usize) -> Result<Held, Refusal> {
        if bytes > self.limit {
            tracing::error!(
                bytes,
                limit = self.limit,
                "one client's keys exceed the key memory; raise it"
            );
            return Err(Refusal::Fault);
        }
        self.forget_old_models();
        let mut entries = lock(&self.entries);
        loop {
            if let Ok(held) = self.memory.take(bytes, self.limit) {
                return Ok(held);
            }
            let unused = entries.iter().filter(|(_, entry)| Arc::strong_count(&entry.keys) == 1);
            let (oldest, _) =
                unused.min_by_key(|(_, entry)| entry.last_opened).ok_or(Refusal::Busy)?;
            let oldest = oldest.clone();
            entries.remove(&oldest);
        }
    }

    /// Keys keep their model in memory, so they must go when it is no longer served.
    pub fn forget_old_models(&self) {
        lock(&self.entries).retain(|_, entry| entry.model.strong_count() > 0);
    }
}
