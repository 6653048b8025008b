//! Keys and decryption in Rust, from the kernels. No branch or address depends on a secret.

use std::sync::Arc;

use zeroize::{Zeroize, Zeroizing};

use super::interface::Engine;
use crate::error::Error;
use crate::kernel::{Kernel, Transform};
use crate::linear::Rotation;
use crate::modular::fractions;
use crate::random::rng;
use crate::ring::Ring;
use crate::sample;

pub struct Secret(Zeroizing<Vec<u64>>);

pub struct Decryptor {
    secret: Zeroizing<Vec<u64>>,
    kernel: Kernel,
    transforms: Arc<[Transform]>,
    plain_modulus: u64,
}

impl Engine for Secret {
    type Decryptor = Decryptor;

    fn generate(ring: &Ring) -> Result<Self, Error> {
        let mut ternary = sample::ternary(ring.degree, &mut rng());
        let mut lifted = ring.lift(&ternary, 3, ring.primes.len());
        let secret = Self::from_residues(ring, &lifted);
        ternary.zeroize();
        lifted.zeroize();
        secret
    }

    fn from_residues(_: &Ring, residues: &[u64]) -> Result<Self, Error> {
        Ok(Self(Zeroizing::new(residues.to_vec())))
    }

    fn residues(&self) -> &[u64] {
        &self.0
    }

    fn public_key(&self, ring: &Ring) -> Result<Vec<u8>, Error> {
        let (seed, body) =
            ring.seeded_zero(&self.0, &Vec::from_iter(0..ring.data_primes()), &mut rng());
        Ok(ring.write_seeded(&seed, &body))
    }

    fn switching_key(
        &self,
        ring: &Ring,
        rotation: Option<Rotation>,
        primes: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let origins = rotation.map(|rotation| ring.permutation(rotation));
        let key_prime = ring.primes[ring.data_primes()];
        let digit = |prime| {
            let (q, secret) = (ring.primes[prime], ring.component(&self.0, prime));
            let mut other = Zeroizing::new(vec![0; ring.degree]);
            match &origins {
                Some(origins) => other
                    .iter_mut()
                    .zip(origins)
                    .for_each(|(out, &origin)| *out = secret[usize::from(origin)]),
                None => ring.dot(prime, [&mut other], &[(secret, [secret])]),
            }
            let (seed, mut body) = ring.seeded_zero(&self.0, &ring.key_primes(primes), &mut rng());
            let own = &mut body[prime * ring.degree..][..ring.degree];
            ring.kernel.combine(q, own, 1, &[(&other, key_prime % q)]);
            ring.write_seeded(&seed, &body)
        };
        Ok((0..primes).map(digit).collect())
    }

    fn decryptor(&self, ring: &Ring, plain_modulus: u64) -> Result<Decryptor, Error> {
        Ok(Decryptor {
            secret: self.0.clone(),
            kernel: ring.kernel,
            transforms: ring.transforms.clone(),
            plain_modulus,
        })
    }

    /// The phase `body + mask * s` over the modulus is a wrapping sum of [`fractions`], and the
    /// plaintext is that, rounded to a multiple of `1 / t`.
    fn decrypt(decryptor: &Decryptor, ciphertext: &[u64]) -> Result<Vec<u64>, Error> {
        let Decryptor { secret, kernel, transforms, plain_modulus: t } = decryptor;
        let degree = secret.len() / transforms.len();
        let (bodies, masks) = ciphertext.split_at(ciphertext.len() / 2);
        let primes: Vec<u64> =
            transforms[..bodies.len() / degree].iter().map(|transform| transform.q).collect();

        let half_step = (1 << 127) / u128::from(*t);
        let mut sums = Zeroizing::new(vec![half_step; degree]);
        let (mut mask, mut phase) = (vec![0; degree], Zeroizing::new(vec![0; degree]));
        for (prime, fraction) in fractions(&primes).into_iter().enumerate() {
            let (q, component) = (primes[prime], prime * degree..(prime + 1) * degree);
            transforms[prime].forward(&masks[component.clone()], q, &mut mask);
            kernel.dot(q, [&mut phase], &[(&mask, [&secret[component.clone()]])]);
            transforms[prime].inverse(&mut phase);
            kernel.combine(q, &mut phase, 1, &[(&bodies[component], 1)]);
            for (sum, &residue) in sums.iter_mut().zip(phase.iter()) {
                *sum = sum.wrapping_add(fraction.wrapping_mul(residue.into()));
            }
        }
        Ok(sums.iter().map(|&sum| steps(sum, *t)).collect())
    }
}

/// How many whole steps of `1 / t` a fraction of 128 bits has.
fn steps(fraction: u128, t: u64) -> u64 {
    let [high, low] =
        [fraction >> 64, fraction].map(|half| u128::from(half as u64) * u128::from(t));
    (high.wrapping_add(low >> 64) >> 64) as u64
}
