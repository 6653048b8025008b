//! Training on data that several organisations may not pool.
//!
//! A *guest* has some columns and the labels, and a *host* has other columns of the same rows.

pub mod average;
mod channel;
mod data;
mod error;
mod intersection;
mod link;
mod product;
mod scheme;
mod settings;
mod train;

pub use ndarray;

pub use self::channel::{Channel, MemoryChannel};
pub use self::data::Data;
pub use self::error::Error;
pub use self::intersection::{Intersection, intersect};
pub use self::settings::{Algorithm, Difference, Role, Settings};
pub use self::train::{Leak, Part, State, Trainer, Twin, arbitrate};

/// For this project's benchmarks. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::product::{EncryptedMatrix, Packing, Product, Schedule, Sums};
    pub use crate::scheme::{Evaluator, KeyHolder, PRIMES, Rotations, SLOTS, STRIP, Scheme, field};
}
