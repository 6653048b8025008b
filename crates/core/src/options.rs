//! What the owner chooses when loading a model.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::mpsc::Sender;

use crate::layout::Comparison;
use crate::output::{Explain, Reveal};
use crate::plan::MinimumCaps;
use crate::report::ClusterProgress;
use crate::{grid, limits};

/// The decision thresholds that an owner can set.
pub(crate) const DECISION_THRESHOLDS: RangeInclusive<f64> = 0.000_001..=0.999_999;

/// The owner's choices. The default is exact, and needs nothing but the model file.
///
/// ```
/// # use silentwood_core::options::{Options, Validation};
/// let mut options = Options::default();
/// options.quantize = Some(16);
/// options.validation = Some(Validation::new(vec![vec![0.5, 12.0], vec![0.9, 31.0]], vec![]));
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How cells are compared with thresholds; [`Comparison::Blind`] if not set.
    pub comparison: Option<Comparison>,
    /// Shortens keys to 8, 16 or 32 bits over each feature's range in `validation`. Lossy.
    pub quantize: Option<u32>,
    /// Merges thresholds that lie within this share of their feature's range, from 0 to 1, while
    /// the metric on `validation` holds. Lossy.
    pub cluster: Option<f64>,
    /// What clustering may cost on `validation`: accuracy lost (0.01 is one point), or for
    /// regression the share by which the squared error grows. Nothing if not set.
    pub cluster_tolerance: Option<f64>,
    /// Hears how far clustering has come, for a thread that shows it.
    pub cluster_progress: Option<Sender<ClusterProgress>>,
    /// Rows for `quantize` and `cluster`. They are not kept.
    pub validation: Option<Validation>,
    /// A value that stands for a missing cell, such as -999. XGBoost does not save it.
    pub missing_value: Option<f64>,
    /// Uses every tree of a model that stopped early, not just those up to the best iteration.
    pub all_trees: bool,
    /// Takes categories as codes, and keeps their names out of the manifest.
    pub category_codes: bool,
    /// Raises the public caps, so that a retrained model can show clients the same manifest.
    pub minimum_caps: MinimumCaps,
    /// What clients learn of each row; [`Reveal::Scores`] if not set.
    pub reveal: Option<Reveal>,
    /// A binary model answers with its second class where that is more probable than this. Its
    /// library's own rule if not set. With [`Reveal::Label`], clients do not learn it.
    pub decision_threshold: Option<f64>,
    /// Rejects malformed queries: a reply opens only if the message before it was well formed.
    /// It needs [`Comparison::Blind`].
    pub guard: bool,
    /// Also makes a model of the features' contributions, from which clients learn much more of the
    /// forest than scores tell.
    pub explain: Option<Explain>,
}

/// Rows that training did not see, with their true labels.
#[derive(Clone)]
pub struct Validation {
    pub(crate) rows: Vec<Vec<f64>>,
    pub(crate) labels: Vec<String>,
}

impl Validation {
    /// Each row has one cell per feature, with NaN for a missing one and codes for categories.
    ///
    /// A label is a class's name or, for regression, a number. They go row by row: one for each,
    /// or one per target if the model has several. Quantising alone also works with none.
    pub fn new(rows: Vec<Vec<f64>>, labels: Vec<String>) -> Self {
        Self { rows, labels }
    }
}

impl fmt::Debug for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Validation").field("rows", &self.rows.len()).finish_non_exhaustive()
    }
}

