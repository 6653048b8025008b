//! Sums of integers too wide for any plaintext modulus that SEAL takes.
//!
//! Ciphertexts that are only added need almost no room for noise, so all but the lowest bits of two
//! primes can be plaintext. A value is scaled by a power of two, without rounding. The noise of a
//! sum is then the sum of fresh errors, whatever the values were, and needs no flood.

use zeroize::Zeroize;

use crate::ciphertext::Ciphertext;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::modular::inverse;
use crate::parameters::Parameters;
use crate::poly::Poly;
use crate::random::rng;
use crate::ring::Ring;
use crate::sample::Seed;
use crate::secret::{FreshZero, SecretKey};

const PRIMES: usize = 2;
const PRIME_BITS: u32 = 48;
/// By Hoeffding's bound, the errors of the most terms reach half of this scale with a probability
/// below 2^-280.
const SCALE_BITS: u32 = 12;

/// The ring in which wide integers are added.
pub struct WideRing(Ring);

impl WideRing {
    /// The values in a ciphertext.
    pub const VALUES: usize = 8192;
    /// Values and their sums must lie within plus or minus two to this power.
    pub const SUM_BITS: u32 = PRIMES as u32 * PRIME_BITS - SCALE_BITS - 2;
    /// The most ciphertexts in a sum.
    pub const MOST_TERMS: usize = 1000;
    const POLY_BYTES: usize = PRIMES * Self::VALUES * PRIME_BITS as usize / 8;
    /// The size of a sum on the wire.
    pub const SUM_BYTES: usize = 2 * Self::POLY_BYTES;
    /// The size of a fresh ciphertext on the wire.
    pub const TERM_BYTES: usize = size_of::<Seed>() + Self::POLY_BYTES;

    /// Builds the tables.
    pub fn new() -> Result<Self, Error> {
        let parameters =
            Parameters { degree: Self::VALUES, primes: PRIMES, prime_bits: PRIME_BITS };
        Ring::new(Kernel::chosen()?, parameters).map(Self)
    }

    /// The ring that keys are for.
    pub fn ring(&self) -> &Ring {
        &self.0
    }

    /// Encrypts zero.
    pub fn zero(&self, secret: &SecretKey) -> FreshZero {
        secret.zero(&self.0, PRIMES, &mut rng())
    }

    /// The wire form of the encryption of some values, and of zeros after them.
    pub fn encrypt(&self, zero: FreshZero, values: impl Iterator<Item = i128>) -> Vec<u8> {
        let (ring, FreshZero { seed, mut body }) = (&self.0, zero);
        // The kernels take 48 bits at a time and no sign, so values are split, with an offset.
        let offset = 1 << (2 * PRIME_BITS - 1);
        let [mut low, mut high, mut component, mut evaluations] =
            [(); 4].map(|()| Poly::scratch(ring.degree, 1));
        let values = values.chain(std::iter::repeat(0));
        for ((low, high), value) in low.iter_mut().zip(high.iter_mut()).zip(values) {
            let scaled = (value << SCALE_BITS) + offset;
            (*low, *high) = (scaled as u64 % (1 << PRIME_BITS), (scaled >> PRIME_BITS) as u64);
        }
        for (prime, (body, &q)) in body.components_mut().zip(&ring.primes).enumerate() {
            component.fill((-offset).rem_euclid(q.into()) as u64);
            ring.kernel.combine(q, &mut component, 1, &[(&low, 1), (&high, (1 << PRIME_BITS) % q)]);
            ring.forward(prime, &component, q, &mut evaluations);
            ring.kernel.combine(q, body, 1, &[(&evaluations, 1)]);
        }
        ring.write_seeded(&seed, &body)
    }

    /// Reads a fresh ciphertext from anyone.
    pub fn read_term(&self, bytes: &[u8]) -> Result<Ciphertext, Error> {
        self.0.read(bytes, PRIMES)
    }

