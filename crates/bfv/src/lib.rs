//! BFV in SEAL's representation.
//!
//! SEAL validates the parameters, chooses the primes and roots, generates all keys, decrypts, and
//! multiplies ciphertexts. What SEAL has no fast or no safe form of is done here on the same
//! residues: hoisted rotations, sums of plaintext products, seeded encryption, noise flooding and
//! the wire form. Tests hold each of those against SEAL's own operations.

mod error;
mod fork;
pub mod linear;
pub mod modular;
mod parameters;
mod pool;
mod random;
pub mod stored;
mod spare;

pub use self::error::Error;
pub use self::fork::PerProcess;
pub use self::parameters::Parameters;
pub use self::pool::Pool;
pub use self::random::rng;
pub use self::spare::keep_spare_below;

#[cfg(feature = "seal")]
mod backend;
#[cfg(feature = "seal")]
mod bits;
#[cfg(feature = "seal")]
mod ciphertext;
#[cfg(feature = "seal")]
mod format;
#[cfg(all(feature = "seal", feature = "instruments"))]
pub mod instruments;
#[cfg(feature = "seal")]
mod kernel;
#[cfg(feature = "seal")]
mod keys;
#[cfg(feature = "seal")]
mod poly;
#[cfg(all(feature = "seal", feature = "wide"))]
mod public;
#[cfg(all(feature = "seal", any(test, feature = "cuda")))]
mod records;
#[cfg(feature = "seal")]
mod reply;
#[cfg(feature = "seal")]
mod ring;
#[cfg(feature = "seal")]
mod sample;
#[cfg(feature = "seal")]
mod secret;
#[cfg(feature = "seal")]
mod switching;
#[cfg(feature = "seal")]
mod tally;
#[cfg(all(feature = "seal", test))]
mod tests;
#[cfg(all(feature = "seal", feature = "wide"))]
mod wide;
#[cfg(feature = "seal")]
pub use self::{
    backend::{Backend, BackendKind, Cpu, LoadedMap, Workload, open_backend},
    ciphertext::Ciphertext,
    format::ReplyFormat,
    kernel::{Kernel, Term, Transform},
    keys::{EvaluationKeys, KeySet},
    poly::Poly,
    reply::{Flood, Hidden},
    ring::Ring,
    sample::Seed,
    secret::{Decryptor, FreshZero, SecretKey},
    switching::Hoisted,
};
#[cfg(all(feature = "seal", feature = "wide"))]
pub use self::{public::PublicZero, wide::WideRing};
