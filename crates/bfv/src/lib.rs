//! BFV encryption in Microsoft SEAL's representation, with noise flooding and linear maps.
//!
//! A [`Ring`] computes on ciphertexts. The holder of a [`SecretKey`] encrypts, and gives out the keys
//! of a [`KeySet`]. A [`Backend`] applies [`linear`] maps to the slots. A result goes back to the
//! key's holder only through a [`Flood`], which hides how it was computed:
//!
//! ```
//! use silentwood_bfv::linear::{MODULUS, Rotation};
//! use silentwood_bfv::{Flood, Kernel, KeySet, Parameters, ReplyFormat, Ring, SecretKey, rng};
//!
//! let parameters @ Parameters { degree, primes, .. } =
//!     Parameters { degree: 8192, primes: 3, prime_bits: 43 };
//! let ring = Ring::new(Kernel::chosen()?, parameters)?;
//! let set = KeySet { rotations: [(Rotation::Left(1), primes)].into(), relinearizes: false };
//! let format = ReplyFormat::new(parameters, MODULUS.into(), primes, degree);
//!
//! let secret = SecretKey::generate(&ring)?;
//! let keys = set.generate(&ring, &secret)?;
//! let zero = secret.zero(&ring, primes, &mut rng());
//! let sent = zero.encrypt(&ring, &ring.encode(&[1, 2, 3]), MODULUS.into(), primes);
//!
//! let keys = set.read(&ring, &keys.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
//! let rotated = ring.rotate(&ring.read(&sent, primes)?, Rotation::Left(1), &keys);
//! let reply = Flood::new(&ring, &keys, format, &mut rng()).hide(&ring, rotated).to_bytes(&ring);
//!
//! let slots = ring.decode(&secret.decryptor(&ring, format)?.decrypt(&reply)?);
//! assert_eq!(slots[..3], [2, 3, 0]);
//! # Ok::<(), silentwood_bfv::Error>(())
//! ```
//!
//! Where no slot needs another, a [`SlotwiseRing`] does without rotations.
//!
//! Bytes from anyone give an [`Error`]. Sizes that do not fit together, or a rotation without its
//! key, are the caller's bug, and panic. No branch or address depends on a key or a plaintext. That
//! holds of the source; the machine code has not been analysed.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `seal` | SEAL chooses the primes, makes the keys, decrypts and multiplies ciphertexts. Without it no C++ is needed: the same residues come from Rust, and ciphertexts cannot be multiplied |
//! | `cuda` | The GPU back end, which links PhantomFHE (GPL-3.0) |
//! | `wide` | Slots wider than 32 bits, dense maps on them, unseeded ciphertexts on the wire, and sums of 82-bit integers |
//! | `instruments` | Counters of work and a measure of noise, for tests and benchmarks |
//!
//! This crate is released in step with `silentwood`, whose interface is the stable one.

mod amplify;
mod backend;
pub mod bits;
mod ciphertext;
#[cfg(test)]
mod conformance;
mod engine;
mod error;
mod fork;
mod format;
#[cfg(feature = "instruments")]
pub mod instruments;
mod kernel;
mod keys;
pub mod linear;
pub mod modular;
mod parameters;
mod poly;
mod pool;
mod primes;
mod public;
mod random;
mod ready;
#[cfg(any(test, feature = "cuda"))]
mod records;
mod reply;
mod residues;
mod ring;
mod sample;
mod secret;
mod slab;
mod slotwise;
mod spare;
pub mod stored;
mod switching;
mod tally;
#[cfg(test)]
mod tests;
#[cfg(feature = "wide")]
mod wide;

pub use self::backend::{Backend, BackendKind, Cpu, LoadedMap, Workload, open_backend};
pub use self::ciphertext::Ciphertext;
pub use self::error::Error;
pub use self::fork::PerProcess;
pub use self::format::ReplyFormat;
pub use self::kernel::{Kernel, Term, Transform};
pub use self::keys::{EvaluationKeys, KeySet};
pub use self::parameters::Parameters;
pub use self::poly::Poly;
pub use self::pool::Pool;
pub use self::public::PublicZero;
pub use self::random::rng;
pub use self::reply::{Flood, Hidden};
pub use self::residues::Modulus;
pub use self::ring::Ring;
pub use self::sample::Seed;
pub use self::secret::{Decryptor, FreshZero, SecretKey};
pub use self::slotwise::{Operand, SlotwiseKey, SlotwiseParameters, SlotwiseRing};
pub use self::spare::keep_spare_below;
pub use self::switching::Hoisted;
#[cfg(feature = "wide")]
pub use self::wide::WideRing;
