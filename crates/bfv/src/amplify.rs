//! Turning a ciphertext's noise up, so that it stops decrypting if it came with too much.
//!
//! A multiple of the slot modulus takes every plaintext to zero, and multiplies the noise. The
//! factor is a secret polynomial: a number would have divisors, and noise of `Q` over one of those
//! would vanish.

use rand::CryptoRng;

use crate::ciphertext::Ciphertext;
use crate::ring::Ring;
use crate::sample;

impl Ring {
    /// The widest factor of [`noise_alone`](Self::noise_alone).
    pub const MOST_GAIN_BITS: u32 = 18;

    /// An encryption of zero. Its noise is that of `ciphertext`, times the slot modulus and a
    /// polynomial whose coefficients are uniform among the `2^bits` nearest to zero.
    pub fn noise_alone(
        &self,
        ciphertext: &Ciphertext,
        bits: u32,
        rng: &mut impl CryptoRng,
    ) -> Ciphertext {
        assert!((1..=Self::MOST_GAIN_BITS).contains(&bits));
        let (t, mut factor) = (self.slot_modulus(), sample::bits(self.degree, bits, rng));
        factor.iter_mut().for_each(|coefficient| *coefficient *= t);
        let factor = self.lift(&factor, t << bits, ciphertext.primes());
        self.multiply_accumulate(&[(&factor, ciphertext)])
    }

    /// What that multiplies the noise's deviation by.
    pub fn gain(degree: usize, slot_modulus: u64, bits: u32) -> f64 {
        let mean_square = (4f64.powi(bits as i32) + 2.0) / 12.0;
        slot_modulus as f64 * (degree as f64 * mean_square).sqrt()
    }
}
