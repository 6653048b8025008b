//! Encrypting without the secret key.

use rand::CryptoRng;
use zeroize::Zeroize;

use super::sample::{self, ERROR_MODULUS};
use super::{Ciphertext, EvaluationKeys, Poly, Ring};

/// A fresh public-key encryption of zero. Like a [`FreshZero`](super::FreshZero), it cannot be
/// copied, and encrypting consumes it.
pub struct PublicZero(Ciphertext);

impl EvaluationKeys {
    /// Encrypts zero modulo all data primes.
    pub fn zero(&self, ring: &Ring, rng: &mut impl CryptoRng) -> PublicZero {
        let primes = ring.data_primes();
        // Each of the three small polynomials would give the plaintext away.
        let lift = |mut small: Poly, modulus| {
            let lifted = ring.lift(&small, modulus, primes);
            small.zeroize();
            lifted
        };
        let mut ternary = lift(sample::ternary(ring.degree, rng), 3);
        let mut zero = ring.multiply_accumulate(&[(&ternary, &self.public)]);
        ternary.zeroize();
        for poly in &mut zero.0 {
            let mut error = lift(sample::error(ring.degree, rng), ERROR_MODULUS);
            ring.add(poly, &error);
            error.zeroize();
        }
        PublicZero(zero)
    }
}

impl PublicZero {
    /// A plaintext's encryption.
    pub fn encrypt(self, ring: &Ring, coefficients: &[u64], plain_modulus: u64) -> Ciphertext {
        let mut ciphertext = self.0;
        ring.add_scaled(&mut ciphertext.0[0], coefficients, plain_modulus);
        ciphertext
    }
}
