//! The DGK comparison of the key holder's `c` with the evaluator's `r`, which ends in two bits
//! whose exclusive or is `r <= c`.
//!
//! The evaluator flips a coin. On tails it tests `r <= c`, and on heads `c < r`. A test of `l` bits
//! has `l + 1` levels. Level `n` is zero if the numbers agree from bit `n` up, and bit `n - 1` decides
//! for the test; level 0 is zero on tails if they are equal. So one level is zero if the test holds,
//! and none otherwise. The key holder sees the levels blinded and shuffled, which leaves it a fair
//! coin: whether there is a zero.
//!
//! [`levels`] and [`square`] are two ways to lay that out in ciphertexts.

use rand::{CryptoRng, RngExt};
use zeroize::DefaultIsZeroes;

use super::turn::Turn;
use super::{Secrets, levels, secrets, square};
use crate::{Blinding, Error, Packed, PackedSecret};

/// The evaluator's side of one comparison.
#[derive(Clone, Copy, Default)]
pub struct Test {
    number: u128,
    heads: bool,
}

impl DefaultIsZeroes for Test {}

/// A level is affine in the bits of `c`: it is `3 (c ^ r)` summed over the higher bits, plus
/// `c - r` at its own bit, plus a bias. No branch depends on the level, which may be secret.
impl Test {
    /// What a level multiplies a bit of `c` by.
    pub fn factor(self, level: u32, bit: u32) -> i64 {
        let (higher, own) = weights(level, bit);
        higher * (1 - 2 * self.bit(bit)) + own
    }

    /// What a level adds to those products.
    pub fn offset(self, level: u32, bits: u32) -> i64 {
        let term = |bit| {
            let (higher, own) = weights(level, bit);
            (higher - own) * self.bit(bit)
        };
        // At level 0 it is 0 on tails, and at the others -1 on tails and 1 on heads.
        let heads = i64::from(self.heads);
        let bias = i64::from(level > 0) * (3 * heads - 1) - heads;
        (0..bits).map(term).sum::<i64>() + bias
    }

    fn bit(self, bit: u32) -> i64 {
        (self.number >> bit & 1) as i64
    }
}

fn weights(level: u32, bit: u32) -> (i64, i64) {
    (3 * i64::from(bit >= level), i64::from(bit + 1 == level))
}

/// A level lies in `-2..=3 bits`, and only zero may look like zero.
pub fn check(key: &impl Packed, count: usize, bits: u32) -> Result<(), Error> {
    match (0..count.min(key.slots())).filter_map(|slot| key.modulus(slot)).min() {
        Some(modulus) if modulus <= 3 * bits => {
            Err(Error::NarrowSlot { modulus, needed: (3 * bits + 1).into() })
        }
        _ => Ok(()),
    }
}

pub fn holder<'k, S: PackedSecret>(
    key: &'k S,
    numbers: &[u128],
    bits: u32,
    rng: &mut dyn CryptoRng,
) -> Turn<'k, Secrets<bool>> {
    match square::modulus(key.public(), numbers.len(), bits) {
        Some(modulus) => square::holder(key, numbers, bits, modulus, rng),
        None => levels::holder(key, numbers, bits, rng),
    }
}

pub fn evaluator<'k, P: Blinding>(
    key: &'k P,
    numbers: &[u128],
    bits: u32,
    rng: &mut dyn CryptoRng,
) -> Turn<'k, Secrets<bool>> {
    let tests = secrets(numbers.iter().map(|&number| Test { number, heads: rng.random() }));
    let coins = secrets(tests.iter().map(|test| test.heads));
    let turn = match square::modulus(key, numbers.len(), bits) {
        Some(modulus) => square::evaluator(key, &tests, bits, modulus, rng),
        None => levels::evaluator(key, tests, bits),
    };
    turn.map(|()| coins)
}

/// The levels in a uniform order. Each gets a random rank among those before it, because the usual
/// swaps would be at secret addresses.
pub fn shuffled_levels(bits: u32, rng: &mut dyn CryptoRng) -> Secrets<u32> {
    let mut ranks = Secrets::new(Vec::with_capacity(bits as usize + 1));
    for most in 0..=bits {
        let rank = rng.random_range(0..=most);
        ranks.iter_mut().for_each(|earlier| *earlier += u32::from(*earlier >= rank));
        ranks.push(rank);
    }
    ranks
}
