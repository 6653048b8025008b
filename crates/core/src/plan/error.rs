//! What can go wrong in planning.

use crate::layout::{ManifestError, RANGE_BITS};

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
