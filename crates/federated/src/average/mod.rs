//! Secure aggregation: the weighted mean of several clients' tensors, by a server without a key.
//!
//! The clients share one [`Key`]. Each rounds its values to the round's step, multiplies them by
//! its weight and encrypts them, with the weight itself in every ciphertext. The server adds the
//! updates that arrived whole, and each client divides the sums by the total weight. No update
//! depends on who else takes part, so any client may drop out at any time.
//!
//! ```text
//! client                                       server
//!                                        <-    the terms
//! its name, key's digest and shapes      ->
//! a ciphertext for every 8,191 values    ->
//!                                        <-    the names of the updates that count
//!                                        <-    the sums
//! ```

mod client;
mod element;
mod error;
mod key;
mod message;
mod server;
mod tensors;
mod terms;

pub use self::client::{Client, EncryptedMean, Mean};
pub use self::error::Error;
pub use self::key::Key;
pub use self::server::{Outcome, Server, Update};
pub use self::tensors::Tensors;
pub use self::terms::Terms;

#[cfg(test)]
mod tests;
