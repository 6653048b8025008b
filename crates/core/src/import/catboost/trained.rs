//! CatBoost's trees in the shape that its SHAP values go by.
//!
//! Unfolding reorders a symmetric tree's tiers, which changes no score but does change
//! contributions. Here the last tier is the root, and no split is left out.

use super::columns::Columns;
use super::saved::{self, Saved, Test, Tree};
use crate::covered::Covered;
use crate::forest::{self, Node, Split};
use crate::import::builder::{Builder, vector_leaf};
use crate::import::error::{Result, damaged, entry, unsupported};
use crate::limits::{self, at_most};

/// `weights` has one for each leaf, in the order of the amounts. `builder` has no trees yet.
pub(super) fn covered(
    saved: &Saved,
    columns: &Columns,
    weights: &[f64],
    mut builder: Builder,
) -> Result<Option<Covered>> {
    let mut covers = Vec::new();
    for tree in &saved.trees {
        let (root, count) = numbering(saved, tree)?;
        let mut own = Vec::new();
        builder.tree(root, count, |number| match node(saved, tree, number)? {
            saved::Node::Split { test, children } => {
                own.push(0.0);
                split(columns, test, children)
            }
            saved::Node::Leaf { first_amount } => {
                own.push(weights.get(first_amount / saved.margins).copied().unwrap_or(f64::NAN));
                let amounts =
                    saved.amounts.get(first_amount..).and_then(|a| a.get(..saved.margins));
                let amounts = amounts.ok_or_else(|| damaged("a tree's leaves do not match it"))?;
                Ok(vector_leaf(amounts.iter().map(|amount| amount * saved.scale)))
            }
        })?;
        covers.push(own);
    }
    let forest = builder.finish();
    forest.trees.iter().zip(&mut covers).for_each(|(tree, covers)| add_up(tree, covers));
    Ok(Covered::new(forest, &covers))
}

/// The number of a tree's root, and one above those of all its nodes.
fn numbering(saved: &Saved, tree: &Tree) -> Result<(usize, usize)> {
    match tree {
        Tree::Nested { root } => Ok((*root, saved.nodes.len())),
        Tree::Symmetric { tests, .. } => {
            let leaves = 2_usize.saturating_pow(tests.len() as u32);
            at_most(leaves, limits::LEAVES, "leaves")?;
            Ok((1, 2 * leaves))
        }
    }
}

/// In a symmetric tree, node `n` has the children `2n` and `2n + 1`.
fn node(saved: &Saved, tree: &Tree, number: usize) -> Result<saved::Node> {
    let Tree::Symmetric { tests, first_amount } = tree else {
        return entry(&saved.nodes, number, "the list of nodes");
    };
    let depth = number.ilog2() as usize;
    Ok(match tests.iter().nth_back(depth) {
        Some(&test) => saved::Node::Split { test, children: [2 * number, 2 * number + 1] },
        None => {
            let before = (number - (1 << depth)).saturating_mul(saved.margins);
            saved::Node::Leaf { first_amount: first_amount.saturating_add(before) }
        }
    })
}

fn split(columns: &Columns, test: Test, [left, right]: [usize; 2]) -> Result<Node> {
    let Test::Above { float, border } = test else {
        return Err(unsupported(
            "this CatBoost model tests categorical features, and only one that tests numbers alone \
             can be explained",
            "encode the categories in a pipeline and train again without cat_features, or leave \
             --explain out",
        ));
    };
    let (feature, goes_right) = columns.above(float, border)?;
    Ok(Node::Split(Split { feature, goes_right, left, right }))
}

/// Only leaves have weights in the file.
fn add_up(tree: &forest::Tree, covers: &mut [f64]) {
    for (at, node) in tree.nodes.iter().enumerate().rev() {
        if let Node::Split(split) = node {
            covers[at] = covers[split.left] + covers[split.right];
        }
    }
}
