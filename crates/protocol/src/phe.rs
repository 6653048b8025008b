//! BFV's slots as an instance of [`silentwood_phe`]'s packed additive encryption.
//!
//! There are 8,192 slots modulo 65,537, at 128-bit security. So whole numbers can have 15 bits, and
//! the comparison of bits takes any width.
//!
//! Every ciphertext carries a bound on its noise. [`Packed::hide`] re-randomises it and floods that
//! noise, or fails if the flood would leave more than 2^-40 of it in view. Two products by vectors
//! in a row fit, with sums between them.

use rand::{CryptoRng, RngExt};
use silentwood_bfv::linear::MODULUS;
use silentwood_bfv::{
    self as bfv, Decryptor, EvaluationKeys, Flood, Kernel, KeySet, Parameters, Poly, ReplyFormat,
    Ring,
};
use silentwood_phe::{Blinding, Error, Packed, PackedSecret, Value, frame_bfv_key, open_bfv_key};
use zeroize::Zeroizing;

const DEGREE: usize = 8192;
const PRIMES: usize = 3;
const PARAMETERS: Parameters = Parameters { degree: DEGREE, primes: PRIMES, prime_bits: 48 };

/// Deviations of the noise: of rounding a scaled plaintext, and of that with a fresh error.
const ROUNDING: f64 = 0.5;
const FRESH: f64 = 3.28;
const LARGEST_COEFFICIENT: f64 = (MODULUS / 2) as f64;

/// The ring, and an encryption of zero with which to re-randomise.
pub struct PublicKey {
    ring: Ring,
    keys: EvaluationKeys,
    encoded: Vec<u8>,
}

/// A ternary secret. Wiped on drop.
pub struct SecretKey {
    public: PublicKey,
    secret: bfv::SecretKey,
    decryptor: Decryptor,
}

/// An encrypted vector.
#[derive(Clone)]
pub struct Ciphertext {
    polys: bfv::Ciphertext,
    /// A bound on its noise's deviation. Terms may be correlated, so their deviations add.
    deviation: f64,
    /// After a product by a vector, the noise's coefficients can move together.
    is_mixed: bool,
}

impl Ciphertext {
    /// How much a product by any plaintext multiplies the noise, with every coefficient at its worst.
    fn dense_growth(&self) -> f64 {
        LARGEST_COEFFICIENT * if self.is_mixed { DEGREE as f64 } else { (DEGREE as f64).sqrt() }
    }
}

impl PublicKey {
    /// Reads a key.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, crate::Error> {
        let ring = ring()?;
        let encoded = open_bfv_key(bytes, ring.seeded_len(PRIMES));
        Self::new(ring, encoded.map_err(from_frame)?)
    }

    fn new(ring: Ring, encoded: &[u8]) -> Result<Self, crate::Error> {
        Ok(Self { keys: KeySet::default().read(&ring, &[encoded])?, ring, encoded: encoded.into() })
    }

    fn encode(&self, values: &[Value]) -> Poly {
        self.ring.encode_sparse(values.iter().map(|value| value.residue(MODULUS)).enumerate())
    }

    /// Each term has a plaintext and, if that is a constant, a bound on it.
    fn dot<'a>(
        &self,
        terms: impl Iterator<Item = (&'a Ciphertext, Poly, Option<f64>)>,
    ) -> Ciphertext {
        let mut sum =
            Ciphertext { polys: self.ring.empty_sum(PRIMES), deviation: 0.0, is_mixed: false };
        for (term, plaintext, constant) in terms {
            let lifted = self.ring.lift(&plaintext, MODULUS.into(), PRIMES);
            let product = self.ring.multiply_accumulate(&[(&lifted, &term.polys)]);
            self.ring.add_to(&mut sum.polys, &product);
            sum.deviation += term.deviation * constant.unwrap_or(term.dense_growth());
            sum.is_mixed |= term.is_mixed || constant.is_none();
        }
        sum
    }
}

impl Packed for PublicKey {
    type Ciphertext = Ciphertext;

    fn slots(&self) -> usize {
        DEGREE
    }

    fn modulus(&self, _: usize) -> Option<u32> {
        Some(MODULUS)
    }

    fn to_bytes(&self) -> Vec<u8> {
        frame_bfv_key(&self.encoded)
    }

    fn fresh_len(&self, _: usize) -> usize {
        self.ring.seeded_len(PRIMES)
    }

    fn reply_len(&self, _: usize) -> usize {
        reply_format().len(DEGREE)
    }

    fn read(&self, bytes: &[u8], count: usize) -> Result<Ciphertext, Error> {
        Error::check_length(bytes, self.fresh_len(count))?;
        Ok(Ciphertext {
            polys: self.ring.read(bytes, PRIMES).map_err(damaged)?,
            deviation: FRESH,
            is_mixed: false,
        })
    }

    fn constant(&self, values: &[Value]) -> Ciphertext {
        self.add_plain(&self.sum_of_products(&[], 0), values)
    }

    fn add(&self, a: &Ciphertext, b: &Ciphertext) -> Ciphertext {
        let mut polys = a.polys.clone();
        self.ring.add_to(&mut polys, &b.polys);
        Ciphertext {
            polys,
            deviation: a.deviation + b.deviation,
            is_mixed: a.is_mixed || b.is_mixed,
        }
    }

    fn add_plain(&self, a: &Ciphertext, values: &[Value]) -> Ciphertext {
        let mut polys = a.polys.clone();
        self.ring.add_plain(&mut polys, &self.encode(values));
        Ciphertext { polys, deviation: a.deviation + ROUNDING, is_mixed: a.is_mixed }
    }

