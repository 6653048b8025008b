//! The flags for a service's limits.

use std::num::NonZeroUsize;
use std::time::Duration;

use silentwood::net::Limits;

use crate::connection::seconds;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits, per replica")]
pub struct LimitArgs {
    /// Open connections [default: 512]
    #[arg(long, value_name = "N", env = "SILENTWOOD_MAX_CONNECTIONS")]
    max_connections: Option<NonZeroUsize>,
    /// Open connections of one named client [default: 32]
    #[arg(long, value_name = "N", env = "SILENTWOOD_MAX_CLIENT_CONNECTIONS")]
    max_client_connections: Option<NonZeroUsize>,
    /// Queries that are running or queued [default: 128]
    #[arg(long, value_name = "N", env = "SILENTWOOD_MAX_QUERIES")]
    max_queries: Option<NonZeroUsize>,
    /// Memory for clients' keys [default: 4096]
    #[arg(long, value_name = "MIB", env = "SILENTWOOD_KEY_MEMORY")]
    key_memory: Option<NonZeroUsize>,
    /// Memory for models, keys and queries [default: 7/8 of what the system's limits leave]
    #[arg(long, value_name = "MIB", env = "SILENTWOOD_MEMORY")]
    memory: Option<NonZeroUsize>,
    /// The quota of each client that has none of its own [default: no limit]
    #[arg(long, value_name = "N", env = "SILENTWOOD_ROWS_PER_HOUR")]
    rows_per_hour: Option<u64>,
    /// The same for explained rows, which are counted apart [default: as many as it may score]
    #[arg(long, value_name = "N", env = "SILENTWOOD_EXPLANATIONS_PER_HOUR")]
    explanations_per_hour: Option<u64>,
    /// Tickets that a client may have made in an hour and not spend; 0 for none [default: 131072]
    #[arg(long, value_name = "N", env = "SILENTWOOD_MAX_TICKETS")]
    max_tickets: Option<u64>,
    /// The time for TLS, and again for the first request [default: 10]
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_HANDSHAKE_TIMEOUT", value_parser = seconds)]
    handshake_timeout: Option<Duration>,
    /// The time for each 256 KiB of a message that is due [default: 30]
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_MESSAGE_TIMEOUT", value_parser = seconds)]
    message_timeout: Option<Duration>,
    /// The time to make keys, or between queries [default: 120]
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_IDLE_TIMEOUT", value_parser = seconds)]
    idle_timeout: Option<Duration>,
    /// How long a run keeps its version after a reload [default: 3600]
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_OLD_VERSION_TIMEOUT", value_parser = seconds)]
    old_version_timeout: Option<Duration>,
    /// How long a shutdown waits for the queries under way [default: 60]
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_DRAIN_TIMEOUT", value_parser = seconds)]
    drain_timeout: Option<Duration>,
}

impl LimitArgs {
    pub fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        for (limit, flag, unit) in [
            (&mut limits.connections, self.max_connections, 1),
            (&mut limits.connections_per_client, self.max_client_connections, 1),
            (&mut limits.queries, self.max_queries, 1),
            (&mut limits.key_memory, self.key_memory, 1 << 20),
        ] {
            *limit = flag.map_or(*limit, |count| count.get().saturating_mul(unit));
        }
        for (limit, flag) in [
            (&mut limits.handshake_timeout, self.handshake_timeout),
            (&mut limits.message_timeout, self.message_timeout),
            (&mut limits.idle_timeout, self.idle_timeout),
            (&mut limits.old_version_timeout, self.old_version_timeout),
            (&mut limits.drain_timeout, self.drain_timeout),
        ] {
            *limit = flag.unwrap_or(*limit);
        }
        limits.memory = self.memory.map(|mebibytes| mebibytes.get().saturating_mul(1 << 20));
        limits.rows_per_hour = self.rows_per_hour;
        limits.explanations_per_hour = self.explanations_per_hour;
        limits.tickets = self.max_tickets.unwrap_or(limits.tickets);
        limits
    }
}
