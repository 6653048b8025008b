//! Gathers a tree's leaves into groups, each of which becomes one derived tree.
//!
//! A leaf's Shapley values depend on which of its path's `d` inputs the row passes, so alone it
//! takes a tree of `2^d` leaves. Neighbours ask nearly the same questions: two siblings take one such
//! tree between them, and so does a whole symmetric tree. Leaves therefore join, from left to right,
//! for as long as one tree for them all is no larger than two.

use std::collections::BTreeMap;

use super::partition::Partition;
use crate::covered::Fork;
use crate::forest::Node;
use crate::key::KeySet;
use crate::limits::{self, Invalid, at_most};

/// Bounds the time to derive a forest, at some tens of seconds. A step is about one multiplication.
const MOST_STEPS: u64 = 1 << 34;
/// What it takes to sort one interval of keys into its class.
const STEPS_PER_INTERVAL: usize = 64;

/// Some leaves of one tree.
pub(super) struct Group<'a> {
    pub terms: Vec<Term<'a>>,
    /// For each column that they test, the keys that they tell apart.
    pub columns: BTreeMap<usize, Partition>,
}

/// A leaf, and the way to it.
pub(super) struct Term<'a> {
    pub conditions: Vec<Condition>,
    pub amounts: &'a [(usize, f64)],
}

/// All tests of one input on the way to a leaf. Inputs of a pipeline may share a column.
#[derive(Clone)]
pub(super) struct Condition {
    input: usize,
    pub column: usize,
    pub passing: KeySet,
    /// The share of the cover that passes.
    pub share: f64,
}

/// What the groups of the trees so far will take.
#[derive(Default)]
pub(super) struct Budget {
    leaves: usize,
    steps: u64,
}

/// The groups of one tree, unless they pass the budget.
pub(super) fn groups<'a>(
    nodes: &'a [Node],
    forks: &[Fork],
    budget: &mut Budget,
) -> Result<Vec<Group<'a>>, Invalid> {
    let mut groups: Vec<Group> = Vec::new();
    let mut pending = vec![(0, Vec::new())];
    while let Some((at, conditions)) = pending.pop() {
        let cuts =
            conditions.iter().map(|condition: &Condition| condition.passing.cuts().len() + 1);
        budget.spend(cuts.sum(), STEPS_PER_INTERVAL)?;
        match &nodes[at] {
            Node::Split(split) => {
                let Fork { input, shares: [left, right] } = forks[at];
                let (column, keys) = (split.feature, &split.goes_right);
                let sides =
                    [(split.right, keys.clone(), right), (split.left, keys.complement(), left)];
                for (child, passing, share) in sides {
                    let condition = Condition { input, column, passing, share };
                    pending.push((child, condition.after(&conditions)));
                }
            }
            Node::Leaf(amounts) if at == 0 || amounts.iter().all(|amount| amount.1 == 0.0) => {}
            Node::Leaf(amounts) => {
                Group::of(Term { conditions, amounts }).join(&mut groups, budget)?
            }
        }
    }
    for group in &groups {
        budget.spend(group.terms.iter().map(Term::steps).sum(), leaves(&group.columns))?;
    }
    Ok(groups)
}

impl<'a> Group<'a> {
    fn of(term: Term<'a>) -> Self {
        let mut columns = BTreeMap::new();
        for Condition { column, passing, .. } in &term.conditions {
            refine(&mut columns, *column, &Partition::of(passing));
        }
        Self { terms: vec![term], columns }
    }

    /// Becomes the last of the groups, after taking in as many before it as pays.
    fn join(mut self, groups: &mut Vec<Self>, budget: &mut Budget) -> Result<(), Invalid> {
        while let Some(mut last) = groups.pop() {
            let mut both = last.columns.clone();
            self.columns.iter().for_each(|(&column, own)| refine(&mut both, column, own));
            budget.spend(both.values().map(Partition::intervals).sum(), STEPS_PER_INTERVAL)?;
            if leaves(&both) > leaves(&last.columns).saturating_add(leaves(&self.columns)) {
                groups.push(last);
                break;
            }
            budget.leaves -= leaves(&last.columns);
            last.terms.append(&mut self.terms);
            self = Self { terms: last.terms, columns: both };
        }
        budget.leaves = budget.leaves.saturating_add(leaves(&self.columns));
        groups.push(self);
        at_most(budget.leaves, limits::LEAVES, "leaves")
    }
}

impl Term<'_> {
    /// For one derived leaf.
    fn steps(&self) -> usize {
        self.conditions.len() * (self.conditions.len() + self.amounts.len())
    }
}

impl Condition {
    /// The earlier conditions and this one, which merges with any on the same input.
    fn after(self, earlier: &[Self]) -> Vec<Self> {
        let mut all = earlier.to_vec();
        match all.iter_mut().find(|other| other.input == self.input) {
            Some(other) => {
                other.passing = other.passing.intersection(&self.passing);
                other.share *= self.share;
            }
            None => all.push(self),
        }
        all
    }
}

impl Budget {
    fn spend(&mut self, count: usize, steps_each: usize) -> Result<(), Invalid> {
        self.steps = self.steps.saturating_add((count as u64).saturating_mul(steps_each as u64));
        at_most((self.steps >> 20) as usize, (MOST_STEPS >> 20) as usize, "million steps")
    }
}

/// The leaves of a tree that tells all combinations of classes apart.
fn leaves(columns: &BTreeMap<usize, Partition>) -> usize {
    columns.values().fold(1, |leaves, column| leaves.saturating_mul(column.samples().len()))
}

fn refine(columns: &mut BTreeMap<usize, Partition>, column: usize, by: &Partition) {
    columns.entry(column).and_modify(|own| *own = own.refined(by)).or_insert_with(|| by.clone());
}
