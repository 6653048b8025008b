//! Keys, plaintexts and ciphertexts as the flat records that a GPU takes.

use crate::ciphertext::Ciphertext;
use crate::keys::{EvaluationKeys, SwitchingKey};
use crate::linear::{MODULUS, Rotation};
use crate::modular::multiply;
use crate::poly::Poly;
use crate::ring::Ring;

/// A switching key. A GPU needs no Galois element, whose generator differs between libraries.
pub struct KeyRecord {
    /// Its digits, and the most primes of a ciphertext that it switches.
    pub primes: usize,
    /// By digit, by body and mask, and by prime, with the key prime after the `primes` others.
    pub residues: Vec<u64>,
    /// For each evaluation of the result, the one that it is after the switch.
    pub origins: Vec<u64>,
}

impl EvaluationKeys {
    /// Each switching key, with its rotation unless it relinearises.
    pub(crate) fn records(&self) -> impl Iterator<Item = (Option<Rotation>, KeyRecord)> {
        let record = |SwitchingKey(digits): &SwitchingKey, origins| {
            let polys: Vec<&[u64]> = digits.iter().flatten().map(|poly| &poly[..]).collect();
            KeyRecord { primes: digits.len(), residues: polys.concat(), origins }
        };
        let rotations = self.rotations.iter().map(move |(&rotation, key)| {
            (Some(rotation), record(&key.key, key.permutation.iter().map(|&n| n.into()).collect()))
        });
        let in_place = 0..self.public.0[0].component(0).len() as u64;
        rotations
            .chain(self.relinearization.as_ref().map(|key| (None, record(key, in_place.collect()))))
    }
}

impl Ring {
    /// The data primes, and then the key prime.
    pub(crate) fn primes(&self) -> &[u64] {
        &self.primes
    }

    /// Some slots, as the evaluations that hold them.
    pub(crate) fn sparse_evaluations(
        &self,
        slots: impl Iterator<Item = (usize, u32)>,
    ) -> impl Iterator<Item = (usize, u32)> {
        slots.map(|(slot, value)| (self.slot_order[slot] as usize, value))
    }

    /// The evaluations of `[Q m]_t`, which [`add_scaled`](Self::add_scaled) divides by `-t`.
    pub(crate) fn scaled_evaluations(
        &self,
        slots: &[u32],
        primes: usize,
    ) -> impl Iterator<Item = (usize, u32)> {
        let t = MODULUS.into();
        let factor = self.primes[..primes].iter().fold(1, |product, &q| multiply(product, q, t));
        let scaled = slots.iter().map(move |&value| (u64::from(value) * factor % t) as u32);
        self.sparse_evaluations(scaled.enumerate())
    }

    /// A ciphertext with leftover contents, which the caller overwrites.
    pub(crate) fn scratch_ciphertext(&self, primes: usize) -> Ciphertext {
        Ciphertext([(); 2].map(|()| Poly::scratch(self.degree, primes)))
    }
}

impl Ciphertext {
    pub(crate) fn polys(&self) -> [&[u64]; 2] {
        self.0.each_ref().map(|poly| &poly[..])
    }

    pub(crate) fn polys_mut(&mut self) -> [&mut [u64]; 2] {
        self.0.each_mut().map(|poly| &mut poly[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::Kernel;
    use crate::modular::inverse;
    use crate::{KeySet, Parameters, SecretKey};

    const DEGREE: usize = 8192;
    const PARAMETERS: Parameters = Parameters { degree: DEGREE, primes: 3, prime_bits: 43 };
    const T: u64 = MODULUS as u64;

    /// With keys of two digits and of three.
    fn party() -> (Ring, SecretKey, EvaluationKeys) {
        let ring = Ring::new(Kernel::chosen().unwrap(), PARAMETERS).unwrap();
        let secret = SecretKey::generate(&ring).unwrap();
        let rotations =
            [(Rotation::Left(1), 2), (Rotation::Left(6), 3), (Rotation::Swap, 2)].into();
        let set = KeySet { rotations, relinearizes: true };
        let sent = set.generate(&ring, &secret).unwrap();
        let keys = set.read(&ring, &sent.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();
        (ring, secret, keys)
    }

    #[test]
    fn origins_are_the_automorphisms_of_seals_galois_elements() {
        let (ring, _, keys) = party();
        let monomial = |power: usize| {
            let mut coefficients = vec![0; DEGREE];
            coefficients[power % DEGREE] = if power < DEGREE { 1 } else { T - 1 };
            ring.lift(&coefficients, T, 1)
        };
        let elements = [3, 729, 2 * DEGREE - 1, 1];
        assert_eq!(keys.records().count(), elements.len());
        let x = monomial(1);
        for ((rotation, record), element) in keys.records().zip(elements) {
            let moved: Vec<u64> = record.origins.iter().map(|&n| x[n as usize]).collect();
            assert!(moved == monomial(element)[..], "{rotation:?}");
        }
    }

    /// Modulo any prime but its own, a digit of a key encrypts zero.
    #[test]
    fn a_key_of_any_size_has_each_component_where_its_record_says() {
        let (ring, secret, keys) = party();
        for ((rotation, record), primes) in keys.records().zip([2, 3, 2, 3]) {
            assert_eq!(record.primes, primes);
            let components: Vec<_> = record.residues.chunks(DEGREE).collect();
            assert_eq!(components.len(), primes * 2 * (primes + 1));
            for (digit, components) in components.chunks(2 * (primes + 1)).enumerate() {
                for (component, prime) in ring.key_primes(primes).into_iter().enumerate() {
                    let (q, body, mask) = (
                        ring.primes()[prime],
                        components[component],
                        components[primes + 1 + component],
                    );
                    let mut phase: Vec<u64> = (record
                        .origins
                        .iter()
                        .zip(ring.component(secret.residues(), prime)))
                    .map(|(&n, &s)| (body[n as usize] + multiply(mask[n as usize], s, q)) % q)
                    .collect();
                    ring.inverse(prime, &mut phase);
                    let is_small = phase.iter().all(|&error| error.min(q - error) < 64);
                    assert_eq!(is_small, prime != digit, "{rotation:?}, {digit}, {prime}");
                }
            }
        }
    }

    #[test]
    fn constants_are_scaled_for_their_primes() {
        let ring = Ring::new(Kernel::chosen().unwrap(), PARAMETERS).unwrap();
        let slots: Vec<u32> = (0..DEGREE as u32).map(|slot| slot * slot % MODULUS).collect();
        for primes in 1..=3 {
            let mut expected = ring.scratch_ciphertext(primes);
            expected.polys_mut().into_iter().for_each(|poly| poly.fill(0));
            ring.add_plain(&mut expected, &ring.encode(&slots));

            let mut values = vec![0; DEGREE];
            ring.scaled_evaluations(&slots, primes).for_each(|(n, value)| values[n] = value.into());
            crate::kernel::Transform::new(ring.kernel, DEGREE, T).unwrap().inverse(&mut values);
            let mut body = ring.lift(&values, T, primes);
            for (component, &q) in body.components_mut().zip(ring.primes()) {
                ring.kernel.combine(q, component, q - inverse(T, q), &[]);
            }
            assert!(body[..] == *expected.polys()[0], "{primes} primes");
        }
    }
}
