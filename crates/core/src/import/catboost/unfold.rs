//! Writes CatBoost's trees out as trees whose splits each test one column.
//!
//! A symmetric tree's tiers can be decided in any order, and all at once: a split that one tier
//! needs also narrows the others. So statistics of the same columns share their splits, and the
//! tree grows with the cases that its tiers tell apart, not with the product of their sizes.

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
    /// Of the tree in `nodes`, which alone could outgrow any memory.
    tally: Tally,
    /// For each column, the keys of the rows that reach the next node.
    region: Vec<KeySet>,
    nodes: Vec<Node>,
}

/// A symmetric tree's tier that is not yet decided.
#[derive(Clone)]
struct Tier {
    /// What passing it adds to the position of the leaf's amounts.
    step: usize,
    open: Rc<Open>,
    /// Whether all leaves are zero where it has its usual outcome.
    is_gate: bool,
}

/// A test of one column must be decided on every path, so it adds no leaves by going early, and
/// it may spare a combination some of its cases. If it cannot, and has few cuts, it goes last: a
/// split is copied into every branch above it, cuts and all.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Early { cuts: Reverse<usize> },
    Combined { classes: usize },
    Last,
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

    /// Trees that add up to the given one, each as its nodes with the root first.
    pub(super) fn unfold(&mut self, tree: &Tree) -> Result<Vec<Vec<Node>>> {
        let (tests, first_amount) = match *tree {
            Tree::Symmetric { ref tests, first_amount } => (tests, first_amount),
            Tree::Nested { root } => {
                self.nested(root, None, 0)?;
                return Ok(vec![self.finish()]);
            }
        };
        let leaves = 2_usize.saturating_pow(tests.len() as u32);
        at_most(leaves, limits::LEAVES, "leaves")?;
        let mut amounts = self.amounts(first_amount, leaves)?;
        let mut tiers = Vec::new();
        for (bit, &test) in tests.iter().enumerate().rev() {
            let step = self.saved.margins << bit;
            match self.open(test)? {
                Narrowed::Decided(passes) => amounts = &amounts[usize::from(passes) * step..],
                Narrowed::Open(open) => tiers.push(Tier { step, open, is_gate: false }),
            }
        }
        self.symmetric(&tiers, amounts, 0)?;
        let whole = self.finish();
        self.peel(whole, &tiers, amounts)
    }

    /// Writes a tree as a sum of smaller ones, for as long as that saves leaves.
    ///
    /// One tree leaves out the most intricate tier, as if that always had its usual outcome. The
    /// other adds the difference. There the tier is a *gate*: it goes first, and wherever it turns
    /// out as usual, a single zero stands for all the tiers below.
    ///
    /// ```text
    ///                usual  exception       any      usual  exception
    /// other tiers:    a        b      =     a    +    0      b - a
    ///                  c        d            c         0      d - c
    /// ```
    fn peel(
        &mut self,
        whole: Vec<Node>,
        tiers: &[Tier],
        amounts: &[f64],
    ) -> Result<Vec<Vec<Node>>> {
        let candidates = tiers.iter().enumerate().filter(|(_, l)| l.open.is_combined && !l.is_gate);
        let Some((gate, Tier { step, open, .. })) =
            candidates.max_by_key(|(_, tier)| tier.open.condition.exceptions.len())
        else {
            return Ok(vec![whole]);
        };
        let usual = usize::from(open.condition.usual) * step;
        let mut others = tiers.to_vec();
        others.remove(gate);
        let mut gated = tiers.to_vec();
        gated[gate].is_gate = true;
        self.effort.spend(amounts.len())?;
        let mut differences = vec![0.0; amounts.len()];
        for leaf in leaves_below(&others) {
            for at in leaf..leaf + self.saved.margins {
                differences[at + step - usual] = amounts[at + step - usual] - amounts[at + usual];
            }
        }

        self.symmetric(&others, &amounts[usual..], 0)?;
        let rest = self.finish();
        self.symmetric(&gated, &differences, 0)?;
        let difference = self.finish();
        if rest.len() + difference.len() >= whole.len() {
            return Ok(vec![whole]);
        }
        let mut trees = self.peel(rest, &others, &amounts[usual..])?;
        trees.extend(self.peel(difference, &gated, &differences)?);
        Ok(trees)
    }

    /// `amounts` starts at the leaf of the rows that pass none of the `tiers`.
    fn symmetric(&mut self, tiers: &[Tier], amounts: &[f64], depth: usize) -> Result<()> {
        let leaf = |first: usize| &amounts[first..][..self.saved.margins];
        // Leaves that no training row reached are all zero, as are those behind a shut gate.
        let alike = leaves_below(tiers).take_while(|&other| leaf(other) == leaf(0)).count();
        self.effort.spend(alike * self.saved.margins)?;
        let differ = alike < 1 << tiers.len();
        let Some(next) = tiers.iter().filter(|_| differ).min_by_key(|tier| tier.urgency(tiers))
        else {
            return self.leaf(leaf(0));
        };
        self.split(&next.open, depth, |this, right| {
            let (mut open_tiers, mut amounts) = (Vec::new(), amounts);
            for tier in tiers {
                match this.after(&tier.open, &next.open, right)? {
                    Narrowed::Decided(passes) => {
                        amounts = &amounts[usize::from(passes) * tier.step..]
                    }
                    Narrowed::Open(open) => open_tiers.push(Tier { open, ..*tier }),
                }
            }
            this.symmetric(&open_tiers, amounts, depth + 1)
        })
    }

    /// `test` is what is left of the node's test, if splits have begun on it.
    fn nested(&mut self, mut node: usize, mut test: Option<Narrowed>, depth: usize) -> Result<()> {
        loop {
            let stored = self.saved.nodes.get(node);
            let (whole, children) = match *stored.ok_or_else(|| damaged("a tree has no root"))? {
                saved::Node::Leaf { first_amount } => {
                    return self.leaf(self.amounts(first_amount, 1)?);
                }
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

    fn amounts(&self, first: usize, leaves: usize) -> Result<&'a [f64]> {
        let rest = self.saved.amounts.get(first..);
        let amounts = rest.and_then(|rest| rest.get(..leaves.checked_mul(self.saved.margins)?));
        amounts.ok_or_else(|| damaged("a tree's leaves do not match it"))
    }

    fn leaf(&mut self, amounts: &[f64]) -> Result<()> {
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

    fn finish(&mut self) -> Vec<Node> {
        self.tally = Tally::default();
        std::mem::take(&mut self.nodes)
    }
}

impl Tier {
    /// Orders the open `tiers` of a tree, the one to split on first.
    fn urgency(&self, tiers: &[Self]) -> impl Ord + use<> {
        let (open, cuts) = (&self.open, self.open.goes_right.cuts().len());
        let combined = tiers.iter().filter(|tier| !open.is_combined && tier.open.is_combined);
        let mut narrowed = combined.filter(|tier| tier.open.condition.reads(open.column));
        let serves_gate = self.is_gate || narrowed.clone().any(|tier| tier.is_gate);
        let turn = if open.is_combined {
            Turn::Combined { classes: open.classes }
        } else if self.is_gate
            || cuts > FEW_CUTS
            || open.right_outcome.is_none()
            || narrowed.next().is_some()
        {
            Turn::Early { cuts: Reverse(cuts) }
        } else {
            Turn::Last
        };
        (Reverse(serves_gate), turn)
    }
}

/// Where the amounts of each leaf start, for all outcomes of the `tiers`.
fn leaves_below(tiers: &[Tier]) -> impl Iterator<Item = usize> {
    (0..1_usize << tiers.len()).map(|outcomes| {
        tiers.iter().enumerate().map(|(bit, tier)| (outcomes >> bit & 1) * tier.step).sum()
    })
}
