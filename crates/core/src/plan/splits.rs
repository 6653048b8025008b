//! A forest as affine tests of shared threshold bits.

use std::collections::HashMap;

use crate::forest::{Forest, Node, Split, Tree};
use crate::key::{Key, MISSING};
use crate::layout::Comparison;

/// The forest as the planner sees it. Secret.
pub(super) struct Splits<'a> {
    /// The distinct thresholds, which tests refer to by index.
    pub thresholds: Vec<Threshold>,
    /// The tests of each tree in preorder, the trees with the fewest first. None is empty.
    pub trees: Vec<Vec<Test<'a>>>,
    /// Where each margin starts, trees without a split included.
    pub base: Vec<f64>,
}

/// The bit `key >= self.key` of one feature.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Threshold {
    pub feature: usize,
    /// At least 1.
    pub key: Key,
    /// The bit of a missing cell. Only the blind comparison can set it.
    pub missing_passes: bool,
}

/// A split: `constant` plus the signed bits is 1 if a row goes right, and 0 if it goes left.
pub(super) struct Test<'a> {
    pub constant: i32,
    pub bits: Vec<(usize, i16)>,
    /// The test above, and whether this one is on its right.
    pub parent: Option<(usize, bool)>,
    /// Left, then right.
    pub children: [Child<'a>; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Child<'a> {
    Test(usize),
    Leaf(&'a [(usize, f64)]),
}

impl<'a> Splits<'a> {
    pub fn new(forest: &'a Forest, comparison: Comparison) -> Self {
        let mut splits =
            Self { thresholds: Vec::new(), trees: Vec::new(), base: forest.base.clone() };
        let mut indices = HashMap::new();
        for tree in &forest.trees {
            splits.add(tree, comparison, &mut indices);
        }
        splits.trees.sort_by_key(Vec::len);
        splits
    }

    fn add(
        &mut self,
        tree: &'a Tree,
        comparison: Comparison,
        indices: &mut HashMap<Threshold, usize>,
    ) {
        let mut tests: Vec<Test> = Vec::new();
        let mut pending = vec![(0, None)];
        while let Some((node, parent)) = pending.pop() {
            let child = match &tree.nodes[node] {
                Node::Leaf(amounts) => Child::Leaf(amounts),
                Node::Split(split) => {
                    let (constant, thresholds) = decompose(split, comparison);
                    let index = |(threshold, sign)| {
                        let index = *indices.entry(threshold).or_insert_with(|| {
                            self.thresholds.push(threshold);
                            self.thresholds.len() - 1
                        });
                        (index, sign)
                    };
                    let (this, bits) = (tests.len(), thresholds.map(index).collect());
                    tests.push(Test { constant, bits, parent, children: [Child::Leaf(&[]); 2] });
                    pending.extend([
                        (split.right, Some((this, true))),
                        (split.left, Some((this, false))),
                    ]);
                    Child::Test(this)
                }
            };
            match (parent, child) {
                (Some((parent, right)), _) => tests[parent].children[usize::from(right)] = child,
                (None, Child::Leaf(amounts)) => {
                    amounts.iter().for_each(|&(margin, amount)| self.base[margin] += amount);
                }
                (None, Child::Test(_)) => {}
            }
        }
        if !tests.is_empty() {
            self.trees.push(tests);
        }
    }
}

/// The tests above `test`, nearest first, each with whether the way down goes right.
pub(super) fn ancestors(tree: &[Test], test: usize) -> impl Iterator<Item = (usize, bool)> + Clone {
    std::iter::successors(tree[test].parent, |&(parent, _)| tree[parent].parent)
}

/// Membership of a key set as a constant and signed thresholds: each cut enters or leaves it.
fn decompose(
    split: &Split,
    comparison: Comparison,
) -> (i32, impl Iterator<Item = (Threshold, i16)>) {
    let set = &split.goes_right;
    // The blind comparison lets missing cells pass the first cut, which saves them one of their own.
    let folds_missing = comparison == Comparison::Blind
        && set.contains(MISSING) != set.contains(MISSING + 1)
        && set.cuts().last().is_some_and(|&cut| cut > MISSING + 1);
    let lowest = if folds_missing { MISSING + 1 } else { MISSING };
    let cuts = set.cuts().iter().filter(move |&&cut| cut > lowest);
    let thresholds = cuts.enumerate().map(move |(number, &key)| {
        let missing_passes = folds_missing && number == 0;
        let sign = if set.contains(key) { 1 } else { -1 };
        (Threshold { feature: split.feature, key, missing_passes }, sign)
    });
    (set.contains(lowest).into(), thresholds)
}
