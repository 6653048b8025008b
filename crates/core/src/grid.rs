//! The public half of quantising: how a cell becomes a short key.
//!
//! Key 0 is a missing cell. A number takes one of the other keys by its place in the feature's
//! range, and a category code takes a key of its own.

use serde::{Deserialize, Serialize};

use crate::key::{Key, MISSING};

/// The widths that keys can be quantised to.
pub(crate) const WIDTHS: [u32; 3] = [8, 16, 32];

/// The key of category code 0. The libraries treat codes up to -1 and codes between -1 and 0
/// differently, so each kind has a key below it.
const FIRST_CODE: Key = 3;

/// Ranges stay within this, so that their width is finite.
const LARGEST_BOUND: f64 = 1e300;

/// Each feature's range, cut into equal steps. Clients see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub(crate) bits: u32,
    /// Whether cells are first rounded to float32, as the training library does.
    pub(crate) float32: bool,
    /// The lowest and highest value of each feature; `None` for a categorical one.
    pub(crate) ranges: Vec<Option<(f64, f64)>>,
}

impl Grid {
    /// The lowest and highest value that a numeric feature tells apart. Others clamp to these.
    pub fn range(&self, feature: usize) -> Option<(f64, f64)> {
        self.ranges.get(feature).copied().flatten()
    }

    /// The key of a cell that is already rounded to the library's precision.
    pub(crate) fn key(&self, feature: usize, value: f64) -> Key {
        let top = self.top();
        // Casts to an integer saturate, which clamps from below.
        match self.range(feature) {
            _ if value.is_nan() => MISSING,
            Some((low, high)) => {
                1 + (((value - low) / (high - low) * top as f64) as Key).min(top - 1)
            }
            None if value <= -1.0 => FIRST_CODE - 2,
            None if value < 0.0 => FIRST_CODE - 1,
            None => FIRST_CODE + (value as Key).min(top - FIRST_CODE),
        }
    }

    /// The highest key.
    pub(crate) fn top(&self) -> Key {
        (1 << self.bits) - 1
    }

    /// The highest category code that keeps a key to itself.
    pub(crate) fn highest_code(&self) -> Key {
        self.top() - FIRST_CODE - 1
    }

    /// Whether a grid from a file or a peer can be used with that many features.
    pub(crate) fn is_valid(&self, features: usize) -> bool {
        let is_range = |&(low, high): &(f64, f64)| low < high && (high - low).is_finite();
        WIDTHS.contains(&self.bits)
            && self.ranges.len() == features
            && self.ranges.iter().flatten().all(is_range)
    }
}

/// A range around `lowest..=highest` whose ends are multiples of a power of two.
///
/// The step is an eighth to a quarter of the width. That costs less than one bit of a key, and
/// keeps the extreme rows of the owner's data out of the manifest.
pub(crate) fn round_outward(lowest: f64, highest: f64) -> (f64, f64) {
    let [lowest, highest] = [lowest, highest].map(|end| end.clamp(-LARGEST_BOUND, LARGEST_BOUND));
    let size = lowest.abs().max(highest.abs());
    // The floor keeps a step large enough to change the ends when it is added to them.
    let width = match highest - lowest {
        0.0 => size.max(1.0),
        width => width.max(size * 1e-12).max(1e-300),
    };
    let power_of_two_below = f64::from_bits(width.to_bits() >> 52 << 52);
    let step = power_of_two_below / 4.0;
    ((lowest / step).floor() * step + 0.0, ((highest / step).floor() + 1.0) * step)
}
