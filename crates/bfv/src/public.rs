//! Encrypting without the secret key, and the wire form of a ciphertext whose mask has no seed.

use rand::CryptoRng;
use zeroize::Zeroize;

#[cfg(feature = "wide")]
use crate::bits;
use crate::ciphertext::Ciphertext;
#[cfg(feature = "wide")]
use crate::error::Error;
use crate::keys::EvaluationKeys;
use crate::poly::Poly;
use crate::ring::Ring;
use crate::sample::{self, ERROR_MODULUS};

/// A fresh public-key encryption of zero. Like a [`FreshZero`](crate::FreshZero), it cannot be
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
            let mut error = lift(sample::error(ring.kernel, ring.degree, rng), ERROR_MODULUS);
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

#[cfg(feature = "wide")]
impl Ring {
    /// The size of a ciphertext whose mask has no seed.
    pub fn whole_len(&self, primes: usize) -> usize {
        2 * bits::packed_len(primes * self.degree, self.prime_bits())
    }

    /// The residues of both halves. They show how the ciphertext was computed, so this is for fresh
    /// ones, and for results of public computations.
    pub fn write_whole(&self, ciphertext: &Ciphertext) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.whole_len(ciphertext.primes()) + 8);
        ciphertext.0.iter().for_each(|poly| bits::pack(poly, self.prime_bits(), &mut bytes));
        bytes
    }

    /// Reads what [`write_whole`](Self::write_whole) gave, from anyone.
    pub fn read_whole(&self, bytes: &[u8], primes: usize) -> Result<Ciphertext, Error> {
        if bytes.len() != self.whole_len(primes) {
            return Err(Error::Malformed { fault: "a ciphertext has the wrong size" });
        }
        let ((body, mask), primes) = (bytes.split_at(bytes.len() / 2), &self.primes[..primes]);
        Ok(Ciphertext([self.read_poly(body, primes)?, self.read_poly(mask, primes)?]))
    }
}
