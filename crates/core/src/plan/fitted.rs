//! A plan, and its fixed maps.

use std::sync::Arc;

use super::compare::select_map;
use super::error::PlanError;
use super::fitting::{self, Shard};
use super::minimum::MinimumCaps;
use super::paths::route_map;
use super::search::Search;
use super::splits::Splits;
use crate::forest::Forest;
use crate::layout::{
    Comparison, LARGEST_CAP, Layout, Manifest, Parameters, RANGE_BITS, WIDEST_SCORE, layout_of,
    parameters_of,
};
use crate::linear::LinearMap;
use crate::output::Reveal;

/// A forest, ready to be served.
#[derive(Clone)]
pub struct Plan {
    manifest: Manifest,
    pub(super) shards: Arc<[Shard]>,
    pub(super) base: Vec<f64>,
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
            None if raised.iter().any(|&cap| cap > LARGEST_CAP / 4) => {
                return Err(PlanError::NoLayout);
            }
            None => {
                Search { schema: &forest.schema, splits: &splits, comparison, minimum, range_bits }
                    .best()
                    .ok_or(PlanError::NoLayout)?
            }
        };
        let manifest = Manifest::new(forest.schema.clone(), caps, None)?;
        let Layout { label, leaves, .. } = layout_of(&manifest);
        if label.is_some() && leaves.score_bits > WIDEST_SCORE {
            return Err(PlanError::LabelRange { range_bits: manifest.caps().range_bits });
        }
        let shards = fitting::fit(&splits, manifest.caps(), layout_of(&manifest))?;
        Ok(Self { manifest, shards: shards.into(), base: splits.base })
    }

    /// The public half.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The manifest's layout.
    pub fn layout(&self) -> &Layout {
        layout_of(&self.manifest)
    }

    /// The manifest's parameters.
    pub fn parameters(&self) -> &Parameters {
        parameters_of(&self.manifest)
    }

    /// A shard's fixed map from the query to its places.
    pub fn select(&self, shard: usize) -> LinearMap {
        select_map(&self.layout().compare, &self.shards[shard].places)
    }

    /// A shard's fixed map from its bits to its blocks.
    pub fn route(&self, shard: usize) -> LinearMap {
        route_map(self.layout(), &self.shards[shard].blocks)
    }
}

/// The least power of two that bounds every margin, and `least`.
fn range_bits(forest: &Forest, least: f64) -> Result<i32, PlanError> {
    let bound = forest.score_bound().max(least);
    let holds = |bits: &i32| bound <= 2f64.powi(*bits);
    RANGE_BITS.into_iter().find(holds).ok_or(PlanError::ScoreRange)
}
