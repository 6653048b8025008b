//! Ciphertexts whose slots never move.
//!
//! Each slot is a computation of its own, and a result is a sum of ciphertexts times plaintexts.
//! Nothing rotates, so there is no key prime and no key but the public one, and slot `n` is simply
//! the `n`-th evaluation.

use crate::bits::{packed_len, unpack};
use crate::ciphertext::Ciphertext;
use crate::error::Error;
use crate::format::ReplyFormat;
use crate::kernel::{Kernel, correct};
use crate::keys::{EvaluationKeys, KeySet};
use crate::parameters::{Parameters, most_modulus_bits};
use crate::poly::Poly;
use crate::primes::descending;
use crate::random::rng;
use crate::ready::Ready;
use crate::reply::{Flood, Hidden};
use crate::residues::Modulus;
use crate::ring::Ring;
use crate::sample::Seed;
use crate::secret::{Decryptor, SecretKey};
use crate::tally::Work;

/// Plaintexts are multiplied this many at a time, which keeps them in the cache.
const TERMS_AT_ONCE: usize = 8;

/// The size of a [`SlotwiseRing`]. Public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotwiseParameters {
    /// The slots of a ciphertext.
    pub degree: usize,
    /// At least two.
    pub primes: usize,
    /// The width of every prime, from 30 to 48.
    pub prime_bits: u32,
    /// The prime that slots are reduced by: 65537, or one of [`moduli`](Self::moduli).
    pub modulus: Modulus,
}

/// A ring without a key prime.
pub struct SlotwiseRing {
    ring: Ring,
    format: ReplyFormat,
    fuse_format: ReplyFormat,
}

/// A ciphertext in the form that its kernel multiplies fastest.
#[derive(Clone)]
pub struct Operand([Ready; 2]);

/// The secret key of such a ring.
pub struct SlotwiseKey {
    secret: SecretKey,
    decryptor: Decryptor,
}

impl SlotwiseParameters {
    /// The primes of this width that give `degree` slots, from the largest down.
    pub fn moduli(degree: usize, bits: u32) -> impl Iterator<Item = Modulus> {
        descending(degree, bits).map(Modulus)
    }

    /// Whether the modulus is small enough for 128-bit security.
    pub fn is_secure(self) -> bool {
        self.primes.saturating_mul(self.prime_bits as usize)
            <= most_modulus_bits(self.degree) as usize
    }

    /// How replies are flooded and rounded.
    pub fn reply_format(self) -> ReplyFormat {
        ReplyFormat::new(self.sizes(), self.modulus.0, self.primes, self.degree)
    }

    /// The same for a [fuse](SlotwiseRing::fuse).
    pub fn fuse_format(self) -> ReplyFormat {
        ReplyFormat::new(self.sizes(), 2, self.primes, 1)
    }

    /// The size of a fresh ciphertext, and of the public key.
    pub fn upload_bytes(self) -> usize {
        size_of::<Seed>() + packed_len(self.primes * self.degree, self.prime_bits)
    }

    /// The size of a reply.
    pub fn reply_bytes(self) -> usize {
        self.reply_format().len(self.degree)
    }

    /// The memory that a ciphertext takes.
    pub fn memory_bytes(self) -> usize {
        2 * Poly::memory_bytes(self.degree, self.primes)
    }

    fn sizes(self) -> Parameters {
        let Self { degree, primes, prime_bits, .. } = self;
        Parameters { degree, primes, prime_bits }
    }
}

impl SlotwiseRing {
    /// Below 128-bit security it is refused.
    pub fn new(kernel: Kernel, parameters: SlotwiseParameters) -> Result<Self, Error> {
        // SEAL keeps its last prime for keys, so a ring is checked as one with a prime fewer.
        let primes = parameters.primes.saturating_sub(1);
        let sizes = Parameters { primes, ..parameters.sizes() };
        let mut ring = Ring::with_slot_modulus(kernel, sizes, parameters.modulus.0)?;
        ring.data_primes = parameters.primes;
        Ok(Self { ring, format: parameters.reply_format(), fuse_format: parameters.fuse_format() })
    }

    /// A new secret key, and the wire form of its public key.
    pub fn generate_key(&self) -> Result<(SlotwiseKey, Vec<u8>), Error> {
        let secret = SecretKey::generate(&self.ring)?;
        let public = KeySet::default().generate(&self.ring, &secret)?.concat();
        Ok((SlotwiseKey { decryptor: secret.decryptor(&self.ring, self.format)?, secret }, public))
    }

    /// Reads a public key, from anyone.
    pub fn read_key(&self, bytes: &[u8]) -> Result<EvaluationKeys, Error> {
        KeySet::default().read(&self.ring, &[bytes])
    }

