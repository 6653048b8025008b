//! Decryption: `round(t * x / q) mod t` for `x = c0 + c1 * s`.
//!
//! SEAL's own last step branches on each coefficient's noise and value, so its time tells whoever
//! made the ciphertext something of the plaintext. Here SEAL only computes `c1 * s`. By the
//! Chinese remainder theorem, `x / q` is `sum(x_i * w_i)` modulo 1, where
//! `w_i = ((q / q_i)^-1 mod q_i) / q_i`, and that is a wrapping sum of 128-bit fractions.

use cxx::SharedPtr;
use zeroize::Zeroizing;

use crate::ring::Ring;
use crate::{Result, SecretKey, ffi};

/// Decrypts under one key. Its copy of the key and its working memory are wiped on drop.
pub struct Decryptor {
    seal: SharedPtr<ffi::Context>,
    ring: Ring,
    key: SecretKey,
    /// The `w_i` for one prime, for two primes, and so on.
    weights: Vec<Vec<u128>>,
}

impl Decryptor {
    pub(crate) fn new(seal: SharedPtr<ffi::Context>, ring: Ring, key: SecretKey) -> Self {
        let levels = 1..=ring.data_primes().len();
        let weights = levels.map(|level| crt_weights(&ring.primes[..level])).collect();
        Self { seal, ring, key, weights }
    }

    /// The plaintext coefficients of a two-polynomial ciphertext. Whether this fails never depends
    /// on the key or the plaintext: too much noise gives wrong coefficients, not an error.
    pub fn decrypt(&self, ciphertext: &[u64]) -> Result<Vec<u64>> {
        let Ring { degree, plain_modulus, .. } = self.ring;
        let (c0, c1) = ciphertext.split_at(self.ring.check_ciphertext(ciphertext, 2)?);
        let mut mask = Zeroizing::new(c1.to_vec());
        self.seal.multiply_by_secret(self.key.residues(), &mut mask)?;

        // Each term is short by less than 2^-66, against steps of 1/t > 2^-60.
        let weights = &self.weights[c0.len() / degree - 1];
        let half_step = (1 << 127) / u128::from(plain_modulus);
        let coefficient = |place: usize| {
            let mut fraction = half_step;
            for (prime, weight) in weights.iter().enumerate() {
                let at = prime * degree + place;
                let residue = u128::from(c0[at].wrapping_add(mask[at]));
                fraction = fraction.wrapping_add(weight.wrapping_mul(residue));
            }
            whole_part(fraction, plain_modulus)
        };
        Ok((0..degree).map(coefficient).collect())
    }

    /// The bits of noise that a two-polynomial ciphertext can still take. For tests only: on a
    /// peer's ciphertext, the answer and its timing leak the key.
    pub fn noise_budget(&self, ciphertext: &[u64]) -> Result<u32> {
        self.ring.check_ciphertext(ciphertext, 2)?;
        Ok(self.seal.noise_budget(self.key.residues(), ciphertext)?)
    }
}

/// `floor(fraction * factor / 2^128)`. Nothing wraps, but an overflow check would be a branch.
fn whole_part(fraction: u128, factor: u64) -> u64 {
    let times = |half: u64| u128::from(half) * u128::from(factor);
    (times((fraction >> 64) as u64).wrapping_add(times(fraction as u64) >> 64) >> 64) as u64
}

fn crt_weights(primes: &[u64]) -> Vec<u128> {
    let primes = primes.iter().map(|&prime| u128::from(prime));
    let weight = |prime: u128| {
        let others = primes.clone().filter(|&other| other != prime);
        let cofactor = others.fold(1, |product, other| product * other % prime);
        let shifted = invert(cofactor, prime) << 64;
        ((shifted / prime) << 64) + ((shifted % prime) << 64) / prime
    };
    primes.clone().map(weight).collect()
}

/// `value ^ (prime - 2)`, by Fermat's little theorem.
fn invert(value: u128, prime: u128) -> u128 {
    (0..u64::BITS).rev().fold(1, |power, bit| {
        let factor = if (prime - 2) >> bit & 1 == 1 { value } else { 1 };
        power * power % prime * factor % prime
    })
}
