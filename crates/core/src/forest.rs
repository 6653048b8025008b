//! The one forest type that every importer ends in.
//!
//! Thresholds and leaf values are the owner's secret, so nothing here implements `Debug`.

use serde::{Deserialize, Serialize};

use crate::key::{Key, KeySet};
use crate::output::Prediction;
use crate::schema::Schema;

/// A sum of decision trees.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Forest {
    /// The public side: columns and outputs.
    pub schema: Schema,
    /// Where each margin starts.
    pub base: Vec<f64>,
    /// The trees, in no particular order.
    pub trees: Vec<Tree>,
}

/// A binary tree. The root is node 0, and every other node follows its one parent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// All nodes, each reachable from the root.
    pub nodes: Vec<Node>,
}

/// A test or an outcome.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// Sends a row to one of two nodes.
    Split(Split),
    /// Adds to the margins: pairs of a margin's index and the amount.
    Leaf(Vec<(usize, f64)>),
}

/// A test of one feature.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// The feature's index in the schema.
    pub feature: usize,
    /// The keys that go right.
    pub goes_right: KeySet,
    /// The node for all other keys.
    pub left: usize,
    /// The node for the keys in `goes_right`.
    pub right: usize,
}

impl Forest {
    /// The margins of a row of keys, by a plain walk of each tree.
    pub fn margins(&self, keys: &[Key]) -> Vec<f64> {
        let mut margins = self.base.clone();
        for &(margin, amount) in self.trees.iter().flat_map(|tree| tree.leaf(keys)) {
            margins[margin] += amount;
        }
        margins
    }

    /// The clear-text prediction for a row with one cell per feature.
    pub fn predict(&self, row: &[f64]) -> Prediction {
        self.schema.output.predict(self.margins(&self.schema.keys(row)))
    }
}

impl Tree {
    /// The amounts in the leaf that a row of keys reaches.
    pub fn leaf(&self, keys: &[Key]) -> &[(usize, f64)] {
        let mut index = 0;
        loop {
            match &self.nodes[index] {
                Node::Leaf(amounts) => return amounts,
                Node::Split(split) if split.goes_right.contains(keys[split.feature]) => {
                    index = split.right
                }
                Node::Split(split) => index = split.left,
            }
        }
    }

    /// The number of leaves.
    pub fn leaves(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }
}
