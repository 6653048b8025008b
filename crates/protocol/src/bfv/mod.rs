//! BFV in SEAL's representation.
//!
//! SEAL validates the parameters, chooses the primes and roots, generates all keys, decrypts, and
//! multiplies ciphertexts. What SEAL has no fast or no safe form of is done here on the same
//! residues: hoisted rotations, sums of plaintext products, seeded encryption, noise flooding and
//! the wire form. Tests hold each of those against SEAL's own operations.

mod bits;
mod ciphertext;
mod keys;
mod poly;
mod public;
#[cfg(any(test, feature = "cuda"))]
mod records;
mod reply;
mod ring;
mod sample;
mod secret;
mod switching;
mod wide;

pub use self::ciphertext::Ciphertext;
pub use self::keys::{EvaluationKeys, KeySet};
pub use self::poly::Poly;
pub use self::public::PublicZero;
pub use self::reply::{Flood, Hidden, ReplyFormat};
pub use self::ring::{Counts, Operations, Ring};
pub use self::sample::Seed;
pub use self::secret::{Decryptor, FreshZero, SecretKey};
pub use self::wide::WideRing;

#[cfg(test)]
pub(crate) mod tests;
