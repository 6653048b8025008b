//! Assembles a forest from nodes as a file numbers them, within the limits.

use super::{Result, damaged};
use crate::forest::{Forest, Node, Tally, Tree};
use crate::limits::{self, at_most, require};
use crate::output::Output;
use crate::schema::Schema;

pub(super) struct Builder {
    forest: Forest,
    tally: Tally,
}

impl Builder {
    pub(super) fn new(schema: Schema, base: Vec<f64>) -> Result<Self> {
        let forest = Forest { schema, base, trees: Vec::new() };
        forest.validate()?;
        Ok(Self { forest, tally: Tally::default() })
    }

    /// Adds the tree below `root`. `read` gives a node by its number in the file, with children
    /// numbered likewise, all below `count`. Nodes that the root does not reach are never read.
    pub(super) fn tree(
        &mut self,
        root: usize,
        count: usize,
        mut read: impl FnMut(usize) -> Result<Node>,
    ) -> Result<()> {
        at_most(self.forest.trees.len() + 1, limits::TREES, "trees")?;
        let mut seen = vec![false; count];
        let mut queue = vec![(root, 0)];
        let mut nodes = Vec::new();
        while let Some(&(number, depth)) = queue.get(nodes.len()) {
            let seen = seen.get_mut(number).ok_or_else(|| damaged("a node is not in its tree"))?;
            require(!std::mem::replace(seen, true), "a tree has a cycle or a shared node")?;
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
