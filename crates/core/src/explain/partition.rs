//! One column's keys, in the classes that some sets tell apart.
//!
//! ```text
//! keys        missing | ..18 | 18..65 | 65..
//! first set         x |    . |      x |    x
//! second set        . |    . |      x |    .
//! class             0 |    1 |      2 |    0
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use crate::key::{Key, KeySet, MISSING};

#[derive(Clone)]
pub(super) struct Partition {
    /// The least key of each interval, ascending from the lowest of all, and the interval's class.
    intervals: Vec<(Key, usize)>,
    /// A key of each class.
    samples: Vec<Key>,
}

impl Partition {
    /// The keys in a set, and those outside it.
    pub fn of(set: &KeySet) -> Self {
        Self::by([&[MISSING], set.cuts()].concat(), |key| set.contains(key))
    }

    /// The classes that either of the two tells apart.
    pub fn refined(&self, other: &Self) -> Self {
        let starts = self.intervals.iter().chain(&other.intervals).map(|&(start, _)| start);
        Self::by(starts.collect(), |key| (self.class(key), other.class(key)))
    }

    pub fn intervals(&self) -> usize {
        self.intervals.len()
    }

    pub fn samples(&self) -> &[Key] {
        &self.samples
    }

    /// A set with the keys of the classes from `middle` on, and without those before it. Classes
    /// outside `possible` go where they take no cut.
    pub fn divide(&self, possible: Range<usize>, middle: usize) -> KeySet {
        let mut cuts = Vec::new();
        let intervals = self.intervals.iter().filter(|(_, class)| possible.contains(class));
        for (number, &(start, class)) in intervals.enumerate() {
            if (class >= middle) != (cuts.len() % 2 == 1) {
                cuts.push(if number == 0 { MISSING } else { start });
            }
        }
        cuts.into()
    }

    /// Keys are of one class if they have the same `kind`, which changes only at the `starts`.
    fn by<K: Ord>(mut starts: Vec<Key>, kind: impl Fn(Key) -> K) -> Self {
        starts.sort_unstable();
        starts.dedup();
        let (mut classes, mut samples) = (BTreeMap::new(), Vec::new());
        let interval = |start| {
            let class = classes.entry(kind(start)).or_insert_with(|| {
                samples.push(start);
                samples.len() - 1
            });
            (start, *class)
        };
        Self { intervals: starts.into_iter().map(interval).collect(), samples }
    }

    fn class(&self, key: Key) -> usize {
        self.intervals[self.intervals.partition_point(|&(start, _)| start <= key) - 1].1
    }
}
