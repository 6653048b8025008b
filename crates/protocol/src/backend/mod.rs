//! Where the server's linear maps are evaluated.
//!
//! A back end gets a whole map in sparse form, so it is free to choose how and where diagonals are
//! encoded and multiplied. Keys, randomness and flooding never depend on it.

mod cpu;

use silentwood_core::linear::LinearMap;

pub use self::cpu::Cpu;
use crate::Error;
use crate::bfv::{Ciphertext, EvaluationKeys};

/// An evaluator of linear maps.
pub trait Backend: Send + Sync {
    /// Prepares a map for ciphertexts modulo `primes` primes. The first `encoded` diagonals are
    /// encoded now, and the others whenever the map is applied.
    fn load(
        &self,
        map: LinearMap,
        primes: usize,
        encoded: usize,
    ) -> Result<Box<dyn LoadedMap>, Error>;
}

/// A map in a back end's own form.
pub trait LoadedMap: Send + Sync {
    /// Does to the slots what [`LinearMap::apply`] does, with work that depends on the shape alone.
    fn apply(&self, inputs: &[Ciphertext], keys: &EvaluationKeys)
    -> Result<Vec<Ciphertext>, Error>;
}
