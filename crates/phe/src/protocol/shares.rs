//! Numbers of which each party holds a uniform share, and whose shares add up to them.

use rand::{CryptoRng, RngExt};

use super::turn::{Outcome, Turn};
use super::{Secrets, secrets};
use crate::wire::Kind;
use crate::{Error, Packed, PackedSecret, Value};

/// A mask in a wide slot is this much longer than what it hides, as in the paper.
const STATISTICAL_BITS: u32 = 80;

/// What shares are taken modulo.
#[derive(Clone, Copy)]
pub enum Ring {
    /// Two to this power, inside wide slots.
    Bits(u32),
    /// The slots' own modulus, which has no room for a longer mask and needs none.
    Prime(u32),
}

/// The modulus of the first `count` slots, if they have one and the same.
pub fn common_modulus(key: &impl Packed, count: usize) -> Option<u32> {
    let is_common =
        |&modulus: &u32| (0..count.min(key.slots())).all(|slot| key.modulus(slot) == Some(modulus));
    key.modulus(0).filter(is_common)
}

impl Ring {
    /// For `count` differences at a time, each of less than `2^bits` in size.
    pub fn new(key: &impl Packed, count: usize, bits: u32) -> Result<Self, Error> {
        let Some(modulus) = key.modulus(0) else { return Ok(Self::Bits(bits + 1)) };
        let needed = (2 << bits) - 1;
        if u128::from(modulus) < needed {
            return Err(Error::NarrowSlot { modulus, needed });
        }
        Error::require(
            common_modulus(key, count).is_some(),
            "the slots for whole numbers have different moduli",
            "use Paillier, BFV or DGK with one slot for them",
        )?;
        Ok(Self::Prime(modulus))
    }

    /// The size of a share.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bits(bits) => bits,
            Self::Prime(prime) => prime.ilog2() + 1,
        }
    }

    pub fn reduce(self, number: impl Into<Value>) -> i128 {
        match self {
            Self::Bits(bits) => (number.into().low() & ((1 << bits) - 1)) as i128,
            Self::Prime(prime) => number.into().residue(prime).into(),
        }
    }

    /// It hides a sum of two shares.
    pub fn mask(self, rng: &mut dyn CryptoRng) -> Value {
        match self {
            Self::Bits(bits) => Value::random(bits + 2 + STATISTICAL_BITS, rng),
            Self::Prime(prime) => rng.random_range(0..prime).into(),
        }
    }

    /// The size of what [`sign_parts`](Self::sign_parts) gives to compare.
    pub fn compared_bits(self) -> u32 {
        match self {
            Self::Bits(bits) => bits - 1,
            Self::Prime(_) => self.bits(),
        }
    }

    /// Whether `z - r` is at least zero is the exclusive or of their two flags and of `r <= z` on
    /// their two numbers.
    ///
    /// Modulo a power of two, the sign is the top bit and the comparison finds the borrow. Modulo
    /// a prime, twice a number is odd if it is negative, and the comparison finds the wrap.
    pub fn sign_parts(self, share: i128) -> (u128, bool) {
        match self {
            Self::Bits(bits) => {
                (Self::Bits(bits - 1).reduce(share) as u128, share >> (bits - 1) & 1 == 1)
            }
            Self::Prime(_) => {
                let doubled = self.reduce(2 * share);
                (doubled as u128, doubled & 1 == 1)
            }
        }
    }

    /// The evaluator's side of sharing the first `count` slots of each ciphertext.
    pub fn share<'k, P: Packed>(
        self,
        key: &P,
        ciphertexts: &[P::Ciphertext],
        count: usize,
        rng: &mut dyn CryptoRng,
    ) -> Outcome<'k, Secrets<i128>> {
        let masks = secrets((0..ciphertexts.len() * count).map(|_| self.mask(rng)));
        let mut sent = Vec::new();
        for (ciphertext, masks) in ciphertexts.iter().zip(masks.chunks(count)) {
            sent.extend(key.hide(&key.add_plain(ciphertext, masks), count, rng)?);
        }
        let shares = secrets(masks.iter().map(|&mask| self.reduce(-mask)));
        Ok(Turn::done(shares).after_sending(Kind::Masked, &sent))
    }

    /// The key holder's side of it, which goes on with `next`.
    pub fn await_shares<'k, T: 'k>(
        self,
        key: &'k impl PackedSecret,
        ciphertexts: usize,
        count: usize,
        next: impl FnOnce(Secrets<i128>, &mut dyn CryptoRng) -> Outcome<'k, T> + Send + 'k,
    ) -> Turn<'k, T> {
        let len = key.public().reply_len(count);
        Turn::wait(Kind::Masked, ciphertexts * len, move |masked, rng| {
            let mut shares = Secrets::new(Vec::with_capacity(ciphertexts * count));
            for ciphertext in masked.chunks(len) {
                let slots = Secrets::new(key.decrypt(ciphertext, count)?);
                shares.extend(slots.iter().map(|&slot| self.reduce(slot)));
            }
            next(shares, rng)
        })
    }
}
