//! A test of one or several columns, and the next split on the way to deciding it.
//!
//! Each part of a combination is an *axis*, with a *digit* for each of its values. A condition has
//! its usual outcome at every point of that space, but for a list of exceptions:
//!
//! ```text
//!                  job:  fixed  none  freelance  any other
//! home: owner              x      x       .          .
//!       parents            x      x       .          .       x  an exception
//!       rent               .      x       .          .
//!       any other          .      .       .          .
//! ```
//!
//! Digits with the same exceptions are a *class*, which no split need divide: here `owner` and
//! `parents`. Splitting the axis with the fewest classes first keeps the tree small, since the last
//! axis takes one split however many digits it has.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::effort::Effort;
use crate::import::error::Result;
use crate::key::{Key, KeySet};
use crate::limits::at_most;

/// A path's cuts must fit one block of the plan, so a longer list of categories is divided first.
const MOST_CUTS: usize = 256;

pub(super) enum Axis {
    /// A digit for each of the ascending keys, and a last one for any other.
    Category { column: usize, keys: Vec<Key> },
    /// Digit 1 for the keys that pass a test, and 0 for the rest.
    Outcome { column: usize, passing: KeySet },
}

/// A point holds its digits side by side, the first axis's in the lowest bits.
pub(super) struct Space {
    pub axes: Vec<Axis>,
    /// The bits of each axis.
    masks: Vec<u64>,
}

pub(super) struct Condition {
    pub space: Rc<Space>,
    pub usual: bool,
    /// Ascending points.
    pub exceptions: Vec<u64>,
}

/// What is left of a condition for some rows.
pub(super) enum Narrowed {
    Decided(bool),
    Open(Rc<Open>),
}

pub(super) struct Open {
    pub condition: Condition,
    /// The best split for it.
    pub column: usize,
    pub goes_right: KeySet,
    /// The classes of that split's axis.
    pub classes: usize,
    /// Whether it still depends on other axes too.
    pub is_combined: bool,
    /// Its outcome on the right, if that split decides it.
    pub right_outcome: Option<bool>,
}

impl Space {
    pub(super) fn new(axes: Vec<Axis>) -> Result<Self> {
        let (mut masks, mut bits) = (Vec::new(), 0);
        for axis in &axes {
            let start = bits;
            bits += axis.digits().max(2).next_power_of_two().ilog2() as usize;
            at_most(bits, 63, "bits in a combination of categories")?;
            masks.push((1 << bits) - (1 << start));
        }
        Ok(Self { axes, masks })
    }

    pub(super) fn point(&self, digits: impl Iterator<Item = usize>) -> u64 {
        digits.zip(&self.masks).map(|(digit, mask)| (digit as u64) << mask.trailing_zeros()).sum()
    }
}

/// A point's digit on the axis that has this mask.
fn digit(point: u64, mask: u64) -> usize {
    ((point & mask) >> mask.trailing_zeros()) as usize
}

impl Condition {
    pub(super) fn reads(&self, column: usize) -> bool {
        self.space.axes.iter().any(|axis| axis.column() == column)
    }