    /// The values of a sum in the form of [`Ring::write_whole`].
    pub fn decrypt(&self, secret: &SecretKey, sum: &[u8]) -> Result<Vec<i128>, Error> {
        let ring = &self.0;
        let Ciphertext([body, mask]) = ring.read_whole(sum, PRIMES)?;
        let mut phase = Poly::scratch(ring.degree, PRIMES);
        for (prime, component) in phase.components_mut().enumerate() {
            ring.dot(
                prime,
                [component],
                &[(mask.component(prime), [ring.component(secret.residues(), prime)])],
            );
        }
        ring.add(&mut phase, &body);
        let mut phase = ring.to_coefficients(phase);
        let values = self.rounded(&mut phase);
        // With the ciphertext, its error gives the key away.
        phase.zeroize();
        Ok(values)
    }

    /// Joins the residues of each coefficient by Garner's rule, and rounds the noise away.
    fn rounded(&self, phase: &mut Poly) -> Vec<i128> {
        let (p, q) = (self.0.primes[0], self.0.primes[1]);
        let (low, high) = phase.split_at_mut(self.0.degree);
        let factor = inverse(p, q);
        self.0.kernel.combine(q, high, factor, &[(low, q - factor)]);
        let modulus = i128::from(p) * i128::from(q);
        let round = |(&low, &high): (&u64, &u64)| {
            let whole = i128::from(low) + i128::from(high) * i128::from(p);
            let is_negative = (modulus / 2 - whole) >> 127;
            (whole - (modulus & is_negative) + (1 << (SCALE_BITS - 1))) >> SCALE_BITS
        };
        low.iter().zip(&*high).map(round).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    fn party() -> (WideRing, SecretKey) {
        let wide = WideRing::new().unwrap();
        let secret = SecretKey::generate(wide.ring()).unwrap();
        (wide, secret)
    }

    #[test]
    fn the_most_terms_add_up_exactly_to_the_ends_of_the_range() {
        let (wide, secret) = party();
        let terms = WideRing::MOST_TERMS as i128;
        let largest = (1 << WideRing::SUM_BITS) / terms;
        let mut values = vec![largest, -largest, 1, -1, 0];
        values.resize_with(WideRing::VALUES, || rand::rng().random_range(-largest..=largest));
        let term = || wide.read_term(&wide.encrypt(wide.zero(&secret), values.iter().copied()));
        let mut sum = term().unwrap();
        (1..terms).for_each(|_| wide.ring().add_to(&mut sum, &term().unwrap()));

        let sum = wide.ring().write_whole(&sum);
        assert_eq!(sum.len(), WideRing::SUM_BYTES);
        let expected: Vec<_> = values.iter().map(|value| value * terms).collect();
        assert!(wide.decrypt(&secret, &sum).unwrap() == expected);
        let stranger = SecretKey::generate(wide.ring()).unwrap();
        let garbled = wide.decrypt(&stranger, &sum).unwrap();
        assert!(garbled.iter().zip(&expected).all(|(a, b)| a != b));
    }

    #[test]
    #[cfg(feature = "seal")]
    fn seal_decrypts_the_top_bits_of_a_wide_value() {
        let (wide, secret) = party();
        use crate::linear::MODULUS;

        let ring = wide.ring();
        let unit = (i128::from(ring.primes[0]) * i128::from(ring.primes[1]) / i128::from(MODULUS))
            >> SCALE_BITS;
        let tops = -4096..4096;
        let bytes = wide.encrypt(wide.zero(&secret), tops.clone().map(|top| top * unit));
        assert_eq!(bytes.len(), WideRing::TERM_BYTES);
        let exported = ring.export(&wide.read_term(&bytes).unwrap());
        let found = ring.seal().decryptor(secret.seal()).unwrap().decrypt(&exported).unwrap();
        assert!(found.into_iter().eq(tops.map(|top| top.rem_euclid(MODULUS.into()) as u64)));
    }
}
