//! A server's memory, and the cache of evaluation keys that fills what is left of it.
//!
//! ```text
//! ├──────────────────────────── limit ─────────────────────────────────┤
//! │ models │ keys in use or on their way │ idle keys │ sheets │ work │ │
//!          ├─────────── at most the key limit ───────┤
//! ```
//!
//! Idle keys make way for anything else, the longest unused first. Keys in use always leave room
//! for one query, or the clients that hold them could do nothing.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Instant;

use super::limits::{Denial, Limit};

/// Caches keys of type `K` under labels of type `L`.
pub struct Memory<L, K> {
    limit: usize,
    key_limit: usize,
    models: usize,
    largest_query: usize,
    uploads: usize,
    /// Queries under way, and models that are being loaded.
    work: usize,
    /// By client.
    sheets: HashMap<String, usize>,
    cache: HashMap<L, Entry<K>>,
}

struct Entry<K> {
    keys: K,
    bytes: usize,
    users: usize,
    last_used: Instant,
}

impl<L: Clone + Eq + Hash, K: Clone> Memory<L, K> {
    pub fn new(limit: usize, key_limit: usize) -> Self {
        let (sheets, cache) = Default::default();
        Self { limit, key_limit, models: 0, largest_query: 0, uploads: 0, work: 0, sheets, cache }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn bytes(&self) -> usize {
        self.models + self.key_bytes() + self.sheet_bytes() + self.work
    }

    pub fn key_bytes(&self) -> usize {
        self.uploads + self.cache.values().map(|entry| entry.bytes).sum::<usize>()
    }

    /// Notes what the models take, and the most that one query of theirs takes.
    pub fn set_models(&mut self, bytes: usize, largest_query: usize) {
        (self.models, self.largest_query) = (bytes, largest_query);
        self.evict();
    }

    /// Takes memory for a model that is about to be loaded, until [`end_work`](Self::end_work).
    /// It goes before queries, which soon end.
    pub fn start_loading(&mut self, bytes: usize) -> Result<(), Denial> {
        if self.lasting() + bytes > self.limit {
            return Err(Denial::Full(self.memory_limit()));
        }
        self.work += bytes;
        self.evict();
        Ok(())
    }

    /// Takes memory for a query with the keys under `label`, until [`end_work`](Self::end_work).
    pub fn start_query(&mut self, label: &L, bytes: usize) -> Result<(), Denial> {
        self.check(self.cache[label].bytes + bytes, bytes, 0)?;
        self.work += bytes;
        self.evict();
        Ok(())
    }

    /// Takes memory for a client's sheet, until [`end_sheet`](Self::end_sheet). It is held for long, so
    /// it must leave a quarter of what the models do, or half if that client has a sheet already.
    pub fn start_sheet(&mut self, client: &str, bytes: usize) -> Result<(), Denial> {
        let (own, of_sheets) = (self.sheets.contains_key(client), self.sheet_bytes());
        let spare = |share: usize| {
            (self.limit.saturating_sub(self.models) / share).max(2 * self.largest_query)
        };
        let alone = self.models + self.keys_in_use() + bytes;
        if alone + spare(4) > self.limit {
            return Err(Denial::Full(self.memory_limit()));
        }
        if alone + of_sheets + spare(if own { 2 } else { 4 }).max(self.work) > self.limit {
            return Err(Denial::Wait(self.memory_limit()));
        }
        *self.sheets.entry(client.to_owned()).or_default() += bytes;
        self.evict();
        Ok(())
    }

    pub fn end_sheet(&mut self, client: &str, bytes: usize) {
        *self.sheets.get_mut(client).expect("it has this sheet") -= bytes;
        self.sheets.retain(|_, bytes| *bytes > 0);
    }

    pub fn end_work(&mut self, bytes: usize) {
        self.work -= bytes;
    }

    /// Takes memory for keys that are about to arrive, until [`end_upload`](Self::end_upload).
    pub fn start_upload(&mut self, bytes: usize) -> Result<(), Denial> {
        let (in_use, key_limit) = (self.keys_in_use(), Limit::KeyMemory(self.key_limit as u64));
        if bytes > self.key_limit {
            return Err(Denial::TooSmall(key_limit));
        }
        if in_use + bytes > self.key_limit {
            return Err(Denial::Full(key_limit));
        }
        // A client that is alone may still be served in smaller queries.
        self.check(bytes, bytes, if in_use == 0 { 0 } else { self.largest_query })?;
        self.uploads += bytes;
        self.evict();
        Ok(())
    }

    pub fn end_upload(&mut self, bytes: usize) {
        self.uploads -= bytes;
    }

    /// Caches keys, for which an upload has made room, and [opens](Self::open) them.
    pub fn insert(&mut self, label: L, keys: K, bytes: usize, now: Instant) -> K {
        let entry = Entry { keys, bytes, users: 0, last_used: now };
        let entry = self.cache.entry(label).or_insert(entry);
        entry.users += 1;
        entry.keys.clone()
    }

    /// The keys under `label`, which then stay until they are [closed](Self::close).
    pub fn open(&mut self, label: &L) -> Option<K> {
        let entry = self.cache.get_mut(label)?;
        entry.users += 1;
        Some(entry.keys.clone())
    }

    pub fn close(&mut self, label: &L, now: Instant) {
        let entry = self.cache.get_mut(label).expect("keys in use are not evicted");
        (entry.users, entry.last_used) = (entry.users - 1, now);
    }

    /// Drops the idle keys that nobody can ask for again.
    pub fn forget(&mut self, is_obsolete: impl Fn(&K) -> bool) {
        self.cache.retain(|_, entry| entry.users > 0 || !is_obsolete(&entry.keys));
    }

    /// Whether `more` bytes can be had with `spare` left over, by a client that needs `alone` in all.
    fn check(&self, alone: usize, more: usize, spare: usize) -> Result<(), Denial> {
        let lasting = self.lasting();
        if self.models + alone > self.limit {
            Err(Denial::TooSmall(self.memory_limit()))
        } else if lasting + more + spare > self.limit {
            Err(Denial::Full(self.memory_limit()))
        } else if lasting + more + self.work > self.limit {
            Err(Denial::Wait(self.memory_limit()))
        } else {
            Ok(())
        }
    }

    fn evict(&mut self) {
        while self.key_bytes() > self.key_limit || self.bytes() > self.limit {
            let idle = self.cache.iter().filter(|(_, entry)| entry.users == 0);
            let Some((oldest, _)) = idle.min_by_key(|(_, entry)| entry.last_used) else { return };
            self.cache.remove(&oldest.clone());
        }
    }

    /// What will not be given back soon.
    fn lasting(&self) -> usize {
        self.models + self.keys_in_use() + self.sheet_bytes()
    }

    fn sheet_bytes(&self) -> usize {
        self.sheets.values().sum()
    }

    fn keys_in_use(&self) -> usize {
        let open = self.cache.values().filter(|entry| entry.users > 0);
        self.uploads + open.map(|entry| entry.bytes).sum::<usize>()
    }

    fn memory_limit(&self) -> Limit {
        Limit::Memory(self.limit as u64)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const MEMORY: Limit = Limit::Memory(100);

    /// Of 100 bytes, 30 hold the models, and a query takes up to 25.
    fn memory(key_limit: usize) -> Memory<char, ()> {
        let mut memory = Memory::new(100, key_limit);
        memory.set_models(30, 25);
        memory
    }

    /// Uploads and opens keys of 20 bytes.
    fn upload(memory: &mut Memory<char, ()>, label: char, now: Instant) -> Result<(), Denial> {
        memory.start_upload(20)?;
        memory.end_upload(20);
        memory.insert(label, (), 20, now);
        Ok(())
    }

    fn cached(memory: &Memory<char, ()>) -> String {
        ('a'..='z').filter(|label| memory.cache.contains_key(label)).collect()
    }

    #[test]
    fn the_longest_unused_keys_make_way_for_keys_queries_and_models() {
        let (mut memory, start) = (memory(1000), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        for (label, closed) in [('a', 1), ('b', 2), ('c', 3)] {
            upload(&mut memory, label, start).unwrap();
            memory.close(&label, at(closed));
        }
        memory.open(&'a').unwrap();
        memory.close(&'a', at(4));

        upload(&mut memory, 'd', at(5)).unwrap();
        assert_eq!((cached(&memory), memory.bytes()), ("acd".into(), 90));
        memory.start_query(&'d', 25).unwrap();
        assert_eq!((cached(&memory), memory.bytes()), ("ad".into(), 95));
        memory.start_loading(20).unwrap();
        assert_eq!((cached(&memory), memory.bytes()), ("d".into(), 95));
        assert_eq!(memory.start_loading(51), Err(Denial::Full(MEMORY)));
    }

    #[test]
    fn keys_in_use_leave_room_for_a_query_and_the_next_query_waits() {
        let (mut memory, now) = (memory(1000), Instant::now());
        let uploads = ['a', 'b', 'c'].map(|label| upload(&mut memory, label, now));
        assert_eq!(uploads, [Ok(()), Ok(()), Err(Denial::Full(MEMORY))]);
        memory.start_query(&'a', 25).unwrap();
        assert_eq!(memory.start_query(&'b', 25), Err(Denial::Wait(MEMORY)));
        memory.end_work(25);
        assert_eq!(memory.start_query(&'b', 25), Ok(()));
        assert_eq!(memory.start_query(&'b', 51), Err(Denial::TooSmall(MEMORY)));
    }

    #[test]
    fn the_key_limit_counts_uploads_under_way() {
        let (mut memory, limit) = (memory(30), Limit::KeyMemory(30));
        assert_eq!(memory.start_upload(31), Err(Denial::TooSmall(limit)));
        memory.start_upload(20).unwrap();
        assert_eq!(memory.start_upload(20), Err(Denial::Full(limit)));
        memory.end_upload(20);
        assert_eq!(memory.start_upload(20), Ok(()));
    }

    #[test]
    fn sheets_leave_room_for_other_clients_and_for_queries() {
        let mut memory = Memory::<(), ()>::new(110, 100);
        memory.set_models(10, 5);
        let (full, wait) =
            (Err(Denial::Full(Limit::Memory(110))), Err(Denial::Wait(Limit::Memory(110))));
        assert_eq!(memory.start_sheet("a", 76), full);
        assert_eq!(
            ["a", "a", "a", "b", "c"].map(|client| memory.start_sheet(client, 25)),
            [Ok(()), Ok(()), wait, Ok(()), wait]
        );
        assert_eq!((memory.start_upload(15), memory.start_upload(6)), (Ok(()), full));
        assert_eq!(memory.start_loading(11), full);
        memory.end_sheet("a", 25);
        assert_eq!(memory.bytes(), 10 + 15 + 50);
    }
}
