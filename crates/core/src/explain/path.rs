//! Contributions along the path: each split credits its feature with the change in the mean.
//!
//! They follow from the leaf that a row reaches, so each tree keeps its splits.

use super::sink::{Amounts, Sink, Sums};
use crate::covered::{Covered, Fork};
use crate::forest::Node;
use crate::limits::Invalid;

pub(super) fn add_trees(covered: &Covered, sink: &mut Sink) -> Result<(), Invalid> {
    for (nodes, forks) in covered.trees() {
        let means = means(nodes, forks, &mut sink.sums);
        let mut derived = nodes.to_vec();
        // Depth first, so that the limits stop it before much is held.
        let mut pending = vec![(0, Amounts::new())];
        while let Some((at, so_far)) = pending.pop() {
            let Node::Split(split) = &nodes[at] else {
                derived[at] = sink.counted(Node::Leaf(so_far))?;
                continue;
            };
            for child in [split.left, split.right] {
                so_far.iter().for_each(|&(position, amount)| sink.sums.add(position, amount));
                sink.credit(split.feature, 1.0, &means[child]);
                sink.credit(split.feature, -1.0, &means[at]);
                pending.push((child, sink.sums.take()));
            }
        }
        sink.add_tree(derived)?;
    }
    Ok(())
}

/// For each node, the mean of the leaves below it, weighted by their covers.
pub(super) fn means(nodes: &[Node], forks: &[Fork], sums: &mut Sums) -> Vec<Amounts> {
    let mut means = vec![Amounts::new(); nodes.len()];
    for (at, node) in nodes.iter().enumerate().rev() {
        node.amounts().iter().for_each(|&(margin, amount)| sums.add(margin, amount));
        if let Node::Split(split) = node {
            for (child, share) in [split.left, split.right].into_iter().zip(forks[at].shares) {
                means[child].iter().for_each(|&(margin, mean)| sums.add(margin, share * mean));
            }
        }
        means[at] = sums.take();
    }
    means
}
