//! The plan: a forest fitted into public caps.
//!
//! The [`Manifest`] is the public half. The secret half says which threshold sits in which place
//! and which leaf in which block, and makes the server's maps.

mod blinding;
mod caps;
pub mod cost;
mod fitting;
mod manifest;
mod matching;
pub mod noise;
mod packing;
mod parameters;
mod search;
mod splits;

use std::sync::Arc;

pub use self::blinding::{Flips, LeafOrder, Part};
pub use self::caps::{Caps, Comparison, MinimumCaps};
pub use self::manifest::{Manifest, ManifestError};
pub use self::parameters::Parameters;
use self::search::Search;
use self::splits::Splits;
use crate::forest::Forest;
use crate::linear::LinearMap;
use crate::output::Reveal;
use crate::round::Layout;
use crate::round::compare::Placed;
use crate::round::label::WIDEST_SCORE;
use crate::round::paths::Block;

/// The score ranges, as powers of two, that the leaf round's limbs can hold.
const RANGE_BITS: std::ops::RangeInclusive<i32> = -64..=72;

/// A forest, ready to be served.
#[derive(Clone)]
pub struct Plan {
    manifest: Manifest,
    shards: Arc<[Shard]>,
    base: Vec<f64>,
}

/// The thresholds and leaves that go through the first two rounds together.
struct Shard {
    places: Vec<Option<Placed>>,
    blocks: Vec<Block>,
}

/// Why a forest cannot be served.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The forest is larger than the caps that it was asked to keep.
    #[error(
        "the model does not fit the given caps: its {cap} would have to be higher; compile it with higher caps"
    )]
    CapTooLow {
        /// Which cap.
        cap: &'static str,
    },
    /// The caps that it was asked to keep are for the other comparison.
    #[error(
        "the given caps are for the other comparison; use the comparison that they were made with"
    )]
    OtherComparison,
    /// Its scores cannot be held in fixed point.
    #[error("scores could exceed 2^{}; scale the training target down, or lower the score range", RANGE_BITS.end())]
    ScoreRange,
    /// Its scores are too wide to be compared exactly.
    #[error(
        "margins could reach 2^{range_bits}, too large to compare for a label alone; train with \
         more regularisation, lower the score range, or reveal the scores"
    )]
    LabelRange {
        /// The bound on its margins, as a power of two.
        range_bits: i32,
    },
    /// No layout holds it.
    #[error(
        "no layout holds this model: a raised cap is too high, or one path tests thousands of \
         thresholds; lower the caps, or train shallower trees with fewer categories"
    )]
    NoLayout,
    /// Clients would refuse it.
    #[error(transparent)]
    Manifest(#[from] ManifestError),
}

impl Plan {
    /// Plans a valid forest. The same arguments always give the same plan.
    pub fn new(
        forest: &Forest,
        comparison: Comparison,
        minimum: &MinimumCaps,
    ) -> Result<Self, PlanError> {
        let splits = Splits::new(forest, comparison);
        // A duel's line lies a tie away from zero, and must be within the range too.
        let least_range = f64::from(forest.schema.output.reveal() == Reveal::Label);
        let range_bits = range_bits(forest, minimum.score_range.max(least_range))?;
        let raised = [minimum.thresholds, minimum.trees, minimum.leaves, minimum.block_size];
        let caps = match &minimum.exactly {
            Some(caps) if caps.comparison != comparison => return Err(PlanError::OtherComparison),
            Some(caps) if caps.range_bits < range_bits => {
                return Err(PlanError::CapTooLow { cap: "score range" });
            }
            Some(caps) => caps.clone(),
            None if raised.iter().any(|&cap| cap > manifest::LARGEST_CAP / 4) => {
                return Err(PlanError::NoLayout);
            }
            None => {
                Search { schema: &forest.schema, splits: &splits, comparison, minimum, range_bits }
                    .best()
                    .ok_or(PlanError::NoLayout)?
            }
        };
        let manifest = Manifest::new(forest.schema.clone(), caps, None)?;
        let Layout { label, leaves, .. } = manifest.layout();
        if label.is_some() && leaves.score_bits > WIDEST_SCORE {
            return Err(PlanError::LabelRange { range_bits: manifest.caps().range_bits });
        }
        let shards = fitting::fit(&splits, manifest.caps(), manifest.layout())?;
        Ok(Self { manifest, shards: shards.into(), base: splits.base })
    }

    /// The public half.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// A shard's fixed map from the query to its places.
    pub fn select(&self, shard: usize) -> LinearMap {
        self.manifest.layout().compare.select_map(&self.shards[shard].places)
    }

    /// A shard's fixed map from its bits to its blocks.
    pub fn route(&self, shard: usize) -> LinearMap {
        self.manifest.layout().paths.route_map(&self.shards[shard].blocks)
    }
}

/// The least power of two that bounds every margin, and `least`.
fn range_bits(forest: &Forest, least: f64) -> Result<i32, PlanError> {
    let bound = forest.score_bound().max(least);
    let holds = |bits: &i32| bound <= 2f64.powi(*bits);
    RANGE_BITS.into_iter().find(holds).ok_or(PlanError::ScoreRange)
}
