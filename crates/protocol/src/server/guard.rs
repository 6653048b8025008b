//! The guard of an ordinary query: a lock on each message, in whose combination the reply is wrapped.

use rayon::prelude::*;
use silentwood_bfv::linear::LinearMap;
use silentwood_bfv::{Ciphertext, Error, EvaluationKeys, rng};
use silentwood_core::layout::{Combination, LockLayout, lock_gain_bits};
use silentwood_core::plan::lock_maps;

use super::circuit::Circuit;

/// A lock that has been applied to a message.
pub struct Locked {
    pub outputs: Vec<Ciphertext>,
    /// What those give if the message was well formed.
    pub combination: Combination,
}

impl Circuit {
    /// Gives each ciphertext a mask that the client could not foresee. A rotation key that is made
    /// to fit a known mask could add any plaintext to it, behind the lock's back.
    pub fn refresh(&self, message: &mut [Ciphertext], keys: &EvaluationKeys) {
        let ring = &self.agreement.ring;
        message.par_iter_mut().for_each(|input| keys.zero(ring, &mut rng()).refresh(ring, input));
    }

    /// Draws a lock and applies it.
    pub fn lock(
        &self,
        lock: &LockLayout,
        message: &[Ciphertext],
        keys: &EvaluationKeys,
    ) -> Result<Locked, Error> {
        let (layout, copies) = (self.agreement.layout(), self.agreement.copies(lock));
        let applied = message.par_chunks(lock.section).flat_map(|section| {
            let maps = lock_maps(layout, lock, &copies, &mut rng()).into_par_iter().enumerate();
            maps.map(move |(number, map)| {
                let constants = map.constants(0).to_vec();
                let input = &section[number / (1 + lock.pin_maps)];
                Ok((self.apply_loudly(map, input, keys)?, constants))
            })
        });
        let (outputs, constants): (_, Vec<_>) = applied.collect::<Result<_, Error>>()?;
        Ok(Locked { outputs, combination: lock.combination(&copies, &constants) })
    }

    /// Leaves as much noise as the flood can hide, so that a client has the least room for its own.
    fn apply_loudly(
        &self,
        map: LinearMap,
        input: &Ciphertext,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error> {
        let (ring, parameters) = (&self.agreement.ring, self.agreement.parameters());
        let gain_bits = lock_gain_bits(self.agreement.layout(), parameters, map.shape());
        let map = self.backend.load(map, parameters.primes, 0)?;
        let mut output = map.apply(std::slice::from_ref(input), keys)?.remove(0);
        if let Some(bits) = gain_bits {
            let noise = ring.noise_alone(&output, bits, &mut rng());
            ring.add_to(&mut output, &noise);
        }
        Ok(output)
    }
}
