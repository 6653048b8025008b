//! Exact TreeSHAP as trees: one for each [`Group`] of leaves.
//!
//! A group's tree finds the class of the row's key in one column after another. Each of its leaves
//! then knows which conditions of the group the row passes, and holds the values for that case.

use std::cmp::Reverse;
use std::ops::Range;

use super::group::{Budget, Group, Term, groups};
use super::partition::Partition;
use super::shapley::{Passing, Shapley};
use super::sink::Sink;
use crate::covered::Covered;
use crate::forest::{Node, Split};
use crate::key::{Key, MISSING};
use crate::limits::Invalid;

pub(super) fn add_trees(covered: &Covered, sink: &mut Sink) -> Result<(), Invalid> {
    // Counting is quick, so a forest that is too large is refused before any of it is made.
    let mut budget = Budget::default();
    covered.trees().try_for_each(|(nodes, forks)| groups(nodes, forks, &mut budget).map(drop))?;

    let keys = vec![MISSING; sink.features()];
    let mut grower = Grower { sink, shapley: Shapley::default(), keys, nodes: Vec::new() };
    for (nodes, forks) in covered.trees() {
        for Group { terms, columns } in groups(nodes, forks, &mut Budget::default())? {
            let mut columns: Vec<_> = columns.into_iter().collect();
            // A split is copied into every branch above it, so those with many cuts go first.
            columns.sort_by_key(|(_, partition)| Reverse(partition.intervals()));
            grower.grow(&terms, &columns, None)?;
            grower.sink.add_tree(std::mem::take(&mut grower.nodes))?;
        }
    }
    Ok(())
}

struct Grower<'a> {
    sink: &'a mut Sink,
    shapley: Shapley,
    /// For each column that is settled, a key of the rows that reach the next node.
    keys: Vec<Key>,
    nodes: Vec<Node>,
}

impl Grower<'_> {
    /// Adds the subtree that settles the `open` columns, and returns its root. `possible` is what
    /// is left of the first one's classes, if splits have begun on it.
    fn grow(
        &mut self,
        terms: &[Term],
        open: &[(usize, Partition)],
        possible: Option<Range<usize>>,
    ) -> Result<usize, Invalid> {
        let root = self.nodes.len();
        let Some((&(feature, ref partition), later)) = open.split_first() else {
            let leaf = self.leaf(terms);
            self.nodes.push(self.sink.counted(leaf)?);
            return Ok(root);
        };
        let Range { start, end } = possible.unwrap_or(0..partition.samples().len());
        if end - start == 1 {
            self.keys[feature] = partition.samples()[start];
            return self.grow(terms, later, None);
        }
        let middle = start.midpoint(end);
        self.nodes.push(Node::Leaf(Vec::new()));
        let left = self.grow(terms, open, Some(start..middle))?;
        let right = self.grow(terms, open, Some(middle..end))?;
        let goes_right = partition.divide(start..end, middle);
        self.nodes[root] =
            self.sink.counted(Node::Split(Split { feature, goes_right, left, right }))?;
        Ok(root)
    }

    fn leaf(&mut self, terms: &[Term]) -> Node {
        let mut inputs = Vec::new();
        for Term { conditions, amounts } in terms {
            inputs.clear();
            inputs.extend(conditions.iter().map(|condition| Passing {
                share: condition.share,
                row: condition.passing.contains(self.keys[condition.column]),
            }));
            for (condition, &value) in conditions.iter().zip(self.shapley.values(&inputs)) {
                self.sink.credit(condition.column, value, amounts);
            }
        }
        Node::Leaf(self.sink.sums.take())
    }
}
