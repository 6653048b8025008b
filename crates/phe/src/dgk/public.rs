//! The evaluator's side of DGK.

use crypto_bigint::{BoxedUint, RandomBits};
use rand::{CryptoRng, RngExt};
use zeroize::Zeroizing;

use super::slots::{self, Slots};
use crate::group::{self, Element, Group};
use crate::power::FixedBase;
use crate::wire::{self, Kind};
use crate::{Blinding, Error, KeySize, Packed, Value};

/// `n`, `g`, `h` and the slots, with tables of powers.
#[derive(Clone)]
pub struct PublicKey {
    pub(super) group: Group,
    pub(super) slots: Slots,
    generators: [Element; 2],
    /// For each slot, the power of `g` that is 1 there and 0 in the others.
    ones: Vec<FixedBase>,
    h: FixedBase,
    /// The size of an exponent that makes a power of `h` uniform without knowing its order.
    hiding_bits: u32,
}

/// One number.
#[derive(Clone)]
pub struct Ciphertext {
    pub(super) element: Element,
    /// Later slots are zero, so an exponent need only be right modulo this many primes.
    used: usize,
}

impl PublicKey {
    /// Reads a key, which must have this size and these slots.
    pub fn from_bytes(bytes: &[u8], size: KeySize, slots: Slots) -> Result<Self, Error> {
        slots.check(size)?;
        let (modulus, generators) = size.read_key(bytes, Kind::DgkKey, 2)?;
        let group = Group::new(&modulus);
        let generators = group.read(generators, 2)?;
        Ok(Self::new(group, [0, 1].map(|n| generators[n].clone()), size, slots))
    }

    pub(super) fn new(group: Group, generators: [Element; 2], size: KeySize, slots: Slots) -> Self {
        let [g, h] = &generators;
        let ones = slots::separate(g, slots.primes()).into_iter().zip(slots.primes());
        let ones = ones.map(|(one, prime)| FixedBase::new(&one, prime.ilog2() + 1, &group));
        let hiding_bits = size.subgroup_bits() * 5 / 2;
        let (ones, h) = (ones.collect(), FixedBase::new(h, hiding_bits, &group));
        Self { group, slots, generators, ones, h, hiding_bits }
    }

    /// The primes of the first slots.
    pub(super) fn primes(&self, count: usize) -> &[u32] {
        &self.slots.primes()[..count]
    }
}

impl Packed for PublicKey {
    type Ciphertext = Ciphertext;

    fn slots(&self) -> usize {
        self.slots.primes().len()
    }

    fn modulus(&self, slot: usize) -> Option<u32> {
        Some(self.slots.primes()[slot])
    }

    fn to_bytes(&self) -> Vec<u8> {
        let [g, h] = self.generators.each_ref().map(group::to_bytes);
        wire::frame(Kind::DgkKey, &[self.group.modulus().to_be_bytes(), g, h].concat())
    }

    fn fresh_len(&self, _: usize) -> usize {
        self.group.element_len()
    }

    fn read(&self, bytes: &[u8], count: usize) -> Result<Ciphertext, Error> {
        // Nothing is inverted, so nothing need be a unit.
        let element = self.group.element(self.group.read_numbers(bytes, 1)?.remove(0));
        Ok(Ciphertext { element, used: self.primes(count).len() })
    }

    fn constant(&self, values: &[Value]) -> Ciphertext {
        let slots = values.iter().zip(self.primes(values.len())).zip(&self.ones);
        let power = |((value, &prime), one): ((&Value, _), &FixedBase)| {
            one.power(&Zeroizing::new(value.residue(prime).into()), &self.group)
        };
        let element = self.group.product(&slots.map(power).collect::<Vec<_>>());
        Ciphertext { element, used: values.len() }
    }

    fn add(&self, a: &Ciphertext, b: &Ciphertext) -> Ciphertext {
        Ciphertext { element: &a.element * &b.element, used: a.used.max(b.used) }
    }

    fn sum_of_products(&self, terms: &[(&Ciphertext, &[Value])], _: u32) -> Ciphertext {
        let used = terms.iter().map(|(term, _)| term.used).max().unwrap_or(0);
        let mut bits = 0;
        let mut exponent = |factors: &[Value]| {
            let residue = |(slot, &prime)| Value::factor(factors, slot).residue(prime);
            let exponent;
            (exponent, bits) =
                self.slots.combine(self.primes(used).iter().enumerate().map(residue));
            Zeroizing::new(exponent.into())
        };
        let terms: Vec<_> =
            terms.iter().map(|(term, factors)| (&term.element, exponent(factors))).collect();
        Ciphertext { element: self.group.product_of_powers(&terms, bits), used }
    }

    fn hide(
        &self,
        a: &Ciphertext,
        count: usize,
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let cut = (count < a.used).then(|| {
            let kept: Vec<_> = (0..a.used).map(|slot| Value::from(slot < count)).collect();
            self.multiply(a, &kept, 1)
        });
        let exponent = Zeroizing::new(BoxedUint::random_bits(rng, self.hiding_bits));
        let hidden = self.h.power(&exponent, &self.group) * &cut.as_ref().unwrap_or(a).element;
        Ok(group::to_bytes(&hidden).into())
    }
}

impl Blinding for PublicKey {
    /// Each source is separated into its slots once. That scales them, which blinding undoes anyway.
    fn pick_blinded(
        &self,
        sources: &[Ciphertext],
        picks: &[Vec<usize>],
        rng: &mut dyn CryptoRng,
    ) -> Vec<Ciphertext> {
        let used = sources.iter().map(|source| source.used).chain(picks.iter().map(Vec::len));
        let primes = self.primes(used.max().unwrap_or(0));
        let bits = primes.iter().map(|prime| prime.ilog2() + 1).max().unwrap_or(0);
        let separated: Vec<_> =
            sources.iter().map(|source| slots::separate(&source.element, primes)).collect();
        let output = |picks: &Vec<usize>| {
            let pick = |(slot, &pick): (usize, _)| {
                self.group.pick(separated.iter().map(|source| &source[slot]), pick)
            };
            let picked: Vec<_> = picks.iter().enumerate().map(pick).collect();
            let blinds = primes.iter().map(|&p| Zeroizing::new(rng.random_range(1..p).into()));
            let terms: Vec<_> = picked.iter().zip(blinds).collect();
            Ciphertext { element: self.group.product_of_powers(&terms, bits), used: picks.len() }
        };
        picks.iter().map(output).collect()
    }
}
