//! The public upper bounds that stand in for a forest's true sizes.

use serde::{Deserialize, Serialize};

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

/// Caps that the owner raises, to leave room for a retrained model. Zero leaves one to the planner.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MinimumCaps {
    /// See [`Caps::thresholds`].
    pub thresholds: usize,
    /// See [`Caps::width`].
    pub width: usize,
    /// See [`Caps::trees`].
    pub trees: usize,
    /// See [`Caps::leaves`].
    pub leaves: usize,
    /// See [`Caps::block_size`].
    pub block_size: usize,
    /// See [`Caps::score_range`].
    pub score_range: f64,
    pub(crate) exactly: Option<Caps>,
}

/// Asks for exactly these caps, whatever the other fields say.
impl From<&Caps> for MinimumCaps {
    fn from(caps: &Caps) -> Self {
        Self { exactly: Some(caps.clone()), ..Self::default() }
    }
}

/// The numbers from `least` up that have at most three significant bits: four per doubling.
pub(super) fn steps(least: usize) -> impl Iterator<Item = usize> + Clone {
    std::iter::successors(Some(round_up(least.max(1))), |&step| Some(round_up(step + 1)))
}

/// The first of [`steps`].
pub(super) fn round_up(value: usize) -> usize {
    value.next_multiple_of(1 << value.max(1).ilog2().saturating_sub(2))
}

#[cfg(test)]
mod tests {
    #[test]
    fn there_are_four_steps_per_doubling() {
        assert_eq!(super::steps(61).take(6).collect::<Vec<_>>(), [64, 80, 96, 112, 128, 160]);
    }
}