/// The options contradict each other, the model or the validation rows.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants and their fields")]
pub enum OptionsError {
    #[error("{option} is {value}; it must be {allowed}")]
    OutOfRange { option: &'static str, value: f64, allowed: &'static str },
    #[error("{option} needs validation rows; give some that training did not see")]
    NoValidation { option: &'static str },
    #[error("a clustering tolerance is set but clustering is off; give an intensity such as 0.2")]
    ToleranceWithoutClustering,
    #[error("validation row {row} has {found} cells; give one for each of the {features} features")]
    RowLength { row: usize, found: usize, features: usize },
    #[error("the validation rows have {found} labels but need {expected}; give each its label")]
    LabelCount { found: usize, expected: usize },
    #[error("the label of validation row {row} is none of the model's classes; use {classes}")]
    UnknownClass { row: usize, classes: String },
    #[error("the label of validation row {row} is not a number; give the true value of the target")]
    LabelNotNumber { row: usize },
    #[error(
        "feature {feature:?} has category codes above {highest_code}, the highest that {bits} bits \
         keep exact; quantise to more bits, or not at all"
    )]
    TooManyCategories { feature: String, bits: u32, highest_code: u64 },
    #[error(
        "feature {feature:?} holds hashes of its categories, which need 32 bits; \
         do not quantise this model, or train it on numbers alone"
    )]
    HashedCategories { feature: String },
    #[error(
        "the model predicts numbers, not classes, so it has no label to reveal; reveal its scores, \
         or train a classifier"
    )]
    NoLabel,
    #[error(
        "the model has {classes} classes, and the label alone can be revealed for at most {}; \
         reveal its scores, or merge classes",
        limits::LABEL_CLASSES
    )]
    TooManyClasses { classes: usize },
    #[error("a decision threshold is for 2 classes, and the model has {classes}; leave it out")]
    NotBinary { classes: usize },
    #[error(
        "a decision threshold is a probability, and this model gives none for its two classes; \
         leave it out, or train with a logistic objective"
    )]
    NoProbability,
    #[error(
        "this model has a margin for each class, so clients that see the scores pick the larger; \
         reveal only the label, or leave the decision threshold out"
    )]
    ThresholdOfTwoMargins,
    #[error(
        "this calibrated model's class does not follow from one rising margin, so it can neither be \
         revealed alone nor take a decision threshold; calibrate two classes with ensemble=False"
    )]
    CalibratedLabel,
    #[error("the guard does not work with the range cover; compare blindly, which is the default")]
    GuardedRangeCover,
    #[error(
        "contributions add up to the scores that --reveal label hides; leave out --explain, or \
         reveal the scores"
    )]
    ExplainedLabel,
    #[error(
        "clustering moves the splits away from the training rows that contributions are weighed \
         by; leave out --cluster or --explain"
    )]
    ExplainedClusters,
    #[error(
        "the model does not say how much training weight reached each node (its covers), and \
         contributions need that. ONNX never does; use the file that XGBoost, LightGBM or CatBoost \
         saves after training, or convert the estimator in Python"
    )]
    NoCovers,
    #[error(
        "an explanation would have {count} numbers, one for each margin and feature, and the limit \
         is {}; train without the least useful columns, or merge rare classes",
        limits::CONTRIBUTIONS
    )]
    #[non_exhaustive]
    TooManyContributions { count: usize },
    #[error("{}", too_large(*method))]
    #[non_exhaustive]
    ExplanationTooLarge { method: Explain },
}

fn too_large(method: Explain) -> &'static str {
    match method {
        Explain::Shap => {
            "this model is too large for exact SHAP values, whose cost grows up to fourfold with \
             each level of its trees; use --explain path, or train with a lower max_depth"
        }
        Explain::Path => {
            "this model is too large for contributions along its paths; train fewer trees \
             (n_estimators) or smaller ones (max_depth, min_samples_leaf)"
        }
    }
}

impl Options {
    /// Checks everything that does not depend on the model.
    pub(crate) fn check(&self) -> Result<(), OptionsError> {
        let require = |option, value: Option<f64>, allowed, is_allowed: fn(f64) -> bool| {
            let refused = value.filter(|&value| !is_allowed(value));
            refused.map_or(Ok(()), |value| Err(OptionsError::OutOfRange { option, value, allowed }))
        };
        require("the quantised width", self.quantize.map(f64::from), "8, 16 or 32", |bits| {
            grid::WIDTHS.contains(&(bits as u32))
        })?;
        require("the clustering intensity", self.cluster, "from 0 to 1", |intensity| {
            (0.0..=1.0).contains(&intensity)
        })?;
        require("the clustering tolerance", self.cluster_tolerance, "0 or more", |tolerance| {
            (0.0..f64::INFINITY).contains(&tolerance)
        })?;
        require("the missing value", self.missing_value, "finite", |value| !value.is_infinite())?;
        require(
            "the decision threshold",
            self.decision_threshold,
            "from 0.000001 to 0.999999",
            |share| DECISION_THRESHOLDS.contains(&share),
        )?;
        if self.cluster_tolerance.is_some() && self.cluster.is_none() {
            return Err(OptionsError::ToleranceWithoutClustering);
        }
        if self.guard && self.comparison == Some(Comparison::RangeCover) {
            return Err(OptionsError::GuardedRangeCover);
        }
        match (self.explain, self.reveal, self.cluster) {
            (Some(_), Some(Reveal::Label), _) => Err(OptionsError::ExplainedLabel),
            (Some(_), _, Some(_)) => Err(OptionsError::ExplainedClusters),
            _ => Ok(()),
        }
    }

    /// The name of an option that is set, if any is.
    pub(crate) fn any_set(&self) -> Option<&'static str> {
        // No `..`, so that a new option cannot be forgotten here.
        let Self {
            comparison,
            quantize,
            cluster,
            cluster_tolerance,
            cluster_progress: _,
            validation,
            missing_value,
            all_trees,
            category_codes,
            minimum_caps,
            reveal,
            decision_threshold,
            guard,
            explain,
        } = self;
        let options = [
            (comparison.is_some(), "comparison"),
            (quantize.is_some(), "quantize"),
            (cluster.is_some() || cluster_tolerance.is_some(), "cluster"),
            (validation.is_some(), "validation"),
            (missing_value.is_some(), "missing value"),
            (*all_trees, "all trees"),
            (*category_codes, "category codes"),
            (*minimum_caps != MinimumCaps::default(), "caps"),
            (reveal.is_some(), "reveal"),
            (decision_threshold.is_some(), "decision threshold"),
            (*guard, "guard"),
            (explain.is_some(), "explain"),
        ];
        options.into_iter().find_map(|(is_set, name)| is_set.then_some(name))
    }
}
