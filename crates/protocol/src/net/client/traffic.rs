//! A client's counts.

/// What a [`Scorer`](crate::net::Scorer) has sent and received so far.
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
    /// How many of the queries were sheets.
    pub sheets: u64,
    /// The bytes of making tickets, counted when each book ends. They are no part of `query_bytes`.
    pub ticket_bytes: u64,
    /// The tickets that were made.
    pub tickets_made: u64,
    /// The rows that were scored under a ticket.
    pub ticket_rows: u64,
}

impl Traffic {
    /// The bytes of keys that were uploaded: none if the server had them already.
    pub fn sent_key_bytes(&self) -> u64 {
        self.key_bytes * self.key_uploads
    }
}
