//! The bounds on what clients can make a server hold or wait for.

use std::time::Duration;

/// The limits of one [`Service`](super::Service). Replicas count separately.
///
/// ```
/// let mut limits = silentwood::net::Limits::default();
/// limits.rows_per_hour = Some(10_000);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Admitted connections. Default 512.
    pub connections: usize,
    /// Connections of one named client. Default 32.
    pub connections_per_client: usize,
    /// Queries that are running or queued. Once half are taken, a client that already has one is
    /// refused another. Default 128.
    pub queries: usize,
    /// Bytes for clients' keys and for the work prepared with them. Default 4 GiB.
    pub key_memory: usize,
    /// The quota of a client whose grant sets none. Anonymous clients share one. Default none.
    pub rows_per_hour: Option<u64>,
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
            rows_per_hour: None,
            handshake_timeout: Duration::from_secs(10),
            message_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(120),
            old_version_timeout: Duration::from_secs(3600),
            drain_timeout: Duration::from_secs(60),
        }
    }
}
