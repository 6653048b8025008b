//! The server: who may ask what, within which limits, and the conversation itself.

mod catalog;
mod conversation;
mod gate;
mod host;
mod listener;
mod metrics;
mod service;
mod sheets;
mod state;
mod tickets;
mod usage;
mod visit;

pub use catalog::{Catalog, Grant};
pub use service::Service;
pub use usage::{Ending, Usage};
