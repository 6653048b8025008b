//! DGK packed by the discrete Fourier transform: all `n` slots have one modulus.
//!
//! The slots are the values of a polynomial at the `n`-th roots of unity modulo that prime. Its
//! coefficients are the digits of the plaintext in a base `b`, and `u` is `b^n - 1`. A product of
//! plaintexts is then a cyclic convolution of digits, and so a product slot by slot.
//!
//! Nothing reduces the digits. They grow with every operation, and [`hide`](Packed::hide) fails
//! once one might have reached the base. The key holder sees them, and they say more than the slots
//! do, so this scheme is not [`Blinding`](crate::Blinding) and the protocols do not take it.

use crypto_bigint::U512;
use rand::{CryptoRng, RngExt};

use super::{slots, smooth};
use crate::{Error, KeySize, Packed, PackedSecret, Value, dgk};

const MOST_SLOTS: usize = 16;

/// The slots of a key. Both parties know them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slots {
    modulus: u32,
    /// The powers of a primitive root of unity, one per slot.
    roots: Vec<u32>,
    base: u32,
    /// The primes of `u`.
    factors: dgk::Slots,
}

/// A DGK key, and its slots.
#[derive(Clone)]
pub struct PublicKey {
    key: dgk::PublicKey,
    slots: Slots,
}

/// A DGK key's secret.
pub struct SecretKey {
    key: dgk::SecretKey,
    public: PublicKey,
}

/// One number.
#[derive(Clone)]
pub struct Ciphertext {
    number: dgk::Ciphertext,
    /// No digit is above this.
    largest: u64,
}

impl Slots {
    /// `count` slots modulo a prime that is 1 modulo `count`, with room for a sum of `terms`
    /// products, each of a fresh ciphertext and a vector.
    pub fn new(count: usize, modulus: u32, terms: u32) -> Result<Self, Error> {
        let is_prime = slots::odd_primes(modulus..modulus.saturating_add(1)).count() == 1;
        Error::require(
            is_prime && (2..=MOST_SLOTS).contains(&count) && modulus % count as u32 == 1,
            "there is no transform of this length and modulus",
            "use 2 to 16 slots, and a prime that is 1 modulo their number",
        )?;
        // One term more, for constants and for hiding.
        let room = count as u128 * u128::from(modulus).pow(2) * (u128::from(terms) + 1);
        let found = u32::try_from(room).ok().and_then(|least| smooth::base(least, count as u32));
        let (base, factors) = found.ok_or(Error::Parameters {
            fault: "no plaintext space for these slots can be decrypted",
            remedy: "use fewer slots, fewer terms or a smaller modulus",
        })?;
        let roots = smooth::roots_of_unity(count as u32, modulus);
        Ok(Self { modulus, roots, base, factors: dgk::Slots::new(factors)? })
    }

    /// The polynomial with these coefficients at each of the points `roots[step * j]`.
    fn transform(&self, coefficients: &[u32], step: usize) -> impl Iterator<Item = u32> {
        let count = self.roots.len();
        (0..count).map(move |j| evaluate(coefficients, self.roots[step * j % count], self.modulus))
    }

    /// The plaintext with these slots, modulo each prime of `u`.
    fn encode(&self, values: &[Value]) -> Vec<Value> {
        let (count, modulus) = (self.roots.len(), self.modulus);
        assert!(values.len() <= count, "there are more values than slots");
        let scale = smooth::power(count as u32, modulus - 2, modulus);
        let scaled = |value: &Value| evaluate(&[0, value.residue(modulus)], scale, modulus);
        let scaled: Vec<_> = values.iter().map(scaled).collect();
        let digits: Vec<_> = self.transform(&scaled, count - 1).collect();
        self.factors.primes().iter().map(|&p| evaluate(&digits, self.base, p).into()).collect()
    }

    fn decode(&self, residues: &[Value]) -> Vec<Value> {
        let (mut rest, _) = self.factors.combine(residues.iter().map(|x| x.low() as u32));
        let digit = |_| {
            let digit;
            (rest, digit) = U512::div_rem_limb(&rest, slots::divisor(self.base));
            digit.0 as u32
        };
        let digits: Vec<_> = self.roots.iter().map(digit).collect();
        self.transform(&digits, 1).map(Value::from).collect()
    }
}

