//! The guard of an ordinary query: a lock on each message, in whose combination the reply is wrapped.

use rayon::prelude::*;
use silentwood_bfv::{Ciphertext, Error, EvaluationKeys, KeySet, rng};
use silentwood_core::layout::{Combination, LockLayout, noise};
use silentwood_core::plan::lock_maps;

use super::circuit::Circuit;

/// A lock that has been applied to a message.
pub struct Locked {
    pub outputs: Vec<Ciphertext>,
    /// What those give if the message was well formed.
    pub combination: Combination,
}

impl Circuit {
    /// An encryption of zero that has been through every rotation key, to add to each ciphertext.
    ///
    /// A lock uses few of the keys, and a malformed one could change slots behind its back. It would
    /// change the canary's too, by values that the client cannot know, and so spoil every message.
    pub fn canary(&self, set: &KeySet, keys: &EvaluationKeys) -> Ciphertext {
        let (ring, rotations) = (&self.agreement.ring, set.rotations.keys());
        assert!(rotations.len() <= noise::MOST_KEYS);
        let zero =
            keys.zero(ring, &mut rng()).encrypt(ring, &ring.encode(&[]), ring.slot_modulus());
        rotations.fold(zero, |canary, &rotation| ring.rotate(&canary, rotation, keys))
    }

    /// Draws a lock and applies it.
    pub fn lock(
        &self,
        lock: &LockLayout,
        message: &[Ciphertext],
        keys: &EvaluationKeys,
    ) -> Result<Locked, Error> {
        let (layout, copies) = (self.agreement.layout(), self.agreement.copies(lock));
        let (ring, parameters) = (&self.agreement.ring, self.agreement.parameters());
        let (deviation, format) = (noise::input(layout, parameters), self.agreement.slot_format());
        let each = 1 + lock.pin_maps;
        let applied = message.par_chunks(lock.section).flat_map(|section| {
            let maps = lock_maps(layout, lock, &copies, &mut rng()).into_par_iter().enumerate();
            maps.map(move |(number, map)| {
                let constants = map.constants(0).to_vec();
                let (input, is_first) = (&section[number / each], number % each == 0);
                let map = self.backend.load(map, parameters.primes, 0)?;
                let mut output = map.apply(std::slice::from_ref(input), keys)?.remove(0);
                // So that too much noise spoils the lock. This depends on no secret, and needs no flood.
                if is_first {
                    ring.add_to(&mut output, &ring.loud_zero(input, deviation, format, &mut rng()));
                }
                Ok((output, constants))
            })
        });
        let (outputs, constants): (_, Vec<_>) = applied.collect::<Result<_, Error>>()?;
        Ok(Locked { outputs, combination: lock.combination(&copies, &constants) })
    }
}
