//! What a back end must do.

use crate::ciphertext::Ciphertext;
use crate::error::Error;
use crate::keys::EvaluationKeys;
use crate::linear::{LinearMap, Rotation, Shape};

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

    /// Gives a client's keys whatever form this back end needs besides their own.
    fn load_keys(&self, _keys: &mut EvaluationKeys) -> Result<(), Error> {
        Ok(())
    }

    /// One rotation, for which there must be a key.
    fn rotate(
        &self,
        ciphertext: &Ciphertext,
        rotation: Rotation,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error>;

    /// The relinearised product of two ciphertexts modulo all data primes.
    fn multiply(
        &self,
        left: &Ciphertext,
        right: &Ciphertext,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error>;

    /// The error that broke this back end for the rest of the process, if one has. It never waits.
    fn fault(&self) -> Option<Error> {
        None
    }
}

/// A map in a back end's own form.
pub trait LoadedMap: Send + Sync {
    /// Does to the slots what [`LinearMap::apply`] does, with work that depends on the shape alone.
    fn apply(&self, inputs: &[Ciphertext], keys: &EvaluationKeys)
    -> Result<Vec<Ciphertext>, Error>;

    /// Whether [`complete`](Self::complete) takes less time than [`apply`](Self::apply).
    fn completes_sooner(&self) -> bool {
        false
    }

    /// The same residues as `apply`, given its outputs for the inputs' masks alone.
    fn complete(
        &self,
        inputs: &[Ciphertext],
        _of_masks: Vec<Ciphertext>,
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>, Error> {
        self.apply(inputs, keys)
    }
}

/// What a back end must have room for.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    /// The memory of the diagonals that stay encoded.
    pub encoded_bytes: usize,
    /// The maps that every thread of the rayon pool may be applying.
    pub shapes: Vec<Shape>,
}
