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

    /// The bits of the float nearest to a value, or of an integer's value.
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