    /// The wire form of an encryption of the residues that `slots` writes.
    pub fn encrypt(&self, key: &SlotwiseKey, slots: impl FnOnce(&mut [u64])) -> Vec<u8> {
        let (ring, mut rng) = (&self.ring, rng());
        let plaintext = self.encode(slots);
        key.secret.encrypt(ring, &plaintext, ring.slot_modulus(), ring.data_primes(), &mut rng)
    }

    /// Reads such a ciphertext, from anyone.
    pub fn read(&self, bytes: &[u8]) -> Result<Ciphertext, Error> {
        self.ring.read(bytes, self.ring.data_primes())
    }

    /// The sum of no ciphertexts.
    pub fn empty_sum(&self) -> Ciphertext {
        self.ring.empty_sum(self.ring.data_primes())
    }

    /// The sum of a few ciphertexts, each times a small number. Its time depends on neither.
    pub fn combine(&self, terms: &[(&Ciphertext, i8)]) -> Ciphertext {
        let ring = &self.ring;
        ring.tally.add(Work::Addition, terms.len());
        Ciphertext([0, 1].map(|half| {
            let mut sum = Poly::scratch(ring.degree, ring.data_primes());
            for (prime, (out, &q)) in sum.components_mut().zip(&ring.primes).enumerate() {
                let terms = terms.iter().map(|(ciphertext, weight)| {
                    let weight = Modulus(q).subtract((128 + i16::from(*weight)) as u64, 128);
                    (ciphertext.0[half].component(prime), weight)
                });
                ring.kernel.combine(q, out, 0, &terms.collect::<Vec<_>>());
            }
            sum
        }))
    }

    /// Prepares a ciphertext for [`accumulate`](Self::accumulate).
    pub fn operand(&self, Ciphertext(polys): Ciphertext) -> Operand {
        Operand(polys.map(|poly| self.ring.ready(poly)))
    }

    /// Adds each input, times the residues that `weights` writes for its number, slot by slot.
    pub fn accumulate(
        &self,
        sum: &mut Ciphertext,
        inputs: &[&Operand],
        weights: impl Fn(usize, &mut [u64]),
    ) {
        let lift = |number| {
            let evaluations = self.written(|slots| weights(number, slots));
            self.ring.factor(evaluations, self.ring.data_primes())
        };
        for (inputs, first) in inputs.chunks(TERMS_AT_ONCE).zip((0..).step_by(TERMS_AT_ONCE)) {
            let terms: Vec<_> =
                inputs.iter().zip(first..).map(|(input, n)| (lift(n), &input.0)).collect();
            self.ring.sum_ready(&mut sum.0, true, &terms);
        }
    }

    /// Adds the residues that `constants` writes, and hides the result for the holder of `keys`.
    pub fn hide(
        &self,
        sum: Ciphertext,
        constants: impl FnOnce(&mut [u64]),
        keys: &EvaluationKeys,
    ) -> Hidden {
        let flood = Flood::new(&self.ring, keys, self.format, &mut rng());
        flood.adding(&self.ring, &self.encode(constants)).hide(&self.ring, sum)
    }

    /// A reply of one bit, which arrives only if the noise of `sum` is not far above this `deviation`.
    /// One coefficient of its [`Ring::loud_zero`] is sent, under a flood that is a quarter as
    /// wide as the whole modulus. So no pattern is left to tell the noise from the bit.
    pub fn fuse(&self, sum: &Ciphertext, deviation: f64, bit: u8, keys: &EvaluationKeys) -> Hidden {
        let (ring, mut rng) = (&self.ring, rng());
        let flood = Flood::new(ring, keys, self.fuse_format, &mut rng).adding_bit(ring, bit);
        flood.hide(ring, ring.loud_zero(sum, deviation, self.fuse_format, &mut rng))
    }

    /// What decrypts those.
    pub fn fuse_decryptor(&self, key: &SlotwiseKey) -> Result<Decryptor, Error> {
        key.secret.decryptor(&self.ring, self.fuse_format)
    }

    /// The slots of a reply. Any bytes of the right length decrypt to something.
    pub fn decrypt(&self, key: &SlotwiseKey, reply: &[u8]) -> Result<Poly, Error> {
        let (ring, width) = (&self.ring, self.format.bits[1]);
        if reply.len() == self.format.len(ring.degree)
            && (width + ring.degree.ilog2() < ring.prime_bits() && width <= 32)
        {
            return Ok(ring.evaluate(&self.decrypt_narrow(key, reply)));
        }
        Ok(ring.evaluate(&key.decryptor.decrypt(reply)?))
    }

