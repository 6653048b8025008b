//! Assembles a forest from nodes as a file numbers them, within the limits.

use super::error::{ImportError, Result, damaged, unsupported};
use crate::forest::{Forest, Node, Tally, Tree};
use crate::key::{self, Key, KeySet};
use crate::limits::{self, at_most, counted, require};
use crate::output::Output;
use crate::schema::Schema;

pub(super) struct Builder {
    forest: Forest,
    tally: Tally,
    /// For each number of a node, the last tree that used it, counting from 1.
    used_by: Vec<u32>,
    /// Those of each tree's nodes, if they were given.
    covers: Vec<Vec<f64>>,
}

/// A node on its way from the file into a tree.
struct Queued {
    number: usize,
    depth: usize,
    /// The position in the queue of the split above.
    parent: Option<usize>,
}

impl Builder {
    pub(super) fn new(schema: Schema, base: Vec<f64>) -> Result<Self> {
        require_finite(base.iter().copied(), "a base score")?;
        let forest = Forest { schema, base, trees: Vec::new() };
        forest.validate()?;
        Ok(Self { forest, tally: Tally::default(), used_by: Vec::new(), covers: Vec::new() })
    }

    /// Adds the tree below `root`. `read` gives a node by its number in the file, with children
    /// numbered likewise, all below `count`. Nodes are read in the order that the tree gets them,
    /// and those that the root does not reach never are.
    pub(super) fn tree(
        &mut self,
        root: usize,
        count: usize,
        mut read: impl FnMut(usize) -> Result<Node>,
    ) -> Result<()> {
        let tree = self.forest.trees.len() + 1;
        at_most(tree, limits::TREES, "trees")?;
        self.used_by.resize(count.max(self.used_by.len()), 0);
        let mut queue = vec![Queued { number: root, depth: 0, parent: None }];
        let mut nodes = Vec::new();
        while let Some(&Queued { number, depth, .. }) = queue.get(nodes.len()) {
            require(number < count, "a node is not in its tree")?;
            let last_user = std::mem::replace(&mut self.used_by[number], tree as u32);
            if last_user == tree as u32 {
                return Err(reached_twice(&queue, nodes.len()));
            }
            at_most(depth, limits::DEPTH, "levels in a tree")?;
            let mut node = read(number)?;
            require_finite(node.amounts().iter().map(|amount| amount.1), "a leaf")?;
            self.tally.add(&node, &self.forest.schema)?;
            if let Node::Split(split) = &mut node {
                let child = |number| Queued { number, depth: depth + 1, parent: Some(nodes.len()) };
                queue.extend([split.left, split.right].map(child));
                (split.left, split.right) = (queue.len() - 2, queue.len() - 1);
                at_most(queue.len().div_ceil(2), limits::LEAVES, "leaves")?;
            }
            nodes.push(node);
        }
        nodes.shrink_to_fit();
        self.forest.trees.push(Tree { nodes });
        Ok(())
    }

    /// Adds the tree below node 0, and keeps any `covers`, which go by the nodes' numbers too.
    pub(super) fn covered_tree(
        &mut self,
        count: usize,
        covers: Option<&[f64]>,
        mut read: impl FnMut(usize) -> Result<Node>,
    ) -> Result<()> {
        let mut own = Vec::new();
        self.tree(0, count, |number| {
            own.extend(covers.filter(|covers| covers.len() == count).map(|covers| covers[number]));
            read(number)
        })?;
        self.covers.extend(covers.map(|_| own));
        Ok(())
    }

    pub(super) fn finish(self) -> Forest {
        self.forest
    }

    pub(super) fn finish_with_covers(self) -> (Forest, Vec<Vec<f64>>) {
        (self.forest, self.covers)
    }
}

/// Why the node at `position` was met before. Libraries can walk a shared node, but not a cycle.
fn reached_twice(queue: &[Queued], position: usize) -> ImportError {
    let mut above = std::iter::successors(queue[position].parent, |&split| queue[split].parent);
    match above.any(|split| queue[split].number == queue[position].number) {
        true => damaged("a tree has a cycle"),
        false => unsupported(
            "two branches of a tree lead to a shared node",
            "use the file that the training library itself saves",
        ),
    }
}

/// Libraries save whatever training gave them.
pub(super) fn require_finite(mut amounts: impl Iterator<Item = f64>, what: &str) -> Result<()> {
    if amounts.all(|amount| amount.abs() <= f32::MAX.into()) {
        return Ok(());
    }
    Err(unsupported(
        format!("{what} of this model is not finite in float32, so training has diverged"),
        "check the labels, and train again with a lower learning rate or more regularisation",
    ))
}

/// Checks a count of margins before anything of that size is made.
pub(super) fn margins(count: usize) -> Result<usize> {
    counted(count, limits::CLASSES, "classes or targets")?;
    Output::identity(count).validate()?;
    Ok(count)
}

/// The schema of `count` numeric features, with `names` unless there are none.
pub(super) fn schema(count: usize, names: Vec<String>, output: Output) -> Result<Schema> {
    counted(count, limits::FEATURES, "features")?;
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
        if threshold.is_nan() {
            let what = "a threshold of this model is not a number";
            return Err(unsupported(what, "train it again without infinite cells"));
        }
        Ok(match self {
            Self::Single => key::from_f32(threshold as f32),
            Self::Double => key::from_f64(threshold),
        })
    }
}
