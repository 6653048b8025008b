//! The content of a slot.

use std::fmt;
use std::ops::{Add, Neg, Sub};

use crypto_bigint::{BoxedUint, Choice, CtSelect, Limb, NonZero, RandomBits, Resize, U128, U256};
use rand::CryptoRng;
use zeroize::{DefaultIsZeroes, Zeroizing};

/// A signed 256-bit integer, with wrapping arithmetic in constant time.
///
/// It is this wide because a masked 64-bit number does not fit an `i128`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Value(pub(crate) U256);

impl Value {
    /// Zero.
    pub const ZERO: Self = Self(U256::ZERO);

    /// The same number, if it fits.
    pub fn to_i128(self) -> Option<i128> {
        let low = self.low() as i128;
        (Self::from(low) == self).then_some(low)
    }

    /// The remainder in `0..modulus`.
    ///
    /// # Panics
    /// If the modulus is zero.
    pub fn residue(self, modulus: u32) -> u32 {
        let divisor = NonZero::new(Limb::from(modulus)).expect("a modulus is not zero");
        // The complement of a negative `x` is `-1 - x`, which is not negative.
        let natural = self.0.ct_select(&!self.0, self.is_negative());
        let remainder = natural.rem_limb(divisor).0 as u32;
        remainder.ct_select(&(modulus - 1 - remainder), self.is_negative())
    }

    /// The factor of a slot, as [`Packed::sum_of_products`](crate::Packed::sum_of_products) reads
    /// its lists.
    pub(crate) fn factor(factors: &[Self], slot: usize) -> Self {
        factors.get(if factors.len() == 1 { 0 } else { slot }).copied().unwrap_or(Self::ZERO)
    }

    /// Uniform below `2^bits`.
    pub(crate) fn random(bits: u32, rng: &mut dyn CryptoRng) -> Self {
        Self(U256::random_bits(rng, bits))
    }

    /// The low half.
    pub(crate) fn low(self) -> u128 {
        self.0.resize::<{ U128::LIMBS }>().into()
    }

    /// `self + 2^bits`, which is positive and has `bits + 1` bits.
    ///
    /// # Panics
    /// Unless `-2^bits <= self < 2^bits`.
    pub(crate) fn shifted(self, bits: u32) -> Zeroizing<BoxedUint> {
        let shifted = self.0.wrapping_add(&U256::ONE.shl_vartime(bits));
        assert!(shifted.bit_width() <= bits + 1, "a factor has more than the {bits} bits stated");
        Zeroizing::new(shifted.into())
    }

    /// The remainder for a modulus of over 256 bits.
    pub(crate) fn wide_residue(self, modulus: &NonZero<BoxedUint>) -> BoxedUint {
        let magnitude = BoxedUint::from(self.magnitude()).resize(modulus.bits_precision());
        magnitude.ct_select(&magnitude.neg_mod(modulus), self.is_negative())
    }

    /// The low 256 bits of the number nearest to zero that has this remainder.
    pub(crate) fn centred(residue: &BoxedUint, modulus: &BoxedUint) -> Self {
        let (_, is_negative) = modulus.shr(1).underflowing_sub(residue);
        let centred = residue.ct_select(&residue.wrapping_sub(modulus), is_negative);
        Self(U256::from_words(std::array::from_fn(|word| centred.as_words()[word])))
    }

    fn is_negative(self) -> Choice {
        self.0.bit(U256::BITS - 1)
    }

    fn magnitude(self) -> U256 {
        self.0.wrapping_neg_if(self.is_negative())
    }
}

impl From<i128> for Value {
    fn from(number: i128) -> Self {
        Self(U128::from(number as u128).concat(&U128::from((number >> 127) as u128)))
    }
}

macro_rules! from_narrower {
    ($($type:ty),*) => {$(
        impl From<$type> for Value {
            fn from(number: $type) -> Self {
                i128::from(number).into()
            }
        }
    )*};
}
from_narrower!(bool, i32, u32, i64, u64);

impl Add for Value {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(&other.0))
    }
}

impl Sub for Value {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(&other.0))
    }
}

impl Neg for Value {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.wrapping_neg())
    }
}

impl DefaultIsZeroes for Value {}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.magnitude().to_string_radix_vartime(10);
        f.pad_integral(!self.is_negative().to_bool(), "", &digits)
    }
}