    fn sum_of_products(&self, terms: &[(&Ciphertext, &[Value])], bits: u32) -> Ciphertext {
        self.dot(terms.iter().map(|&(term, factors)| match factors {
            // The same value in every slot is a constant polynomial.
            [factor] => {
                let slots = std::iter::repeat_n(factor.residue(MODULUS), DEGREE).enumerate();
                let bound = f64::from(bits).exp2().min(LARGEST_COEFFICIENT);
                (term, self.ring.encode_sparse(slots), Some(bound))
            }
            _ => (term, self.encode(factors), None),
        }))
    }

    fn hide(
        &self,
        a: &Ciphertext,
        count: usize,
        mut rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let (ring, format) = (&self.ring, reply_format());
        // Noise `e` moves a flood of width `w` by `|e| / w` in statistical distance.
        let width = f64::from(format.flood_bits + 1).exp2();
        if DEGREE as f64 * (a.deviation + ROUNDING) / width > 2f64.powi(-40) {
            return Err(Error::Exhausted);
        }
        let cover = (count..DEGREE).map(|slot| (slot, rng.random_range(0..MODULUS)));
        let mut polys = a.polys.clone();
        ring.add_plain(&mut polys, &ring.encode_sparse(cover));
        Ok(Flood::new(ring, &self.keys, format, &mut rng).hide(ring, polys).to_bytes(ring))
    }
}

impl Blinding for PublicKey {
    /// An output is the sum of all sources, each times its blinds where it is picked and zero
    /// elsewhere.
    fn pick_blinded(
        &self,
        sources: &[Ciphertext],
        picks: &[Vec<usize>],
        rng: &mut dyn CryptoRng,
    ) -> Vec<Ciphertext> {
        let output = |picks: &Vec<usize>| {
            let blinds: Zeroizing<Vec<_>> =
                Zeroizing::new(picks.iter().map(|_| rng.random_range(1..MODULUS)).collect());
            self.dot(sources.iter().enumerate().map(|(index, source)| {
                let factors = picks.iter().zip(&*blinds).map(|(&p, b)| b * u32::from(p == index));
                (source, self.ring.encode_sparse(factors.enumerate()), None)
            }))
        };
        picks.iter().map(output).collect()
    }
}

impl SecretKey {
    /// Makes a key.
    pub fn generate() -> Result<Self, crate::Error> {
        let ring = ring()?;
        let secret = bfv::SecretKey::generate(&ring)?;
        let encoded = KeySet::default().generate(&ring, &secret)?.concat();
        let decryptor = secret.decryptor(&ring, reply_format())?;
        Ok(Self { public: PublicKey::new(ring, &encoded)?, secret, decryptor })
    }
}

impl PackedSecret for SecretKey {
    type Public = PublicKey;

    fn public(&self) -> &PublicKey {
        &self.public
    }

    fn encrypt(&self, values: &[Value], mut rng: &mut dyn CryptoRng) -> Vec<u8> {
        let (ring, plaintext) = (&self.public.ring, self.public.encode(values));
        self.secret.zero(ring, PRIMES, &mut rng).encrypt(ring, &plaintext, MODULUS.into(), PRIMES)
    }

    fn decrypt(&self, reply: &[u8], count: usize) -> Result<Vec<Value>, Error> {
        Error::check_length(reply, self.public.reply_len(count))?;
        let slots = self.public.ring.decode(&self.decryptor.decrypt(reply).map_err(damaged)?);
        Ok(slots[..count].iter().map(|&slot| slot.into()).collect())
    }
}

fn ring() -> Result<Ring, crate::Error> {
    Ok(Ring::new(Kernel::chosen()?, PARAMETERS)?)
}

fn reply_format() -> ReplyFormat {
    ReplyFormat::new(PARAMETERS, MODULUS.into(), PRIMES, DEGREE)
}

fn damaged(error: bfv::Error) -> Error {
    match error {
        bfv::Error::Malformed { fault } => Error::Malformed { fault },
        _ => Error::Malformed { fault: "the encryption back end refused it" },
    }
}

fn from_frame(error: Error) -> crate::Error {
    match error {
        Error::Version { found } => crate::Error::Version { found: found.into() },
        _ => crate::Error::Malformed { fault: "it is not a BFV key" },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use silentwood_bfv::instruments::{deviation, noise};

    #[test]
    fn noise_stays_within_its_bound_until_the_flood_could_not_hide_it() {
        let (key, rng) = (SecretKey::generate().unwrap(), &mut rand::rng());
        let (public, ring) = (key.public(), &key.public.ring);
        let mut random = || (0..DEGREE).map(|_| rng.random::<i32>().into()).collect::<Vec<_>>();
        let (values, factors) = (random(), random());
        let fresh = public.read(&key.encrypt(&values, rng), DEGREE).unwrap();
        let scaled = public.multiply(&fresh, &[Value::from(-100)], 7);
        let once = public.multiply(&public.add(&fresh, &fresh), &factors, 32);
        let twice = public.multiply(&public.add_plain(&once, &values), &values, 32);

        for ciphertext in [&public.constant(&values), &fresh, &scaled, &once, &twice] {
            let polys = ring.export(&ciphertext.polys);
            let measured = deviation(&noise(ring, &key.secret, &polys, MODULUS.into()));
            // A sample's deviation varies by about 1%.
            assert!(measured < 1.05 * ciphertext.deviation, "{measured}");
            assert!(public.hide(ciphertext, 1, rng).is_ok());
        }
        let thrice = public.multiply(&twice, &factors, 32);
        assert_eq!(public.hide(&thrice, 1, rng), Err(Error::Exhausted));
    }
}
