//! The encryption under all three algorithms: BFV with wide slots, on the back end of inference.
//!
//! One set of parameters serves every shape. A ciphertext meets at most a few rotations and one
//! plaintext product before it is flooded, and the tests hold that noise against the flood.

pub mod field;
mod roles;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use silentwood_bfv::linear::Rotation;
use silentwood_bfv::{Cpu, Kernel, KeySet, Parameters, ReplyFormat, Ring};

use self::field::MODULUS;
pub use self::roles::{Evaluator, KeyHolder};

/// The slots of a ciphertext.
pub const SLOTS: usize = 8192;
/// The slots that a rotation keeps together.
pub const STRIP: usize = SLOTS / 2;
/// The primes of a ciphertext. With that of the keys they have 215 bits, of the 218 that 128-bit
/// security allows.
pub const PRIMES: usize = 4;

const PARAMETERS: Parameters = Parameters { degree: SLOTS, primes: PRIMES, prime_bits: 43 };

/// The rotations for which a key holder gives out keys.
pub type Rotations = BTreeSet<Rotation>;

/// The ring, with its tables.
#[derive(Clone)]
pub struct Scheme(Arc<Ring>);

impl Scheme {
    /// Builds the tables. SEAL checks the parameters' security.
    pub fn new() -> Result<Self, silentwood_bfv::Error> {
        Ok(Self(Arc::new(Ring::with_slot_modulus(Kernel::chosen()?, PARAMETERS, MODULUS)?)))
    }

    /// The operations on plaintexts and ciphertexts.
    pub fn ring(&self) -> &Ring {
        &self.0
    }

    /// How a computed ciphertext is flooded and rounded for its key's holder.
    pub fn reply_format() -> ReplyFormat {
        ReplyFormat::new(PARAMETERS, MODULUS, PRIMES, SLOTS)
    }

    /// The public key, and one for each rotation.
    pub fn key_set(rotations: &Rotations) -> KeySet {
        let rotations = rotations.iter().map(|&rotation| (rotation, PRIMES)).collect();
        KeySet { rotations, relinearizes: false }
    }

    fn backend(&self) -> Cpu {
        Cpu(self.0.clone())
    }
}
