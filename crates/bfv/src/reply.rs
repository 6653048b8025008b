//! The only way from a computed ciphertext to the wire.
//!
//! A ciphertext's mask and noise are functions of the circuit, and the client knows the inputs. So
//! a reply is first [`Hidden`]: a fresh public-key encryption of zero replaces its mask, and a flood
//! of uniform noise drowns what the circuit left. Only then is it rounded to a few bits.

use rand::CryptoRng;

use crate::bits;
use crate::ciphertext::Ciphertext;
use crate::format::ReplyFormat;
use crate::keys::EvaluationKeys;
use crate::modular::fractions;
use crate::poly::Poly;
use crate::residues::Modulus;
use crate::ring::Ring;
use crate::sample;

/// The widest number that the kernels take.
const PIECE_BITS: u32 = 48;

/// A public-key encryption of zero with a flood for its error. It hides one reply.
pub struct Flood {
    /// The public key times a ternary polynomial.
    zero: Ciphertext,
    /// Errors for the body and the mask, as coefficients.
    errors: [Poly; 2],
    format: ReplyFormat,
}

/// A ciphertext that shows its key's holder the plaintext and nothing else. As coefficients.
pub struct Hidden {
    pub(crate) polys: [Poly; 2],
    format: ReplyFormat,
}

impl Flood {
    /// Draws a flood for the holder of these keys.
    pub fn new(
        ring: &Ring,
        keys: &EvaluationKeys,
        format: ReplyFormat,
        rng: &mut impl CryptoRng,
    ) -> Self {
        let ternary = ring.lift(&sample::ternary(ring.degree, rng), 3, format.primes);
        let zero = ring.multiply_accumulate(&[(&ternary, &keys.public)]);
        Self {
            zero,
            errors: [
                uniform_noise(ring, format.flood_bits, format.primes, rng),
                ring.small_error(format.primes, rng),
            ],
            format,
        }
    }

    /// The memory that a flood takes.
    pub fn memory_bytes(ring: &Ring, format: ReplyFormat) -> usize {
        4 * format.primes * ring.degree * size_of::<u64>()
    }

    /// A flood that also adds a plaintext, given by its coefficients.
    pub(crate) fn adding(mut self, ring: &Ring, coefficients: &[u64]) -> Self {
        ring.add_scaled_coefficients(&mut self.errors[0], coefficients, self.format.plain_modulus);
        self
    }

    /// One of a format modulo 2 that also adds a bit to the first coefficient: `(Q + 1) / 2` times it.
    pub(crate) fn adding_bit(mut self, ring: &Ring, bit: u8) -> Self {
        for (component, &q) in self.errors[0].components_mut().zip(&ring.primes) {
            component[0] = Modulus(q).add(component[0], q.div_ceil(2) * u64::from(bit));
        }
        self
    }

    /// Re-randomises and floods a ciphertext.
    pub fn hide(self, ring: &Ring, mut ciphertext: Ciphertext) -> Hidden {
        ring.add_to(&mut ciphertext, &self.zero);
        let finish = |poly, error| {
            let mut poly = ring.to_coefficients(poly);
            ring.add(&mut poly, error);
            poly
        };
        let (Ciphertext([body, mask]), [first, second]) = (ciphertext, &self.errors);
        let polys = rayon::join(|| finish(body, first), || finish(mask, second)).into();
        Hidden { polys, format: self.format }
    }
}

impl Hidden {
    /// Switches the modulus down to powers of two, and packs what the client may decrypt.
    pub fn to_bytes(&self, ring: &Ring) -> Vec<u8> {
        let fractions = fractions(&ring.primes[..self.format.primes]);
        let mut bytes = Vec::with_capacity(self.format.len(ring.degree) + 8);
        let counts = [self.format.coefficients, ring.degree];
        for ((poly, width), count) in self.polys.iter().zip(self.format.bits).zip(counts) {
            let mut sums = vec![1u64 << (63 - width); count];
            for (prime, fraction) in fractions.iter().enumerate() {
                for (sum, &residue) in sums.iter_mut().zip(poly.component(prime)) {
                    *sum = sum.wrapping_add((fraction.wrapping_mul(residue.into()) >> 64) as u64);
                }
            }
            sums.iter_mut().for_each(|sum| *sum >>= 64 - width);
            bits::pack(&sums, width, &mut bytes);
        }
        bytes
    }
}

/// Coefficients that are uniform in `-2^bits..2^bits`, drawn in pieces.
pub(crate) fn uniform_noise(
    ring: &Ring,
    bits: u32,
    primes: usize,
    rng: &mut impl CryptoRng,
) -> Poly {
    let width = bits + 1;
    let shifts = (0..width).step_by(PIECE_BITS as usize);
    let pieces: Vec<_> = shifts
        .map(|shift| (sample::bits(ring.degree, PIECE_BITS.min(width - shift), rng), shift))
        .collect();
    let mut flood = Poly::scratch(ring.degree, primes);
    for (component, &q) in flood.components_mut().zip(&ring.primes) {
        let power = |exponent| (0..exponent).fold(1, |power, _| 2 * power % q);
        let terms: Vec<_> =
            pieces.iter().map(|(piece, shift)| (&piece[..], power(*shift))).collect();
        component.fill(q - power(bits));
        ring.kernel.combine(q, component, 1, &terms);
    }
    flood
}
