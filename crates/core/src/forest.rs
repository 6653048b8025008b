//! The one forest type that every importer ends in.
//!
//! Thresholds and leaf values are the owner's secret, so nothing here implements `Debug`.

use serde::{Deserialize, Serialize};

use crate::key::{Key, KeySet};
use crate::limits::{self, Invalid, at_most, require};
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
    /// No margin is further from zero.
    pub(crate) fn score_bound(&self) -> f64 {
        let mut bounds: Vec<f64> = self.base.iter().map(|base| base.abs()).collect();
        // An explanation has many margins, of which each tree touches few.
        let mut largest = vec![0f64; bounds.len()];
        for tree in &self.trees {
            for &(margin, amount) in tree.amounts() {
                largest[margin] = largest[margin].max(amount.abs());
            }
            for &(margin, _) in tree.amounts() {
                bounds[margin] += std::mem::take(&mut largest[margin]);
            }
        }
        bounds.into_iter().fold(0.0, f64::max)
    }

    /// Checks a forest from outside against the limits and the invariants of its types. After
    /// this, no walk panics and every margin is finite.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.schema.validate()?;
        let margins = self.schema.output.margins;
        require(self.base.len() == margins, "its base scores do not match its outputs")?;
        require(self.base.iter().all(|&base| is_amount(base)), "a base score is not finite")?;
        at_most(self.trees.len(), limits::TREES, "trees")?;
        let mut tally = Tally::default();
        for tree in &self.trees {
            tree.validate_shape()?;
            tree.nodes.iter().try_for_each(|node| tally.add(node, &self.schema))?;
        }
        Ok(())
    }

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

impl Node {
    /// What the node adds to the margins: nothing, if it is a split.
    pub fn amounts(&self) -> &[(usize, f64)] {
        match self {
            Self::Leaf(amounts) => amounts,
            Self::Split(_) => &[],
        }
    }
}

impl Tree {
    /// The index of the leaf that a row of keys reaches.
    pub fn reach(&self, keys: &[Key]) -> usize {
        let mut index = 0;
        while let Node::Split(split) = &self.nodes[index] {
            let right = split.goes_right.contains(keys[split.feature]);
            index = if right { split.right } else { split.left };
        }
        index
    }

    /// The amounts in the leaf that a row of keys reaches.
    pub fn leaf(&self, keys: &[Key]) -> &[(usize, f64)] {
        self.nodes[self.reach(keys)].amounts()
    }

    /// The amounts in all leaves.
    pub fn amounts(&self) -> impl Iterator<Item = &(usize, f64)> {
        self.nodes.iter().flat_map(Node::amounts)
    }

    /// The cuts of all splits, each with its feature.
    pub fn cuts(&self) -> impl Iterator<Item = (usize, Key)> {
        let splits = self.nodes.iter().filter_map(|node| match node {
            Node::Split(split) => Some(split),
            Node::Leaf(_) => None,
        });
        splits.flat_map(|split| split.goes_right.cuts().iter().map(|&cut| (split.feature, cut)))
    }

    /// The number of leaves.
    pub fn leaves(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }

    fn validate_shape(&self) -> Result<(), Invalid> {
        require(!self.nodes.is_empty(), "a tree is empty")?;
        let mut depths = vec![None; self.nodes.len()];
        depths[0] = Some(0);
        for (index, node) in self.nodes.iter().enumerate() {
            require(depths[index].is_some(), "a node has no parent before it")?;
            let depth = depths[index].unwrap_or_default();
            at_most(depth, limits::DEPTH, "levels in a tree")?;
            if let Node::Split(split) = node {
                for child in [split.left, split.right] {
                    require(depths.get(child) == Some(&None), "a split has a wrong child")?;
                    depths[child] = Some(depth + 1);
                }
            }
        }
        Ok(())
    }
}

/// Checks nodes one by one, so that an importer stops as soon as a limit is passed.
#[derive(Default)]
pub(crate) struct Tally {
    leaves: usize,
    amounts: usize,
    cuts: usize,
}

impl Tally {
    pub(crate) fn add(&mut self, node: &Node, schema: &Schema) -> Result<(), Invalid> {
        match node {
            Node::Leaf(amounts) => {
                for &(margin, amount) in amounts {
                    require(margin < schema.output.margins, "a leaf adds to an unknown output")?;
                    require(is_amount(amount), "a leaf is not finite")?;
                }
                self.leaves += 1;
                self.amounts += amounts.len();
                at_most(self.leaves, limits::LEAVES, "leaves")?;
                at_most(self.amounts, limits::LEAF_VALUES, "leaf values")
            }
            Node::Split(Split { feature, goes_right, .. }) => {
                require(*feature < schema.features.len(), "a split tests an unknown feature")?;
                let last = goes_right.cuts().last().copied().unwrap_or_default();
                let width = Key::BITS - last.leading_zeros();
                require(width <= schema.precision.bits(), "a threshold is wider than a key")?;
                self.cuts += goes_right.cuts().len();
                at_most(self.cuts, limits::CUTS, "thresholds and category bounds")
            }
        }
    }
}

/// Sums of amounts within the range of float32 cannot overflow.
fn is_amount(amount: f64) -> bool {
    amount.abs() <= f32::MAX.into()
}
