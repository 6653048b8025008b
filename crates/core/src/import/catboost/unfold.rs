//! Writes CatBoost's trees out as trees whose splits each test one column.
//!
//! A symmetric tree's levels can be decided in any order, and all at once: a split that one level
//! needs also narrows the others. So statistics of the same columns share their splits, and the
//! tree grows with the cases that its levels tell apart, not with the product of their sizes.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::condition::{Narrowed, Open};
use super::effort::Effort;
use super::saved::{self, Saved, Test, Tree};
use super::statistics::Conditions;
use crate::forest::{Node, Split, Tally};
use crate::import::builder::{require_finite, vector_leaf};
use crate::import::error::{Result, damaged};
use crate::key::{self, Key, KeySet, MISSING};
use crate::limits::{self, at_most};
use crate::schema::Schema;

/// CatBoost hashes a truth value as `0` or `1`, and a CSV file spells it out.
const TRUTHS: [(&str, [&str; 3]); 2] =
    [("0", ["False", "false", "FALSE"]), ("1", ["True", "true", "TRUE"])];

/// A test with no more cuts than this is as cheap as one of a number with missing cells.
const FEW_CUTS: usize = 3;

pub(super) struct Unfolder<'a> {
    saved: &'a Saved,
    conditions: &'a Conditions<'a>,
    schema: Schema,
    truth_columns: BTreeSet<usize>,
    effort: Effort,
    tally: Tally,
    /// For each column, the keys of the rows that reach the next node.
    region: Vec<KeySet>,
    nodes: Vec<Node>,
}

/// A symmetric tree's level that is not yet decided.
#[derive(Clone)]
struct Level {
    /// What passing it adds to the position of the leaf's amounts.
    step: usize,
    open: Rc<Open>,
}

impl<'a> Unfolder<'a> {
    pub(super) fn new(
        saved: &'a Saved,
        conditions: &'a Conditions,
        schema: Schema,
        effort: Effort,
    ) -> Result<Self> {
        Ok(Self {
            saved,
            conditions,
            truth_columns: conditions.truth_columns()?,
            effort,
            tally: Tally::default(),
            region: vec![KeySet::at_least(MISSING); schema.features.len()],
            schema,
            nodes: Vec::new(),
        })
    }

    /// The tree's nodes, the root first.
    pub(super) fn unfold(&mut self, tree: &Tree) -> Result<Vec<Node>> {
        match *tree {
            Tree::Nested { root } => self.nested(root, None, 0)?,
            Tree::Symmetric { ref tests, mut first_amount } => {
                let leaves = 2_usize.saturating_pow(tests.len() as u32);
                at_most(leaves, limits::LEAVES, "leaves")?;
                self.amounts(first_amount, leaves)?;
                let mut levels = Vec::new();
                for (bit, &test) in tests.iter().enumerate().rev() {
                    let step = self.saved.margins << bit;
                    match self.open(test)? {
                        Narrowed::Decided(passes) => first_amount += usize::from(passes) * step,
                        Narrowed::Open(open) => levels.push(Level { step, open }),
                    }
                }
                self.symmetric(&levels, first_amount, 0)?;
            }
        }
        Ok(std::mem::take(&mut self.nodes))
    }

    fn symmetric(&mut self, levels: &[Level], first_amount: usize, depth: usize) -> Result<()> {
        let Some(next) = levels.iter().min_by_key(|level| urgency(&level.open, levels)) else {
            return self.leaf(first_amount);
        };
        if self.all_leaves_equal(levels, first_amount, first_amount) {
            return self.leaf(first_amount);
        }
        self.split(&next.open, depth, |this, right| {
            let (mut open_levels, mut first_amount) = (Vec::new(), first_amount);
            for &Level { step, ref open } in levels {
                match this.after(open, &next.open, right)? {
                    Narrowed::Decided(passes) => first_amount += usize::from(passes) * step,
                    Narrowed::Open(open) => open_levels.push(Level { step, open }),
                }
            }
            this.symmetric(&open_levels, first_amount, depth + 1)
        })
    }

    /// `test` is what is left of the node's test, if splits have begun on it.
    fn nested(&mut self, mut node: usize, mut test: Option<Narrowed>, depth: usize) -> Result<()> {
        loop {
            let stored = self.saved.nodes.get(node);
            let (whole, children) = match *stored.ok_or_else(|| damaged("a tree has no root"))? {
                saved::Node::Leaf { first_amount } => return self.leaf(first_amount),
                saved::Node::Split { test, children } => (test, children),
            };
            match test.take().map_or_else(|| self.open(whole), Ok)? {
                Narrowed::Decided(passes) => node = children[usize::from(passes)],
                Narrowed::Open(open) => {
                    return self.split(&open, depth, |this, right| {
                        let rest = this.after(&open, &open, right)?;
                        this.nested(node, Some(rest), depth + 1)
                    });
                }
            }
        }
    }

