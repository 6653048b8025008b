//! The server: who may ask what, within which limits, and the conversation itself.

mod account;
mod catalog;
mod key_cache;
mod limits;
mod listener;
mod metrics;
mod service;
mod visit;

pub use catalog::{Catalog, Grant};
pub use limits::Limits;
pub use service::Service;
