//! What loading did to a forest. It is for the owner: clients see only the rounded caps.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::forest::{Forest, Tree};
use crate::key::MISSING;

/// What loading did to a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The forest as trained.
    pub original: Size,
    /// The forest as served, after the lossy options and lossless path clustering.
    pub served: Size,
    /// What quantising changed, if it was asked for.
    pub quantizing: Option<Change>,
    /// What node clustering then changed, if it was asked for.
    pub clustering: Option<Change>,
    /// Whether the owner's decision threshold stands in place of the library's rule.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_decision_threshold: bool,
}

/// The size of a forest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Size {
    /// The number of trees.
    pub trees: usize,
    /// The number of leaves in all trees.
    pub leaves: usize,
    /// The number of distinct pairs of a feature and a threshold, without tests for missing cells.
    pub thresholds: usize,
}

/// The effect of one lossy option.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// Distinct thresholds before.
    pub thresholds_before: usize,
    /// Distinct thresholds after.
    pub thresholds_after: usize,
    /// The number of validation rows.
    pub rows: usize,
    /// How many of them get another label or, for regression, another value.
    pub predictions_changed: usize,
    /// The metric on those rows, if they have labels.
    pub metric: Option<Metric>,
}

/// How far node clustering has come. It sweeps the numeric features until nothing more merges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterProgress {
    /// The sweep under way, from 1.
    pub sweep: usize,
    /// The feature that it turns to, from 1.
    pub feature: usize,
    /// The number of numeric features.
    pub features: usize,
    /// The distinct thresholds that they still have.
    pub thresholds: usize,
}

/// A model's quality on the validation rows, before and after a change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields explain themselves")]
pub enum Metric {
    /// The share of rows that get their true label.
    Accuracy { before: f64, after: f64 },
    /// The mean squared error of the predicted values.
    SquaredError { before: f64, after: f64 },
}

impl Size {
    #[doc(hidden)]
    pub fn of(forest: &Forest) -> Self {
        let cuts = forest.trees.iter().flat_map(Tree::cuts);
        Self {
            trees: forest.trees.len(),
            leaves: forest.trees.iter().map(Tree::leaves).sum(),
            thresholds: cuts.filter(|&(_, key)| key > MISSING + 1).collect::<HashSet<_>>().len(),
        }
    }
}

/// One line, such as `123 thresholds became 21; 2 of 114 validation predictions changed`.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} thresholds became {}; {} of {} validation predictions changed",
            self.thresholds_before, self.thresholds_after, self.predictions_changed, self.rows
        )?;
        match self.metric {
            Some(Metric::Accuracy { before, after }) => {
                write!(f, "; accuracy went from {before:.4} to {after:.4}")
            }
            Some(Metric::SquaredError { before, after }) => {
                write!(f, "; mean squared error went from {before:.4e} to {after:.4e}")
            }
            None => Ok(()),
        }
    }
}
