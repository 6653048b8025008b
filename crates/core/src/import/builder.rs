//! Assembles a forest from nodes as a file numbers them, within the limits.

use super::Result;
use crate::forest::{Forest, Node, Tally, Tree};
use crate::key::{self, Key, KeySet};
use crate::limits::{self, at_most, require};
use crate::output::Output;
use crate::schema::Schema;

pub(super) struct Builder {
    forest: Forest,
    tally: Tally,
    /// For each number of a node, the last tree that used it, counting from 1.
    used_by: Vec<u32>,
}

impl Builder {
    pub(super) fn new(schema: Schema, base: Vec<f64>) -> Result<Self> {
        let forest = Forest { schema, base, trees: Vec::new() };
        forest.validate()?;
        Ok(Self { forest, tally: Tally::default(), used_by: Vec::new() })
    }

    /// Adds the tree below `root`. `read` gives a node by its number in the file, with children
    /// numbered likewise, all below `count`. Nodes that the root does not reach are never read.
    pub(super) fn tree(
        &mut self,
        root: usize,
        count: usize,
        mut read: impl FnMut(usize) -> Result<Node>,
    ) -> Result<()> {
        let tree = self.forest.trees.len() + 1;
        at_most(tree, limits::TREES, "trees")?;
        self.used_by.resize(count.max(self.used_by.len()), 0);
        let mut queue = vec![(root, 0)];
        let mut nodes = Vec::new();
        while let Some(&(number, depth)) = queue.get(nodes.len()) {
            require(number < count, "a node is not in its tree")?;
            let last_user = std::mem::replace(&mut self.used_by[number], tree as u32);
            require(last_user != tree as u32, "a tree has a cycle or a shared node")?;
            at_most(depth, limits::DEPTH, "levels in a tree")?;
            let mut node = read(number)?;
            self.tally.add(&node, &self.forest.schema)?;
            if let Node::Split(split) = &mut node {
                queue.extend([(split.left, depth + 1), (split.right, depth + 1)]);
                (split.left, split.right) = (queue.len() - 2, queue.len() - 1);
                at_most(queue.len().div_ceil(2), limits::LEAVES, "leaves")?;
            }
            nodes.push(node);
        }
        nodes.shrink_to_fit();
        self.forest.trees.push(Tree { nodes });
        Ok(())
    }

    pub(super) fn finish(self) -> Forest {
        self.forest
    }
}

/// Checks a count of margins before anything of that size is made.
pub(super) fn margins(count: usize) -> Result<usize> {
    Output::identity(count).validate()?;
    Ok(count)
}

/// The schema of `count` numeric features, with `names` unless there are none.
pub(super) fn schema(count: usize, names: Vec<String>, output: Output) -> Result<Schema> {
    at_most(count, limits::FEATURES, "features")?;
    let mut schema = Schema::numeric(count, output);
    schema.named = !names.is_empty();
    require(!schema.named || names.len() == count, "its feature names do not match its features")?;
    for (feature, name) in schema.features.iter_mut().zip(names) {
        feature.name = name;
    }
    Ok(schema)
}

/// A leaf with one amount for each margin, of which zeros need no place.
pub(super) fn vector_leaf(amounts: impl IntoIterator<Item = f64>) -> Node {
    let mut amounts: Vec<_> = amounts.into_iter().enumerate().filter(|a| a.1 != 0.0).collect();
    amounts.shrink_to_fit();
    Node::Leaf(amounts)
}

/// The width at which a library compares cells.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Width {
    Single,
    Double,
}

impl Width {
    /// The cells that are at least `threshold`.
    pub(super) fn at_least(self, threshold: f64) -> Result<KeySet> {
        // Every cut costs a comparison, except the one between missing cells and all others.
        let cut = self.key(threshold)?;
        let lowest = cut == self.key(f64::NEG_INFINITY)?;
        Ok(KeySet::at_least(if lowest { key::MISSING + 1 } else { cut }))
    }

    /// The cells that are above `threshold`.
    pub(super) fn above(self, threshold: f64) -> Result<KeySet> {
        let cut = self.key(threshold)?;
        let highest = cut == self.key(f64::INFINITY)?;
        Ok(if highest { KeySet::default() } else { KeySet::at_least(cut + 1) })
    }

    /// The cells that equal one of `values`.
    pub(super) fn among(self, values: &[f64]) -> Result<KeySet> {
        let mut keys = values.iter().map(|&value| self.key(value)).collect::<Result<Vec<_>>>()?;
        keys.sort_unstable();
        keys.dedup();
        Ok(keys.iter().flat_map(|&key| [key, key + 1]).collect::<Vec<_>>().into())
    }

    fn key(self, threshold: f64) -> Result<Key> {
        require(!threshold.is_nan(), "a threshold is not a number")?;
        Ok(match self {
            Self::Single => key::from_f32(threshold as f32),
            Self::Double => key::from_f64(threshold),
        })
    }
}
