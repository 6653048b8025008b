//! The plaintext space: numbers modulo a product of small primes.

use crypto_bigint::{Limb, NonZero, U64, U512};

use crate::group::Element;
use crate::power::public_power;
use crate::{Error, KeySize};

/// Decryption reads a table with an entry for each value of a slot.
const LARGEST_PRIME: u32 = 1 << 17;
/// A sum of residues times idempotents must fit 512 bits.
const MOST_BITS: u32 = 384;

/// The prime of each slot of a DGK key. Both parties know them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slots {
    primes: Vec<u32>,
    /// For each slot, the number that is 1 there and 0 in the others.
    idempotents: Vec<U512>,
}

impl Slots {
    /// The first `count` odd primes above `bound`. Comparing `l` bits needs a bound of `3 l`.
    pub fn above(bound: u32, count: usize) -> Result<Self, Error> {
        let primes: Vec<_> =
            odd_primes(bound.saturating_add(1)..LARGEST_PRIME).take(count).collect();
        let remedy = "ask for at least one slot, with primes below 2^17";
        Error::require(count > 0 && primes.len() == count, "there are no such slots", remedy)?;
        Self::new(primes)
    }

    pub(super) fn new(primes: Vec<u32>) -> Result<Self, Error> {
        check_size(product(&primes).bit_width() <= MOST_BITS)?;
        let idempotent = |slot| {
            let (others, prime) = (cofactor(&primes, slot), primes[slot]);
            let residue = u64::from(remainder(&others, prime));
            let inverse = (1..prime).find(|&x| u64::from(x) * residue % u64::from(prime) == 1);
            others.wrapping_mul(&U64::from(inverse.expect("the primes differ")))
        };
        Ok(Self { idempotents: (0..primes.len()).map(idempotent).collect(), primes })
    }

    /// The prime of each slot.
    pub fn primes(&self) -> &[u32] {
        &self.primes
    }

    /// `u` divides both primes less one, which helps to factor their product unless it has at most
    /// an eighth of the bits (the paper's section 3.3). A key that is insecure anyway need only
    /// leave room for a search for its primes.
    pub(super) fn check(&self, size: KeySize) -> Result<(), Error> {
        let room = size.bits() / 2 - size.subgroup_bits() - 32;
        let most = if size.is_secure() { size.bits() / 8 } else { room };
        check_size(product(&self.primes).bit_width() <= most)
    }

    /// The least number with these secret residues in the first slots, and its public size.
    pub(super) fn combine(&self, residues: impl ExactSizeIterator<Item = u32>) -> (U512, u32) {
        let modulus = NonZero::new(product(&self.primes[..residues.len()]));
        let modulus = modulus.expect("no prime is zero");
        let terms = residues.zip(&self.idempotents).map(|(x, one)| one.wrapping_mul(&U64::from(x)));
        let sum = terms.fold(U512::ZERO, |sum, term| sum.wrapping_add(&term));
        (sum.rem(&modulus), modulus.bit_width())
    }
}

fn check_size(fits: bool) -> Result<(), Error> {
    let remedy = "use fewer or narrower slots, or a larger key";
    Error::require(fits, "the slots take too many bits of a DGK key", remedy)
}

pub fn odd_primes(range: std::ops::Range<u32>) -> impl Iterator<Item = u32> {
    let is_prime = |&n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    range.filter(|&n| n > 2).filter(is_prime)
}

/// It saturates.
pub fn product(primes: &[u32]) -> U512 {
    primes.iter().fold(U512::ONE, |product, &prime| product.saturating_mul(&U64::from(prime)))
}

/// The product of all primes but one.
pub fn cofactor(primes: &[u32], slot: usize) -> U512 {
    product(&primes[..slot]).wrapping_mul(&product(&primes[slot + 1..]))
}

pub fn divisor(number: u32) -> NonZero<Limb> {
    NonZero::new(Limb::from(number)).expect("a divisor is not zero")
}

fn remainder(number: &U512, prime: u32) -> u32 {
    number.rem_limb(divisor(prime)).0 as u32
}

/// The element to the power of each prime's [`cofactor`], which zeroes the other primes' slots.
///
/// Each half is first raised to the other half's product, so `k` slots take the squarings of
/// `log k` full exponents rather than `k`.
pub fn separate(element: &Element, primes: &[u32]) -> Vec<Element> {
    if primes.len() < 2 {
        return primes.iter().map(|_| element.clone()).collect();
    }
    let (low, high) = primes.split_at(primes.len() / 2);
    let half = |(kept, others)| separate(&public_power(element, &product(others)), kept);
    [(low, high), (high, low)].into_iter().flat_map(half).collect()
}
