//! What a server lets each client hold: connections, queries, rows, tickets and memory.
//!
//! These are plain ledgers. They do no I/O, never wait and read no clock: a driver tells them what
//! has happened and when, and gives back what it took. `net` has the driver for tokio.

mod connections;
mod limits;
mod memory;
mod quota;
mod tickets;

pub use connections::{ConnectionId, Connections, KeyDigest};
pub use limits::{Denial, Limit, Limits};
pub use memory::Memory;
pub use quota::{Quota, Sent, Standing};
pub use tickets::Unspent;
