//! A forest as it was trained, with what explaining it needs.
//!
//! A node's *cover* is the weight of the training rows that reached it. Simplifying loses the
//! nodes, and folding a pipeline loses which input a split tested. So this is a second copy of the
//! trees, made only for an explanation, and whatever changes it leaves each node in its place.

use crate::fold::{self, Input};
use crate::forest::{Forest, Node, Tree};
use crate::limits::Invalid;
use crate::output::Output;
use crate::schema::Schema;

/// A valid forest with its covers. Secret.
#[derive(Clone)]
pub struct Covered {
    pub(crate) forest: Forest,
    /// For each tree, an entry for each node. A leaf's means nothing.
    forks: Vec<Vec<Fork>>,
}

/// What training knew of a split.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fork {
    /// The feature that it tested before any folding.
    pub input: usize,
    /// The shares of its cover that went left and right.
    pub shares: [f64; 2],
}

impl Covered {
    /// Takes a cover for each node of each tree. `None` unless they are weights, of which each root
    /// has some. A tree without a split needs none.
    pub fn new(forest: Forest, covers: &[Vec<f64>]) -> Option<Self> {
        let forks = forest.trees.iter().enumerate().map(|(at, tree)| forks(tree, covers.get(at)?));
        Some(Self { forks: forks.collect::<Option<_>>()?, forest })
    }

    /// The trees, which may be shaped otherwise than those that score.
    pub fn forest(&self) -> &Forest {
        &self.forest
    }

    /// As [`fold::fold`]. Each input is still explained by itself, and credits its raw column.
    pub fn fold(self, inputs: &[Input], schema: Schema) -> Result<Self, Invalid> {
        Ok(Self { forest: fold::fold(self.forest, inputs, schema)?, forks: self.forks })
    }

    /// As [`fold::rescale`].
    pub fn rescale(&mut self, factors_and_offsets: &[(f64, f64)]) -> Result<(), Invalid> {
        fold::rescale(&mut self.forest, factors_and_offsets)
    }

    /// As [`fold::join`].
    pub fn join(all: Vec<Self>, output: Output) -> Result<Self, Invalid> {
        let (forests, forks): (_, Vec<_>) = all.into_iter().map(|c| (c.forest, c.forks)).unzip();
        Ok(Self { forest: fold::join(forests, output)?, forks: forks.concat() })
    }

    /// Each tree's nodes, and their forks.
    pub(crate) fn trees(&self) -> impl Iterator<Item = (&[Node], &[Fork])> {
        self.forest.trees.iter().zip(&self.forks).map(|(tree, forks)| (&tree.nodes[..], &forks[..]))
    }
}

fn forks(tree: &Tree, covers: &[f64]) -> Option<Vec<Fork>> {
    let cover =
        |node: usize| covers.get(node).copied().filter(|c| (0.0..f64::INFINITY).contains(c));
    let fork = |(at, node): (usize, &Node)| {
        let Node::Split(split) = node else { return Some(Fork::default()) };
        let (whole, parts) = (cover(at)?, [cover(split.left)?, cover(split.right)?]);
        let shares = match (whole > 0.0, at) {
            (true, _) => parts.map(|part| part / whole),
            (false, 0) => return None,
            // A symmetric tree has splits that no training row reached.
            (false, _) => [0.5; 2],
        };
        Some(Fork { input: split.feature, shares })
    };
    tree.nodes.iter().enumerate().map(fork).collect()
}
