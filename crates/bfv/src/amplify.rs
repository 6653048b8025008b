//! Turning a ciphertext's noise up, so that it stops decrypting if it came with too much.
//!
//! A multiple of the slot modulus takes every plaintext to zero, and multiplies the noise. The
//! factor is a secret polynomial: a number would have divisors, and noise of `Q` over one of those
//! would vanish. Noise in a small ideal of the ring still stays in it, where it can be guessed and
//! taken off again. Only many independent [fuses](crate::SlotwiseRing::fuse) stop that.

use rand::CryptoRng;

use crate::ciphertext::Ciphertext;
use crate::format::ReplyFormat;
use crate::poly::Poly;
use crate::reply::uniform_noise;
use crate::ring::Ring;

/// The noise is turned up to a deviation this many bits below the flood. Twelve deviations then take
/// a fortieth of what decryption bears, which leaves ten to the rounding.
const BITS_BELOW_FLOOD: u32 = 8;

impl Ring {
    /// An encryption of zero whose noise is that of `ciphertext`, times a random polynomial.
    ///
    /// If that noise has at most this `deviation`, a reply of this `format` can take the result on top
    /// of its flood. With about a hundred times as much, it no longer decrypts.
    pub fn loud_zero(
        &self,
        ciphertext: &Ciphertext,
        deviation: f64,
        format: ReplyFormat,
        rng: &mut impl CryptoRng,
    ) -> Ciphertext {
        let (t, primes) = (self.slot_modulus(), ciphertext.primes());
        let least = deviation * t as f64 * (self.degree as f64 / 3.0).sqrt();
        let bits = format.flood_bits.saturating_sub(BITS_BELOW_FLOOD + least.log2().ceil() as u32);
        let (small, mut factor) =
            (uniform_noise(self, bits, primes, rng), Poly::scratch(self.degree, primes));
        for (prime, component) in factor.components_mut().enumerate() {
            self.kernel.combine(self.primes[prime], component, 0, &[(small.component(prime), t)]);
        }
        self.multiply_accumulate(&[(&self.to_evaluations(&factor), ciphertext)])
    }
}
