//! The types of a tensor's elements.

use std::fmt;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

/// A type that can be averaged. bincode numbers the variants, so their order is part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Element {
    F16,
    BF16,
    F32,
    F64,
    /// Of so many bytes.
    Signed(u8),
    Unsigned(u8),
    Bool,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::F16 | Self::BF16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes.into(),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// The value of an element's bits. It is exact for every integer that can be averaged.
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::BF16 => bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::Signed(bytes) => {
                let unused = 64 - 8 * bytes;
                ((bits << unused) as i64 >> unused) as f64
            }
            Self::Unsigned(_) | Self::Bool => bits as f64,
        }
    }

    /// This type's nearest value to `sum / total` steps. A float's step has `fraction_bits` binary
    /// places and its ties go to the even side. An integer's step is 1 and its ties go up.
    pub fn nearest(self, sum: i128, total: i128, fraction_bits: u32) -> f64 {
        // The significant bits, and the exponent of the smallest positive value.
        let (precision, finest) = match self {
            Self::F16 => (11, -24),
            Self::BF16 => (8, -133),
            Self::F32 => (24, -149),
            Self::F64 => (53, -1074),
            _ => return (2 * sum + total).div_euclid(2 * total) as f64,
        };
        if sum == 0 {
            return 0.0;
        }
        // A quotient of 94 to 126 bits, whose last says whether anything follows:
        //
        //     quotient = [ kept: `precision` bits or fewer | dropped ]  x  2^exponent
        let shift = sum.unsigned_abs().leading_zeros() - 2;
        let (dividend, total) = (sum.unsigned_abs() << shift, total.unsigned_abs());
        let quotient = (dividend / total) | u128::from(dividend % total != 0);
        let exponent = -((shift + fraction_bits) as i32);
        let dropped = (quotient.ilog2() as i32 + 1 - precision).max(finest - exponent).min(127);

        let (kept, rest) = (quotient >> dropped, quotient & ((1 << dropped) - 1));
        let rounds_up = rest + (kept & 1) > 1 << (dropped - 1);
        let unit = f64::from_bits(((1023 + exponent + dropped) as u64) << 52);
        ((kept + u128::from(rounds_up)) as f64 * unit).copysign(sum as f64)
    }

    /// The bits of a value that this type holds exactly. Any other, `half` would round twice on some
    /// processors.
    pub fn bits(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::BF16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            Self::Signed(_) | Self::Unsigned(_) | Self::Bool => value as i64 as u64,
        }
    }
}

/// As NumPy and PyTorch name it.
impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let bits = 8 * self.bytes();
        match self {
            Self::F16 | Self::F32 | Self::F64 => write!(formatter, "float{bits}"),
            Self::BF16 => write!(formatter, "bfloat16"),
            Self::Signed(_) => write!(formatter, "int{bits}"),
            Self::Unsigned(_) => write!(formatter, "uint{bits}"),
            Self::Bool => write!(formatter, "bool"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn between_any_two_halves_the_nearer_wins_and_a_tie_goes_to_the_even() {
        const TOTAL: i128 = (1 << 32) - 2;
        for element in [Element::F16, Element::BF16] {
            let steps = |bits| element.value(bits) * 2f64.powi(24);
            let fits = |bits| steps(bits).fract() == 0.0 && steps(bits) < 2f64.powi(50);
            let lows: Vec<u64> = (0..0x7fff).filter(|&low| fits(low) && fits(low + 1)).collect();
            assert!(lows.len() > 5000);
            for low in lows {
                let middle = (steps(low) + steps(low + 1)) as i128 * TOTAL / 2;
                let bits = |sum| element.bits(element.nearest(sum, TOTAL, 24));
                let found = [middle - 1, middle, middle + 1, -middle - 1].map(bits);
                assert_eq!(found, [low, low + low % 2, low + 1, 0x8000 + low + 1]);
            }
        }
    }

    /// One division of exact operands is rounded once too.
    #[test]
    fn the_wider_floats_agree_with_the_processor() {
        for sum in [0, 1, -2, 1000, 16_777_215, -9_999_991] {
            for total in [1, 3, 321, 16_777_213] {
                let single = f64::from(sum as f32 / total as f32);
                assert_eq!(Element::F32.nearest(sum, total, 0), single);
                assert_eq!(Element::F64.nearest(sum, total, 3), sum as f64 / total as f64 / 8.0);
            }
        }
        assert_eq!(Element::F16.nearest(1, 1 << 32, 50), 0.0);
    }
}
