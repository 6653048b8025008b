//! `serve` as an operator runs it, and its clients.

mod clients;
mod deploy;
mod embedded;
#[cfg(unix)]
mod limits;
mod operation;
#[cfg(unix)]
mod reload;
pub mod replica;
pub mod tls;
mod usage;
mod websocket;
