//! The scheme of Damgård, Geisler and Krøigaard, packed by the Chinese remainder theorem.
//!
//! `m` becomes `g^m h^r` modulo `n`, where `h` has the secret order `v` and `g` the order `u v`.
//! The public `u` is a product of small primes, and a slot is `m` modulo one of them. So a whole
//! vector is one number. [`dft`] packs the same scheme in another way.

pub mod dft;
mod public;
mod secret;
mod slots;
mod smooth;

pub use self::public::{Ciphertext, PublicKey};
pub use self::secret::SecretKey;
pub use self::slots::Slots;
