//! The owner's secret plan: a forest fitted into public caps.
//!
//! It says which threshold sits in which place and which leaf in which block, and makes the server's
//! maps in the shapes of the public [`layout`](crate::layout).

mod blinding;
mod compare;
mod error;
mod fitted;
mod fitting;
mod label;
mod lock;
mod matching;
mod minimum;
mod packing;
mod paths;
mod search;
pub mod sheet;
mod splits;
pub mod twin;

pub use self::blinding::{Flips, LeafOrder};
pub use self::error::PlanError;
pub use self::fitted::Plan;
pub use self::label::{Veil, duel_map, verdict_map};
pub use self::lock::lock_maps;
pub use self::minimum::MinimumCaps;
// Released paths.
pub use crate::layout::{Caps, Comparison, Manifest, ManifestError, Parameters, Part, cost, noise};
