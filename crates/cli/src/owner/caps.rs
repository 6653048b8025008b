//! The flags that raise the caps.

use silentwood::MinimumCaps;

use super::not_negative;

#[derive(clap::Args)]
#[command(next_help_heading = "Raising the caps that clients see")]
pub struct Raised {
    /// Room for at least this many distinct thresholds
    #[arg(long, value_name = "N")]
    min_thresholds: Option<usize>,
    /// Room for at least this many trees
    #[arg(long, value_name = "N")]
    min_trees: Option<usize>,
    /// Room for at least this many leaves
    #[arg(long, value_name = "N")]
    min_leaves: Option<usize>,
    /// Room for a tree with at least this many leaves
    #[arg(long, value_name = "N")]
    min_block_size: Option<usize>,
    /// A layout at least this wide, for more thresholds on one feature
    #[arg(long, value_name = "N")]
    min_width: Option<usize>,
    /// Room for margins at least this far from zero
    #[arg(long, value_name = "MARGIN", value_parser = not_negative)]
    min_score_range: Option<f64>,
}

impl Raised {
    pub fn caps(&self) -> MinimumCaps {
        let mut caps = MinimumCaps::default();
        caps.thresholds = self.min_thresholds.unwrap_or_default();
        caps.trees = self.min_trees.unwrap_or_default();
        caps.leaves = self.min_leaves.unwrap_or_default();
        caps.block_size = self.min_block_size.unwrap_or_default();
        caps.width = self.min_width.unwrap_or_default();
        caps.score_range = self.min_score_range.unwrap_or_default();
        caps
    }
}
