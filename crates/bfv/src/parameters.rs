//! The size of a ring.

use crate::error::Error;

/// A ring's degree and primes. Public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameters {
    /// The coefficients in a polynomial: 4,096, 8,192, 16,384 or 32,768.
    pub degree: usize,
    /// The primes of a fresh ciphertext. Keys have one more.
    pub primes: usize,
    /// The width of every prime, from 30 to 48.
    pub prime_bits: u32,
}

impl Parameters {
    /// Whether the modulus, the keys' prime included, is small enough for 128-bit security.
    pub fn is_secure(self) -> bool {
        let bits = (self.primes as u128 + 1) * u128::from(self.prime_bits);
        bits <= most_modulus_bits(self.degree).into()
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        let fault = if self.primes == 0 || !(30..=48).contains(&self.prime_bits) {
            "a ring needs at least one prime, of 30 to 48 bits"
        } else if !self.is_secure() {
            "they fall short of 128-bit security; take fewer primes, or a degree of 8192, 16384 or 32768 that allows them"
        } else {
            return Ok(());
        };
        Err(Error::Parameters { fault })
    }

    /// A flood of a ciphertext modulo `primes` primes is uniform within plus or minus two to this
    /// power: half of what decryption bears.
    pub fn flood_bits(self, primes: usize, plain_modulus: u64) -> u32 {
        primes as u32 * self.prime_bits - plain_bits(plain_modulus) - 2
    }

    /// The bits that a reply keeps of each coefficient of its two polynomials.
    ///
    /// Of the error that decryption bears, the flood takes 1/2 and rounding the first polynomial
    /// 1/8. The second one's rounding is multiplied by the secret key, for a deviation of
    /// `sqrt(degree / 18)` units, and 11 deviations fit into the rest: a failure below 2^-80.
    pub fn reply_bits(self, plain_modulus: u64) -> [u32; 2] {
        let bits = plain_bits(plain_modulus);
        [bits + 3, bits + 4 + self.degree.ilog2().div_ceil(2)]
    }
}

/// Plaintext moduli lie next to a power of two.
fn plain_bits(modulus: u64) -> u32 {
    (modulus + modulus / 2).ilog2()
}

/// The HomomorphicEncryption.org bound for a ternary secret and 128-bit classical security.
pub(crate) fn most_modulus_bits(degree: usize) -> u32 {
    match degree {
        4096 => 109,
        8192 => 218,
        16384 => 438,
        32768 => 881,
        _ => 0,
    }
}
