//! The bounds on what clients can make a server hold or wait for.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The limits of one [`Service`](crate::net::Service). Replicas count separately.
///
/// ```
/// let mut limits = silentwood::net::Limits::default();
/// limits.rows_per_hour = Some(10_000);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Admitted connections. Default 512, and never more than the process may open.
    pub connections: usize,
    /// Connections of one named client. Default 32.
    pub connections_per_client: usize,
    /// Queries that are running or queued. Once half are taken, a client that already has one is
    /// refused another. Default 128.
    pub queries: usize,
    /// Bytes for clients' keys and for the work prepared with them. Default 4 GiB.
    pub key_memory: usize,
    /// Bytes for models, keys and queries together. By default, seven eighths of what the limits of
    /// the process, its cgroup and the machine leave when the service is made.
    pub memory: Option<usize>,
    /// The quota of a client whose grant sets none. Anonymous clients share one. Default none.
    pub rows_per_hour: Option<u64>,
    /// The same for explained rows, which are counted apart. By default, as many as it may score.
    pub explanations_per_hour: Option<u64>,
    /// The tickets that a client may have made in an hour and not spend. Anonymous clients share
    /// them, and a quota lowers them to itself and one book. They come in books of 4,096, so fewer
    /// turn tickets off. Default 131,072.
    pub tickets: u64,
    /// The time for TLS, and again for the greeting and first request. Default 10 seconds.
    pub handshake_timeout: Duration,
    /// The time for each 256 KiB of a message that is due, in or out. Default 30 seconds.
    pub message_timeout: Duration,
    /// The time that a client may take to make keys, or between queries. Default 120 seconds.
    pub idle_timeout: Duration,
    /// How long runs that began before a reload may go on with their version. Default 1 hour.
    pub old_version_timeout: Duration,
    /// How long a shutdown waits for the queries under way. Default 60 seconds.
    pub drain_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 512,
            connections_per_client: 32,
            queries: 128,
            key_memory: 4 << 30,
            memory: None,
            rows_per_hour: None,
            explanations_per_hour: None,
            tickets: 1 << 17,
            handshake_timeout: Duration::from_secs(10),
            message_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(120),
            old_version_timeout: Duration::from_secs(3600),
            drain_timeout: Duration::from_secs(60),
        }
    }
}

/// The one of a server's [`Limits`] that stands in a client's way, with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Limit {
    /// [`Limits::connections`].
    Connections(u64),
    /// [`Limits::connections_per_client`].
    ConnectionsPerClient(u64),
    /// [`Limits::queries`].
    Queries(u64),
    /// [`Limits::key_memory`].
    KeyMemory(u64),
    /// [`Limits::memory`].
    Memory(u64),
    /// The client's quota, whose last rows are held by queries under way.
    RowsPerHour(u64),
}

impl Limit {
    /// The flag of `silentwood serve` that sets it, without the dashes in front.
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Self::Connections(_) => "max-connections",
            Self::ConnectionsPerClient(_) => "max-client-connections",
            Self::Queries(_) => "max-queries",
            Self::KeyMemory(_) => "key-memory",
            Self::Memory(_) => "memory",
            Self::RowsPerHour(_) => "rows-per-hour",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Connections(most) => write!(f, "{most} connections"),
            Self::ConnectionsPerClient(most) => write!(f, "{most} connections per client"),
            Self::Queries(most) => write!(f, "{most} queries at once"),
            Self::KeyMemory(bytes) => write!(f, "{} MiB for keys", bytes >> 20),
            Self::Memory(bytes) => write!(f, "{} MiB of memory", bytes >> 20),
            Self::RowsPerHour(rows) => write!(f, "{rows} rows an hour"),
        }?;
        write!(f, " (serve --{})", self.flag())
    }
}

/// Why a client cannot have what it asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    /// What it needs is about to be given back. Ask again after the next change.
    Wait(Limit),
    /// Others are using it.
    Full(Limit),
    /// It would not fit even if nobody else were there.
    TooSmall(Limit),
    /// The quota does not cover the query.
    Quota { rows_per_hour: u64, remaining: u64, renews_in_seconds: u64 },
}
