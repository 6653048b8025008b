//! `serve` as an operator runs it, and its clients.

mod balancer;
mod clients;
mod operation;
pub mod replica;
pub mod tls;
