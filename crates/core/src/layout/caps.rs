//! The public upper bounds that stand in for a forest's true sizes.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

pub(crate) const DEGREES: [usize; 3] = [8192, 16384, 32768];
pub(crate) const WEIGHTS: [usize; 6] = [1, 2, 4, 8, 16, 32];
/// More rows in a ciphertext gain little, and make a query's other costs grow.
pub(crate) const MOST_LANES: usize = 16;
/// The score ranges, as powers of two, that the leaf round's limbs can hold.
pub(crate) const RANGE_BITS: RangeInclusive<i32> = -64..=72;
/// Keeps every product of caps far from overflow.
pub(crate) const LARGEST_CAP: usize = 1 << 24;

/// How keys are compared with thresholds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Comparison {
    /// The client finds a zero among blinded values: three round trips, and the least computation.
    #[default]
    Blind,
    /// The SilentWood paper's equality circuit: two round trips, and far more computation.
    RangeCover,
}

/// Everything that a client learns of a forest's size and shape.
///
/// Each number is rounded up to one of at most four steps per doubling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caps {
    pub(crate) comparison: Comparison,
    /// Slots in a ciphertext.
    pub(crate) degree: usize,
    /// Ones in a codeword.
    pub(crate) weight: usize,
    /// Parts of the forest with thresholds and leaves of their own.
    pub(crate) shards: usize,
    /// Places for thresholds in a shard.
    #[serde(rename = "thresholds_per_shard")]
    pub(crate) thresholds: usize,
    pub(crate) compare_lanes: usize,
    pub(crate) compare_sources: usize,
    pub(crate) compare_width: usize,
    /// Positions for leaves in a shard: whole ciphertexts.
    #[serde(rename = "leaves_per_shard")]
    pub(crate) leaves: usize,
    pub(crate) path_lanes: usize,
    pub(crate) path_width: usize,
    pub(crate) block_size: usize,
    #[serde(rename = "trees_per_block")]
    pub(crate) block_trees: usize,
    /// No margin is further from zero than two to this power.
    pub(crate) range_bits: i32,
}

impl Caps {
    /// How keys are compared with thresholds.
    pub fn comparison(&self) -> Comparison {
        self.comparison
    }

    /// At least the number of distinct thresholds.
    pub fn thresholds(&self) -> usize {
        self.shards * self.thresholds
    }

    /// How far a comparison or a leaf may look for its inputs, in slots.
    pub fn width(&self) -> usize {
        self.compare_width.max(self.path_width)
    }

    /// At least the number of trees.
    pub fn trees(&self) -> usize {
        self.leaves() / self.block_size * self.block_trees
    }

    /// At least the number of leaves.
    pub fn leaves(&self) -> usize {
        self.shards * self.leaves
    }

    /// The number of leaves that are shuffled together.
    pub fn block_size(&self) -> usize {
        self.block_size
    }

    /// At least the size of any margin.
    pub fn score_range(&self) -> f64 {
        2f64.powi(self.range_bits)
    }
}