    fn open(&mut self, test: Test) -> Result<Narrowed> {
        self.conditions.of(test, &mut self.effort)?.narrow(&self.region, &mut self.effort)
    }

    /// What is left of `open` on one side of the split for `taken`.
    fn after(&mut self, open: &Rc<Open>, taken: &Rc<Open>, right: bool) -> Result<Narrowed> {
        match taken.right_outcome {
            Some(outcome) if Rc::ptr_eq(open, taken) => Ok(Narrowed::Decided(outcome == right)),
            _ if !open.condition.reads(taken.column) => Ok(Narrowed::Open(open.clone())),
            _ => open.condition.narrow(&self.region, &mut self.effort),
        }
    }

    /// Adds the split for `open`, and has `child` add each side within that side's region.
    fn split(
        &mut self,
        open: &Open,
        depth: usize,
        mut child: impl FnMut(&mut Self, bool) -> Result<()>,
    ) -> Result<()> {
        at_most(depth + 1, limits::DEPTH, "levels in a tree")?;
        let (at, column) = (self.nodes.len(), open.column);
        let goes_right = self.as_served(column, &open.goes_right);
        self.add(Node::Split(Split { feature: column, goes_right, left: at + 1, right: 0 }))?;
        let whole = std::mem::take(&mut self.region[column]);
        self.effort.spend(whole.cuts().len())?;

        self.region[column] = whole.intersection(&open.goes_right.complement());
        child(self, false)?;
        let right = self.nodes.len();
        if let Node::Split(split) = &mut self.nodes[at] {
            split.right = right;
        }
        self.region[column] = whole.intersection(&open.goes_right);
        child(self, true)?;
        self.region[column] = whole;
        Ok(())
    }

    /// The set within 32 bits, and with each spelling of a truth value on the side of its number.
    fn as_served(&self, column: usize, keys: &KeySet) -> KeySet {
        let mut cuts = keys.cuts().to_vec();
        if self.truth_columns.contains(&column) {
            for (number, words) in TRUTHS {
                let side = keys.contains(key::from_name(number));
                let astray = words.map(key::from_name).into_iter();
                let astray = astray.filter(|&key| keys.contains(key) != side);
                cuts.extend(astray.flat_map(|key| [key, key + 1]));
            }
        }
        cuts.retain(|&cut| cut <= Key::from(u32::MAX));
        cuts.into()
    }

    /// Whether every leaf that the `levels` lead to from `first_amount` equals that at `model`.
    /// Leaves that no training row reached are all zero.
    fn all_leaves_equal(&self, levels: &[Level], first_amount: usize, model: usize) -> bool {
        let leaf = |first: usize| &self.saved.amounts[first..][..self.saved.margins];
        let Some((level, rest)) = levels.split_first() else {
            return leaf(first_amount) == leaf(model);
        };
        [0, level.step].iter().all(|step| self.all_leaves_equal(rest, first_amount + step, model))
    }

    fn amounts(&self, first: usize, leaves: usize) -> Result<&'a [f64]> {
        let rest = self.saved.amounts.get(first..);
        let amounts = rest.and_then(|rest| rest.get(..leaves.checked_mul(self.saved.margins)?));
        amounts.ok_or_else(|| damaged("a tree's leaves do not match it"))
    }

    fn leaf(&mut self, first_amount: usize) -> Result<()> {
        let amounts = self.amounts(first_amount, 1)?;
        self.effort.spend(amounts.len())?;
        let scaled = amounts.iter().map(|amount| amount * self.saved.scale);
        require_finite(scaled.clone(), "a leaf")?;
        self.add(vector_leaf(scaled))
    }

    fn add(&mut self, node: Node) -> Result<()> {
        self.tally.add(&node, &self.schema)?;
        self.nodes.push(node);
        Ok(())
    }
}

/// Orders the open levels of a tree, the one to split on first.
///
/// A test of one column must be decided on every path, so it never adds leaves by going first, and
/// it may spare a combination some of its cases. If it cannot, and has few cuts, it goes last: a
/// split is copied into every branch above it, cuts and all.
fn urgency(open: &Open, levels: &[Level]) -> (u8, usize, Reverse<usize>) {
    let cuts = open.goes_right.cuts().len();
    let is_narrowed =
        |level: &Level| level.open.is_combined && level.open.condition.reads(open.column);
    if open.is_combined {
        (1, open.classes, Reverse(cuts))
    } else if cuts > FEW_CUTS || open.right_outcome.is_none() || levels.iter().any(is_narrowed) {
        (0, 0, Reverse(cuts))
    } else {
        (2, 0, Reverse(0))
    }
}