/// Horner's rule, in constant time.
fn evaluate(coefficients: &[u32], point: u32, modulus: u32) -> u32 {
    coefficients.iter().rev().fold(0, |sum, &coefficient| {
        Value::from(u64::from(sum) * u64::from(point) + u64::from(coefficient)).residue(modulus)
    })
}

impl PublicKey {
    /// Reads a key, which must have this size and these slots.
    pub fn from_bytes(bytes: &[u8], size: KeySize, slots: Slots) -> Result<Self, Error> {
        Ok(Self { key: dgk::PublicKey::from_bytes(bytes, size, slots.factors.clone())?, slots })
    }

    fn largest_residue(&self) -> u64 {
        u64::from(self.slots.modulus - 1)
    }
}

impl Packed for PublicKey {
    type Ciphertext = Ciphertext;

    fn slots(&self) -> usize {
        self.slots.roots.len()
    }

    fn modulus(&self, _: usize) -> Option<u32> {
        Some(self.slots.modulus)
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.key.to_bytes()
    }

    fn fresh_len(&self, count: usize) -> usize {
        self.key.fresh_len(count)
    }

    fn read(&self, bytes: &[u8], _: usize) -> Result<Ciphertext, Error> {
        let number = self.key.read(bytes, self.key.slots())?;
        Ok(Ciphertext { number, largest: self.largest_residue() })
    }

    fn constant(&self, values: &[Value]) -> Ciphertext {
        let number = self.key.constant(&self.slots.encode(values));
        Ciphertext { number, largest: self.largest_residue() }
    }

    fn add(&self, a: &Ciphertext, b: &Ciphertext) -> Ciphertext {
        let largest = a.largest.saturating_add(b.largest);
        Ciphertext { number: self.key.add(&a.number, &b.number), largest }
    }

    fn sum_of_products(&self, terms: &[(&Ciphertext, &[Value])], _: u32) -> Ciphertext {
        let mut largest = 0u64;
        let mut encode = |&(term, factors): &(&Ciphertext, &[Value])| {
            // One factor for all slots is a constant polynomial: a single digit.
            let (encoded, digits) = match factors {
                [factor] => (vec![factor.residue(self.slots.modulus).into()], 1),
                _ => (self.slots.encode(factors), self.slots() as u64),
            };
            let growth = digits * self.largest_residue();
            largest = largest.saturating_add(term.largest.saturating_mul(growth));
            encoded
        };
        let factors: Vec<_> = terms.iter().map(&mut encode).collect();
        let terms = terms.iter().zip(&factors).map(|((term, _), f)| (&term.number, &f[..]));
        let number = self.key.sum_of_products(&terms.collect::<Vec<_>>(), u32::BITS);
        Ciphertext { number, largest }
    }

    fn hide(
        &self,
        a: &Ciphertext,
        count: usize,
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let mut cover = vec![Value::ZERO; self.slots()];
        cover[count..].fill_with(|| rng.random_range(0..self.slots.modulus).into());
        let covered = self.add_plain(a, &cover);
        // If every digit were the base less one, the plaintext would be `u`, which is zero.
        if covered.largest >= u64::from(self.slots.base - 1) {
            return Err(Error::Exhausted);
        }
        self.key.hide(&covered.number, self.key.slots(), rng)
    }
}

impl SecretKey {
    /// Makes a key.
    pub fn generate(size: KeySize, slots: Slots, rng: &mut dyn CryptoRng) -> Result<Self, Error> {
        let key = dgk::SecretKey::generate(size, slots.factors.clone(), rng)?;
        Ok(Self { public: PublicKey { key: key.public().clone(), slots }, key })
    }
}

impl PackedSecret for SecretKey {
    type Public = PublicKey;

    fn public(&self) -> &PublicKey {
        &self.public
    }

    fn encrypt(&self, values: &[Value], rng: &mut dyn CryptoRng) -> Vec<u8> {
        self.key.encrypt(&self.public.slots.encode(values), rng)
    }

    fn decrypt(&self, reply: &[u8], count: usize) -> Result<Vec<Value>, Error> {
        let residues = self.key.decrypt(reply, self.public.key.slots())?;
        Ok(self.public.slots.decode(&residues)[..count].to_vec())
    }
}
