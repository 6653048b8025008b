//! Where linear maps are evaluated.
//!
//! A back end gets a whole map in sparse form, so it is free to choose how and where diagonals are
//! encoded and multiplied. Keys, randomness and flooding never depend on it. All back ends
//! give the same residues, so a bound on the noise holds for each.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(all(test, unix, feature = "seal"))]
mod host_kernels;
mod interface;
mod kind;
#[cfg(any(test, feature = "cuda"))]
mod schedule;
mod steps;

pub use self::cpu::Cpu;
pub use self::interface::{Backend, LoadedMap, Workload};
pub use self::kind::{BackendKind, open_backend};
