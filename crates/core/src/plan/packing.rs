//! Packs trees into blocks, cutting those that do not fit.
//!
//! A *piece* is a run of a tree's tests in preorder, with the tests above it. Every way out of
//! those that is not a leaf of the run becomes a leaf worth nothing. A piece is therefore a tree,
//! with exactly one reached leaf, and the pieces of a tree add up to it.

use std::collections::VecDeque;
use std::ops::Range;

use super::paths::Leaf;
use super::splits::{Child, Splits, Test, ancestors};
use crate::conversion::{Form, padding};
use crate::layout::Code;

/// The pieces in one block, and the distinct thresholds that they test.
#[derive(Clone, Default)]
pub(super) struct Bin {
    pieces: Vec<Piece>,
    pub thresholds: Vec<usize>,
}

#[derive(Clone)]
struct Piece {
    tree: usize,
    run: Range<usize>,
}

/// What the blocks can hold.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub blocks: usize,
    pub size: usize,
    pub trees: usize,
}

/// How many eighths of a block's levels may hold a bit. Emptier blocks need narrower routes.
pub(super) const LOADS: std::ops::RangeInclusive<usize> = 2..=8;

/// Exactly `capacity.blocks` bins, or `None` if the forest needs more.
pub(super) fn pack(splits: &Splits, capacity: Capacity, load: usize) -> Option<Vec<Bin>> {
    let whole = |(tree, tests): (usize, &Vec<Test>)| Piece { tree, run: 0..tests.len() };
    let mut waiting: VecDeque<Piece> = splits.trees.iter().enumerate().map(whole).collect();
    let mut last_bin = vec![usize::MAX; splits.thresholds.len()];

    let mut fill = |number| {
        let mut filler = Filler {
            splits,
            bin: Bin::default(),
            number,
            last_bin: &mut last_bin,
            // A tree has one more leaf than it has tests.
            tests_left: capacity.size.checked_sub(capacity.trees)?,
            most_thresholds: capacity.size * load / 8,
        };
        // Small trees use up the number of trees, and then large ones the room.
        while filler.bin.pieces.len() + 2 < capacity.trees
            && waiting.front_mut().is_some_and(|piece| filler.take(piece))
        {
            waiting.pop_front();
        }
        while filler.bin.pieces.len() < capacity.trees
            && waiting.back_mut().is_some_and(|piece| filler.take(piece))
        {
            waiting.pop_back();
        }
        Some(filler.bin)
    };
    let bins = (0..capacity.blocks).map(&mut fill).collect();
    if waiting.is_empty() { bins } else { None }
}

struct Filler<'a> {
    splits: &'a Splits<'a>,
    bin: Bin,
    number: usize,
    /// For each threshold, the last bin that took it.
    last_bin: &'a mut [usize],
    tests_left: usize,
    most_thresholds: usize,
}

impl Filler<'_> {
    /// Moves as much of a piece as fits into the bin, and returns whether that was all of it.
    fn take(&mut self, piece: &mut Piece) -> bool {
        let (tree, start) = (&self.splits.trees[piece.tree], piece.run.start);
        let first = ancestors(tree, start).map(|(test, _)| &tree[test]).chain([&tree[start]]);
        if !self.admit(first) {
            return false;
        }
        let end = (start + 1..piece.run.end).find(|&test| !self.admit([&tree[test]]));
        piece.run.start = end.unwrap_or(piece.run.end);
        self.bin.pieces.push(Piece { tree: piece.tree, run: start..piece.run.start });
        piece.run.is_empty()
    }

    /// Makes room for all of the tests, or for none.
    fn admit<'t>(&mut self, tests: impl IntoIterator<Item = &'t Test<'t>>) -> bool {
        let (known, mut count) = (self.bin.thresholds.len(), 0);
        for test in tests {
            count += 1;
            for &(threshold, _) in &test.bits {
                if std::mem::replace(&mut self.last_bin[threshold], self.number) != self.number {
                    self.bin.thresholds.push(threshold);
                }
            }
        }
        if count > self.tests_left || self.bin.thresholds.len() > self.most_thresholds {
            self.bin.thresholds.drain(known..).for_each(|new| self.last_bin[new] = usize::MAX);
            return false;
        }
        self.tests_left -= count;
        true
    }
}

impl Bin {
    /// The cost and worth of each leaf, padded to the frequencies of `code`. `level` says where in
    /// the block a threshold's bit lies.
    pub fn leaves(
        &self,
        splits: &Splits,
        code: &Code,
        level: impl Fn(usize) -> u16,
    ) -> (Vec<Form>, Vec<Option<Leaf>>) {
        let (mut costs, mut leaves) = (Vec::new(), Vec::new());
        for (number, Piece { tree, run }) in self.pieces.iter().enumerate() {
            let tree = &splits.trees[*tree];
            let above: Vec<usize> = ancestors(tree, run.start).map(|(test, _)| test).collect();
            for test in above.iter().copied().chain(run.clone()) {
                for (child, right) in tree[test].children.into_iter().zip([false, true]) {
                    let amounts = match child {
                        Child::Test(child) if run.contains(&child) || above.contains(&child) => {
                            continue;
                        }
                        Child::Leaf(amounts) if run.contains(&test) => amounts.to_vec(),
                        _ => Vec::new(),
                    };
                    let path = ancestors(tree, test).chain([(test, right)]);
                    costs.push(failures(path.map(|(test, right)| (&tree[test], right)), &level));
                    leaves.push(Some(Leaf { tree: number, amounts }));
                }
            }
        }
        // A constant zero is a tree with one leaf.
        let mut trees = self.pieces.len()..;
        for padding in padding(code, &[self.pieces.len(), costs.len() - self.pieces.len()]) {
            let tree = if padding.constant == 0 { trees.next() } else { None };
            leaves.push(tree.map(|tree| Leaf { tree, amounts: Vec::new() }));
            costs.push(padding);
        }
        (costs, leaves)
    }
}

/// The number of a path's conditions that a row fails.
fn failures<'t>(
    path: impl Iterator<Item = (&'t Test<'t>, bool)>,
    level: impl Fn(usize) -> u16,
) -> Form {
    let (mut constant, mut terms) = (0, Vec::new());
    for (test, right) in path {
        let sign = if right { -1 } else { 1 };
        constant += i32::from(right) + i32::from(sign) * test.constant;
        terms
            .extend(test.bits.iter().map(|&(threshold, weight)| (level(threshold), sign * weight)));
    }
    terms.sort_unstable();
    let merged = terms
        .chunk_by(|a, b| a.0 == b.0)
        .map(|run| (run[0].0, run.iter().map(|term| term.1).sum()));
    Form { constant, terms: merged.collect() }
}
