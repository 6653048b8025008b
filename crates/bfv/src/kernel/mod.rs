//! Modular arithmetic on whole polynomials, with the instruction set chosen at run time.
//!
//! Every function takes and gives residues in `0..q`, in SEAL's order, so all kernels agree bit
//! for bit. No branch or address depends on a residue.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod butterflies;
mod dispatch;
mod portable;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod radix4;
#[cfg(any(test, not(feature = "seal")))]
pub mod scalar;
#[cfg(test)]
mod tests;
mod transform;
#[cfg(any(test, target_arch = "wasm32", not(feature = "seal")))]
mod unfused;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod vector;

pub use self::dispatch::Kernel;
pub use self::portable::{Term, correct};
pub use self::transform::Transform;
