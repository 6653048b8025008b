//! The public keys that let another party compute. Their uniform halves travel as seeds.

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::ciphertext::Ciphertext;
use crate::engine::Engine;
use crate::error::Error;
use crate::linear::Rotation;
use crate::poly::Poly;
use crate::ring::Ring;
use crate::secret::SecretKey;

/// Which keys there are, besides the public key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeySet {
    /// Each rotation, with the most primes of a ciphertext that it is applied to.
    pub rotations: BTreeMap<Rotation, usize>,
    /// Whether ciphertexts are multiplied.
    pub relinearizes: bool,
}

/// One client's keys, ready for use.
pub struct EvaluationKeys {
    pub(crate) public: Ciphertext,
    pub(crate) rotations: BTreeMap<Rotation, RotationKey>,
    pub(crate) relinearization: Option<SwitchingKey>,
    /// The GPU's copies of the switching keys, by the rotation that each is for.
    #[cfg(feature = "cuda")]
    pub(crate) on_device: BTreeMap<Option<Rotation>, phantom_sys::Key>,
}

/// For each data prime, a body and a mask modulo the data primes and then the key prime.
pub(crate) struct SwitchingKey(pub Vec<[Poly; 2]>);

/// The key is stored with its rotation undone. So the rotation comes after the key switch, and all
/// rotations of a ciphertext share the digits of its mask.
pub(crate) struct RotationKey {
    pub key: SwitchingKey,
    pub permutation: Vec<u16>,
}

impl KeySet {
    /// The size of each ciphertext of the keys: the public key, then each switching key's digits.
    pub fn lengths(&self, ring: &Ring) -> Vec<usize> {
        let digits = |(_, primes)| std::iter::repeat_n(ring.seeded_len(primes + 1), primes);
        std::iter::once(ring.seeded_len(ring.data_primes()))
            .chain(self.switching(ring).flat_map(digits))
            .collect()
    }

    /// The memory that the loaded keys take.
    pub fn memory_bytes(&self, ring: &Ring) -> usize {
        let components: usize = self.switching(ring).map(|(_, primes)| primes * (primes + 1)).sum();
        2 * (components + ring.data_primes()) * ring.degree * size_of::<u64>()
    }

    /// Makes the keys, in their wire form.
    pub fn generate(&self, ring: &Ring, secret: &SecretKey) -> Result<Vec<Vec<u8>>, Error> {
        let switching = |(rotation, primes)| secret.0.switching_key(ring, rotation, primes);
        let public = secret.0.public_key(ring)?;
        let keys: Vec<_> = self.switching(ring).collect();
        let keys: Vec<_> = keys.into_par_iter().map(switching).collect::<Result<_, _>>()?;
        Ok(std::iter::once(public).chain(keys.into_iter().flatten()).collect())
    }

    /// Reads keys from anyone: one ciphertext for each of [`lengths`](Self::lengths).
    pub fn read(&self, ring: &Ring, ciphertexts: &[&[u8]]) -> Result<EvaluationKeys, Error> {
        let mut ciphertexts = ciphertexts.iter();
        let mut next = || ciphertexts.next().ok_or(Error::Malformed { fault: "a key is missing" });
        let public = ring.read(next()?, ring.data_primes())?;
        let mut keys = EvaluationKeys {
            public,
            rotations: BTreeMap::new(),
            relinearization: None,
            #[cfg(feature = "cuda")]
            on_device: BTreeMap::new(),
        };

        for (rotation, primes) in self.switching(ring) {
            let moduli = ring.moduli(&ring.key_primes(primes));
            let digits = (0..primes).map(|_| ring.read_seeded(next()?, &moduli));
            let mut key = SwitchingKey(digits.collect::<Result<_, _>>()?);
            let Some(rotation) = rotation else {
                keys.relinearization = Some(key);
                continue;
            };
            let permutation = ring.permutation(rotation);
            for component in key.0.iter_mut().flatten().flat_map(Poly::components_mut) {
                let rotated = Poly::copy(ring.degree, component);
                rotated
                    .iter()
                    .zip(&permutation)
                    .for_each(|(&value, &origin)| component[usize::from(origin)] = value);
            }
            keys.rotations.insert(rotation, RotationKey { key, permutation });
        }
        Ok(keys)
    }

    /// Each switching key's rotation, if it is for one, and its data primes.
    fn switching(&self, ring: &Ring) -> impl Iterator<Item = (Option<Rotation>, usize)> {
        let rotations = self.rotations.iter().map(|(&rotation, &primes)| (Some(rotation), primes));
        rotations.chain(self.relinearizes.then_some((None, ring.data_primes())))
    }
}

impl EvaluationKeys {
    /// Whether one key switch gives this rotation of a ciphertext modulo `primes` primes.
    pub fn can(&self, rotation: Rotation, primes: usize) -> bool {
        self.rotations.get(&rotation).is_some_and(|rotation| rotation.key.0.len() >= primes)
    }
}