    /// The mask times the ternary key stays below half of one prime, so that gives the product as
    /// integers. The rest is modulo a power of two, and is done in the top bits of 32-bit words.
    fn decrypt_narrow(&self, key: &SlotwiseKey, reply: &[u8]) -> Poly {
        let (ring, [body_width, width]) = (&self.ring, self.format.bits);
        let (q, t) = (ring.primes[0], ring.slot_modulus());
        let (body, mask) = reply.split_at(packed_len(ring.degree, body_width));
        let [mut values, mut lifted] = [(); 2].map(|()| Poly::scratch(ring.degree, 1));
        unpack(mask, width, &mut values);
        ring.forward(0, &values, 1 << width, &mut lifted);
        ring.dot(0, [&mut values], &[(&lifted, [ring.component(key.secret.residues(), 0)])]);
        ring.inverse(0, &mut values);
        unpack(body, body_width, &mut lifted);
        ring.kernel.run(
            #[inline(always)]
            || {
                for (value, &body) in values.iter_mut().zip(&*lifted) {
                    let is_negative = 0u64.wrapping_sub((q / 2).wrapping_sub(*value) >> 63);
                    let product = value.wrapping_sub(q & is_negative) as u32;
                    let phase =
                        (product << (32 - width)).wrapping_add((body as u32) << (32 - body_width));
                    *value = correct((u64::from(phase) * u64::from(t as u32) + (1 << 31)) >> 32, t);
                }
            },
        );
        values
    }

    /// For [`Hidden::to_bytes`].
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    fn encode(&self, slots: impl FnOnce(&mut [u64])) -> Poly {
        self.ring.interpolate(self.written(slots))
    }

    fn written(&self, slots: impl FnOnce(&mut [u64])) -> Poly {
        let mut values = Poly::scratch(self.ring.degree, 1);
        slots(&mut values);
        values
    }
}

#[cfg(feature = "instruments")]
impl SlotwiseKey {
    /// For [`noise`](crate::instruments::noise).
    pub fn secret(&self) -> &SecretKey {
        &self.secret
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::modular::multiply;

    #[test]
    fn each_slot_has_a_weighted_sum_of_its_own() {
        let wide = SlotwiseParameters::moduli(8192, 38).next().unwrap();
        let narrow =
            SlotwiseParameters { degree: 4096, primes: 2, prime_bits: 48, modulus: Modulus::SLOTS };
        let sizes = [
            narrow,
            SlotwiseParameters { primes: 3, prime_bits: 33, ..narrow },
            SlotwiseParameters { degree: 8192, primes: 3, prime_bits: 48, modulus: wide },
        ];
        for (parameters, kernel) in sizes
            .into_iter()
            .flat_map(|size| Kernel::available().into_iter().map(move |k| (size, k)))
        {
            let (ring, t) = (SlotwiseRing::new(kernel, parameters).unwrap(), parameters.modulus.0);
            let value = |which: usize, slot: usize| {
                multiply(t - 1 - slot as u64, 77_777 * which as u64 + 1, t)
            };
            let fill = |which, slots: &mut [u64]| {
                slots.iter_mut().enumerate().for_each(|(slot, out)| *out = value(which, slot));
            };
            let (key, public) = ring.generate_key().unwrap();
            let sent = [0, 1].map(|which| ring.encrypt(&key, |slots| fill(which, slots)));
            assert_eq!([sent[0].len(), public.len()], [parameters.upload_bytes(); 2]);

            let [a, b] = sent.map(|bytes| ring.read(&bytes).unwrap());
            let (mut sum, combined) = (ring.empty_sum(), ring.combine(&[(&a, -2), (&b, 1)]));
            let [combined, a, b] = [combined, a, b].map(|input| ring.operand(input));
            let inputs = [&combined, &a, &a, &a, &a, &a, &a, &a, &b];
            ring.accumulate(&mut sum, &inputs, |number, slots| fill(2 + number, slots));
            let hidden = ring.hide(sum, |slots| fill(99, slots), &ring.read_key(&public).unwrap());
            let reply = hidden.to_bytes(ring.ring());
            assert_eq!(reply.len(), parameters.reply_bytes());

            let expected = (0..parameters.degree).map(|slot| {
                let (a, b) = (value(0, slot), value(1, slot));
                let inputs = [2 * (t - a) + b, a, a, a, a, a, a, a, b].into_iter().zip(2..);
                let products = inputs.map(|(input, which)| multiply(input, value(which, slot), t));
                (products.sum::<u64>() + value(99, slot)) % t
            });
            assert!(ring.decrypt(&key, &reply).unwrap().iter().copied().eq(expected), "{kernel:?}");
        }
    }

    #[test]
    fn every_prime_counts_towards_security() {
        let parameters =
            SlotwiseParameters { degree: 4096, primes: 3, prime_bits: 37, modulus: Modulus::SLOTS };
        assert!(!parameters.is_secure());
        assert!(SlotwiseRing::new(Kernel::Portable, parameters).is_err());
        assert!(SlotwiseParameters { prime_bits: 36, ..parameters }.is_secure());
    }
}
