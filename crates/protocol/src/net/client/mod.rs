//! The client. A connection carries one query at a time; a scorer pipelines over several.

pub mod blocking;
mod connection;
mod contact;
mod order;
mod pipeline;
mod remote;
mod scorer;

pub use pipeline::{Predictions, Rows};
pub use remote::Remote;
pub use scorer::{Scorer, Traffic};
