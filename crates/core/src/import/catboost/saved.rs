//! What either kind of file holds, in CatBoost's own terms.

use super::info::Info;
use crate::import::error::{ImportError, unsupported};

pub(super) struct Saved {
    pub floats: Vec<FloatFeature>,
    pub categoricals: Vec<Feature>,
    pub statistics: Vec<Statistic>,
    pub tables: Vec<Table>,
    pub trees: Vec<Tree>,
    /// The nodes of all [`Tree::Nested`].
    pub nodes: Vec<Node>,
    /// The amounts of all leaves, `margins` for each.
    pub amounts: Vec<f64>,
    pub margins: usize,
    pub scale: f64,
    /// Any number of zeros stands for no bias.
    pub bias: Vec<f64>,
    pub info: Info,
}

pub(super) struct Feature {
    pub name: String,
    /// Its number among the features of its kind, by which tests refer to it.
    pub index: i32,
    /// Its number among all features.
    pub position: i32,
}

pub(super) struct FloatFeature {
    pub feature: Feature,
    pub missing_is_above: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Test {
    Above { float: i32, border: f32 },
    OneHot { categorical: i32, hash: i32 },
    Statistic { statistic: usize, border: f32 },
}

pub(super) enum Tree {
    /// Each tier has one test, and test `k` gives bit `k` of the leaf's number.
    Symmetric {
        tests: Vec<Test>,
        first_amount: usize,
    },
    Nested {
        root: usize,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Node {
    /// The second child is for the rows that pass.
    Split {
        test: Test,
        children: [usize; 2],
    },
    Leaf {
        first_amount: usize,
    },
}

/// A "CTR": a number that follows from the counts that a table has for a row.
pub(super) struct Statistic {
    pub table: usize,
    /// The class of the target that it is about.
    pub class: i32,
    pub prior_numerator: f32,
    pub prior_denominator: f32,
    pub shift: f32,
    pub scale: f32,
}

/// What training counted for each value of a combination.
pub(super) struct Table {
    pub combination: Combination,
    pub kind: Kind,
    /// The hash of each entry's value.
    pub hashes: Vec<u64>,
    /// `width` numbers for each entry.
    pub counts: Vec<f64>,
    pub width: usize,
    /// What [`Kind::Frequency`] divides by.
    pub denominator: i32,
}

/// Some categorical features, and the outcomes of some tests that are no statistics.
pub(super) struct Combination {
    pub categoricals: Vec<i32>,
    pub tests: Vec<Test>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// `Borders`: the share of rows above a class, from a count for each class.
    AboveClass,
    /// `Buckets`: the share of rows in a class, likewise.
    InClass,
    /// `BinarizedTargetMeanValue` and `FloatTargetMeanValue`: from a sum and a count.
    Mean,
    /// `Counter` and `FeatureFreq`: from one count.
    Frequency,
}

impl Saved {
    /// The tests of all trees.
    pub(super) fn tests(&self) -> impl Iterator<Item = Test> {
        let tiers = self.trees.iter().flat_map(|tree| match tree {
            Tree::Symmetric { tests, .. } => &tests[..],
            Tree::Nested { .. } => &[],
        });
        let splits = self.nodes.iter().filter_map(|node| match node {
            Node::Split { test, .. } => Some(test),
            Node::Leaf { .. } => None,
        });
        tiers.chain(splits).copied()
    }
}

impl Combination {
    pub(super) fn len(&self) -> usize {
        self.categoricals.len() + self.tests.len()
    }
}

/// The test of each number by which a file's trees refer to one: first the borders of the floats,
/// then the one-hot values, then the borders of the statistics.
pub(super) fn numbered_tests(
    floats: Vec<(i32, Vec<f32>)>,
    one_hots: Vec<(i32, Vec<i32>)>,
    statistics: Vec<Vec<f32>>,
) -> Vec<Test> {
    let mut tests = Vec::new();
    for (float, borders) in floats {
        tests.extend(borders.into_iter().map(|border| Test::Above { float, border }));
    }
    for (categorical, hashes) in one_hots {
        tests.extend(hashes.into_iter().map(|hash| Test::OneHot { categorical, hash }));
    }
    for (statistic, borders) in statistics.into_iter().enumerate() {
        tests.extend(borders.into_iter().map(|border| Test::Statistic { statistic, border }));
    }
    tests
}

/// The refusal of text or embedding features, given which of them a file has.
pub(super) fn refuse_other_features(text: bool, embedding: bool) -> Result<(), ImportError> {
    let kind = match (text, embedding) {
        (false, false) => return Ok(()),
        (true, false) => "text",
        (false, true) => "embedding",
        (true, true) => "text and embedding",
    };
    let what = format!("this CatBoost model has {kind} features");
    Err(unsupported(what, "encode them as numbers or categories, and train again"))
}