    /// The condition for the rows whose keys lie in `region`, which has a set for each column.
    pub(super) fn narrow(&self, region: &[KeySet], effort: &mut Effort) -> Result<Narrowed> {
        let space = &self.space;
        let digits: usize = space.axes.iter().map(Axis::digits).sum();
        effort.spend(digits + self.exceptions.len() * space.axes.len())?;
        let live: Vec<_> =
            space.axes.iter().map(|axis| axis.live(&region[axis.column()])).collect();
        let mut exceptions = self.exceptions.clone();
        for (live, &mask) in live.iter().zip(&space.masks).filter(|(live, _)| live.contains(&false))
        {
            exceptions.retain(|&point| live[digit(point, mask)]);
        }
        let condition = Self { space: space.clone(), usual: self.usual, exceptions };

        let classes = (0..live.len()).map(|axis| (axis, condition.classes(axis, &live[axis])));
        let deciding: Vec<_> = classes.filter(|(_, classes)| classes.len() > 1).collect();
        // Of equals the last, since a tree tends to have the combination's tests as tiers anyway.
        let Some((axis, classes)) = deciding.iter().rev().min_by_key(|(_, classes)| classes.len())
        else {
            return Ok(Narrowed::Decided(self.usual == condition.exceptions.is_empty()));
        };

        let mut sides = vec![None; live[*axis].len()];
        for (number, class) in classes.iter().enumerate() {
            class.iter().for_each(|&digit| sides[digit] = Some(number >= classes.len() / 2));
        }
        let (axis, is_combined) = (&space.axes[*axis], deciding.len() > 1);
        let mut goes_right = axis.keys(&sides);
        let mut right_outcome = (!is_combined).then_some(!self.usual);
        if goes_right.cuts().len() > MOST_CUTS {
            goes_right = KeySet::at_least(goes_right.cuts()[goes_right.cuts().len() / 2]);
            right_outcome = None;
        }
        Ok(Narrowed::Open(Rc::new(Open {
            condition,
            column: axis.column(),
            goes_right,
            classes: classes.len(),
            is_combined,
            right_outcome,
        })))
    }

    /// The live digits of an axis, by class. A class without exceptions comes first.
    fn classes(&self, axis: usize, live: &[bool]) -> Vec<Vec<usize>> {
        let digits = (0..live.len()).filter(|&digit| live[digit]);
        if self.exceptions.is_empty() || digits.clone().count() == 1 {
            return vec![digits.collect()];
        }
        let mask = self.space.masks[axis];
        let mut exceptions_of = vec![Vec::new(); live.len()];
        for &point in &self.exceptions {
            exceptions_of[digit(point, mask)].push(point & !mask);
        }
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        for digit in digits {
            let exceptions = &exceptions_of[digit];
            classes.entry((exceptions.len(), exceptions)).or_default().push(digit);
        }
        classes.into_values().collect()
    }
}

impl Axis {
    fn column(&self) -> usize {
        let (Self::Category { column, .. } | Self::Outcome { column, .. }) = self;
        *column
    }

    fn digits(&self) -> usize {
        match self {
            Self::Category { keys, .. } => keys.len() + 1,
            Self::Outcome { .. } => 2,
        }
    }

    /// For each digit, whether one of the `possible` keys has it.
    fn live(&self, possible: &KeySet) -> Vec<bool> {
        match self {
            Self::Category { keys, .. } => {
                let mut live: Vec<_> = keys.iter().map(|&key| possible.contains(key)).collect();
                let (intervals, unbounded) = possible.cuts().as_chunks();
                let size: Key = intervals.iter().map(|[start, end]| end - start).sum();
                let listed = live.iter().filter(|&&live| live).count();
                live.push(!unbounded.is_empty() || size > listed as Key);
                live
            }
            Self::Outcome { passing, .. } => {
                let passing = possible.intersection(passing);
                vec![passing != *possible, !passing.is_empty()]
            }
        }
    }

    /// A set with the keys of the digits that go right, and without those that go left. The rest
    /// cannot occur, and go where they take no cut.
    fn keys(&self, goes_right: &[Option<bool>]) -> KeySet {
        let keys = match self {
            Self::Outcome { passing, .. } if goes_right[1] == Some(true) => return passing.clone(),
            Self::Outcome { passing, .. } => return passing.complement(),
            Self::Category { keys, .. } => keys,
        };
        let listed = keys.iter().zip(goes_right).filter_map(|(&key, side)| Some((key, (*side)?)));
        let mut cuts = Vec::new();
        if let Some(others_go_right) = goes_right[keys.len()] {
            // Other keys lie between all of these, so each needs both of its ends.
            cuts.extend(others_go_right.then_some(0));
            let differing = listed.filter(|&(_, right)| right != others_go_right);
            cuts.extend(differing.flat_map(|(key, _)| [key, key + 1]));
        } else {
            for (number, (key, right)) in listed.enumerate() {
                if right != (cuts.len() % 2 == 1) {
                    cuts.push(if number == 0 { 0 } else { key });
                }
            }
        }
        cuts.into()
    }
}
