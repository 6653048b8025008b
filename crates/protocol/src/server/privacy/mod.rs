//! What a client can see, on real ciphertexts: for two very different models with one manifest.
//!
//! The randomness is the real generator's, so every bound is at least six deviations wide.

mod cheating;
mod explanations;
mod guard;
mod idle;
mod label;
mod messages;
mod pair;
mod plaintexts;
#[cfg(feature = "net")]
mod sheet_guard;
#[cfg(feature = "net")]
mod sheets;
mod statistics;
#[cfg(feature = "net")]
mod tickets;
