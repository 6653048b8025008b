//! Starts a stream's queries in the order of their rows.
//!
//! Queries race each other to the server. If a later one took the last of a quota, the client would
//! pay for rows that it cannot deliver, since those before them are missing.

use std::collections::BTreeSet;

use tokio::sync::watch;

/// Numbers the queries of one stream, and knows which of them the server has not admitted.
#[derive(Default)]
pub(super) struct Order {
    queries: u64,
    unadmitted: watch::Sender<BTreeSet<u64>>,
}

/// One query's number. If it is dropped unadmitted, the later ones never start.
pub(super) struct Position {
    number: u64,
    unadmitted: watch::Sender<BTreeSet<u64>>,
}

impl Order {
    pub fn next(&mut self) -> Position {
        self.queries += 1;
        let position = Position { number: self.queries, unadmitted: self.unadmitted.clone() };
        position.set_admitted(false);
        position
    }
}

impl Position {
    /// Waits until every earlier query is admitted.
    pub async fn reached(&self) {
        let is_next = |set: &BTreeSet<u64>| set.range(..self.number).next().is_none();
        let _ = self.unadmitted.subscribe().wait_for(is_next).await;
    }

    pub fn set_admitted(&self, is_admitted: bool) {
        self.unadmitted.send_if_modified(|set| match is_admitted {
            true => set.remove(&self.number),
            false => set.insert(self.number),
        });
    }
}
