//! The client. A connection carries one query at a time; a scorer pipelines over several.

mod batches;
#[cfg(not(target_arch = "wasm32"))]
pub mod blocking;
mod connection;
mod contact;
mod order;
mod pipeline;
mod query;
mod refill;
mod remote;
mod run;
mod scorer;
mod stock;
mod traffic;

pub use pipeline::{Predictions, Rows};
pub use remote::Remote;
pub use scorer::Scorer;
pub use traffic::Traffic;
