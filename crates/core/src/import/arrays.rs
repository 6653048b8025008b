//! Trees as scikit-learn holds them in memory, with one array for each property of the nodes.
//!
//! A row goes left if its cell, at the schema's precision, is at most the float64 threshold.

use std::borrow::Borrow;

use super::builder::{Builder, Width, vector_leaf};
use super::error::{Result, damaged, entry, index};
use crate::covered::Covered;
use crate::forest::{Forest, Node, Split};
use crate::schema::{Precision, Schema};

/// One tree, whose root is node 0. Secret.
#[derive(Default)]
pub struct Arrays {
    /// The left child, or a negative number in a leaf.
    pub left: Vec<i64>,
    /// The right child.
    pub right: Vec<i64>,
    /// The feature that a split tests.
    pub feature: Vec<i64>,
    /// The highest cell that goes left.
    pub threshold: Vec<f64>,
    /// Whether a missing cell goes left.
    pub missing_left: Vec<bool>,
    /// In ascending order, the categorical splits, each with the codes that go right.
    pub codes_right: Vec<(usize, Vec<f64>)>,
    /// What each node would add to each margin as a leaf, node by node.
    pub amounts: Vec<f64>,
    /// The weight of the training rows in each node. Only explaining needs it.
    pub covers: Vec<f64>,
}

/// The forest of these trees, whose margins start at `base`.
pub fn from_arrays(
    schema: Schema,
    base: Vec<f64>,
    trees: impl IntoIterator<Item = Arrays>,
) -> Result<Forest> {
    Ok(build(schema, base, trees, false)?.finish())
}

/// The same for explaining. `None` if the trees have no covers.
pub fn covered_from_arrays(
    schema: Schema,
    base: Vec<f64>,
    trees: &[Arrays],
) -> Result<Option<Covered>> {
    let (forest, covers) = build(schema, base, trees, true)?.finish_with_covers();
    Ok(Covered::new(forest, &covers))
}

fn build(
    schema: Schema,
    base: Vec<f64>,
    trees: impl IntoIterator<Item: Borrow<Arrays>>,
    with_covers: bool,
) -> Result<Builder> {
    let width = if schema.precision == Precision::Float32 { Width::Single } else { Width::Double };
    let margins = base.len();
    let mut builder = Builder::new(schema, base)?;
    for tree in trees {
        let tree: &Arrays = tree.borrow();
        let covers = with_covers.then_some(&tree.covers[..]);
        builder.covered_tree(tree.left.len(), covers, |node| tree.node(node, width, margins))?;
    }
    Ok(builder)
}

impl Arrays {
    fn node(&self, node: usize, width: Width, margins: usize) -> Result<Node> {
        let Ok(left) = usize::try_from(self.left[node]) else {
            let amounts = self.amounts.chunks_exact(margins).nth(node);
            return Ok(vector_leaf(
                amounts.ok_or_else(|| damaged("a leaf has no values"))?.to_vec(),
            ));
        };
        let goes_right = match self.codes_right.binary_search_by_key(&node, |split| split.0) {
            Ok(position) => width.among(&self.codes_right[position].1)?,
            Err(_) => {
                width.above(rounded_down(entry(&self.threshold, node, "threshold")?, width))?
            }
        };
        Ok(Node::Split(Split {
            feature: index(entry(&self.feature, node, "feature")?)?,
            goes_right: goes_right.with_missing(!entry(&self.missing_left, node, "missing_left")?),
            left,
            right: index(entry(&self.right, node, "right")?)?,
        }))
    }
}

/// Rounding to the nearest float32 could let a cell that is above the threshold go left.
fn rounded_down(threshold: f64, width: Width) -> f64 {
    match (width, threshold as f32) {
        (Width::Single, nearest) if f64::from(nearest) > threshold => nearest.next_down().into(),
        _ => threshold,
    }
}
