//! Turns each of CatBoost's tests into a condition on keys.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::columns::Columns;
use super::condition::{Axis, Condition, Space};
use super::effort::Effort;
use super::saved::{Kind, Saved, Statistic, Table, Test};
use super::tables::{self, Recovered};
use crate::import::error::{Result, damaged};
use crate::key::{self, Key, KeySet};
use crate::limits::require;

pub(super) struct Conditions<'a> {
    saved: &'a Saved,
    columns: &'a Columns,
    tables: Vec<Located>,
}

/// A table's entries as points of its combination's space.
struct Located {
    space: Rc<Space>,
    /// Each point with its entry, ascending.
    points: Vec<(u64, usize)>,
}

impl<'a> Conditions<'a> {
    pub(super) fn new(saved: &'a Saved, columns: &'a Columns, effort: &mut Effort) -> Result<Self> {
        for statistic in &saved.statistics {
            statistic.validate(&saved.tables[statistic.table])?;
        }
        let recovered = tables::recover(&saved.tables, effort)?;
        let locate = |(table, recovered)| Located::new(table, recovered, columns);
        let tables = saved.tables.iter().zip(recovered).map(locate).collect::<Result<_>>()?;
        Ok(Self { saved, columns, tables })
    }

    pub(super) fn of(&self, test: Test, effort: &mut Effort) -> Result<Condition> {
        let Test::Statistic { statistic, border } = test else {
            let space = Rc::new(Space::new(vec![outcome(test, self.columns)?])?);
            return Ok(Condition { space, usual: false, exceptions: vec![1] });
        };
        let statistic = &self.saved.statistics[statistic];
        let table = &self.saved.tables[statistic.table];
        let Located { space, points } = &self.tables[statistic.table];
        effort.spend(points.len() * table.width)?;
        let usual = statistic.value(table, None) > border;
        let is_exception = |entry| (statistic.value(table, Some(entry)) > border) != usual;
        let exceptions = points.iter().filter(|point| is_exception(point.1)).map(|point| point.0);
        Ok(Condition { space: space.clone(), usual, exceptions: exceptions.collect() })
    }

    /// The columns of which the model knows no categories but `0` and `1`.
    pub(super) fn truth_columns(&self) -> Result<BTreeSet<usize>> {
        let truths = ["0", "1"].map(key::from_name);
        let mut only_truths = HashMap::new();
        let mut note =
            |column, key| *only_truths.entry(column).or_insert(true) &= truths.contains(&key);
        for axis in self.tables.iter().flat_map(|table| &table.space.axes) {
            if let Axis::Category { column, keys } = axis {
                keys.iter().for_each(|&key| note(*column, key));
            }
        }
        for test in self.saved.tests() {
            if let Test::OneHot { categorical, hash } = test {
                note(self.columns.categorical(categorical)?, key::from_hash(hash as u32));
            }
        }
        Ok(only_truths.into_iter().filter_map(|(column, only)| only.then_some(column)).collect())
    }
}

fn outcome(test: Test, columns: &Columns) -> Result<Axis> {
    let (column, passing) = match test {
        Test::Above { float, border } => columns.above(float, border)?,
        Test::OneHot { categorical, hash } => {
            let key = key::from_hash(hash as u32);
            (columns.categorical(categorical)?, KeySet::from(vec![key, key + 1]))
        }
        Test::Statistic { .. } => return Err(damaged("a statistic is of another statistic")),
    };
    Ok(Axis::Outcome { column, passing })
}

impl Located {
    fn new(table: &Table, recovered: Recovered, columns: &Columns) -> Result<Self> {
        let values = || recovered.parts.chunks(table.combination.len());
        let key = |part: i32| key::from_hash(part as u32);
        let mut axes = Vec::new();
        for (part, &feature) in table.combination.categoricals.iter().enumerate() {
            let keys: BTreeSet<Key> = values().map(|parts| key(parts[part])).collect();
            let column = columns.categorical(feature)?;
            axes.push(Axis::Category { column, keys: keys.into_iter().collect() });
        }
        for &test in &table.combination.tests {
            axes.push(outcome(test, columns)?);
        }
        let space = Space::new(axes)?;

        let point = |parts: &[i32]| {
            space.point(space.axes.iter().zip(parts).map(|(axis, &part)| match axis {
                Axis::Category { keys, .. } => keys.partition_point(|&other| other < key(part)),
                Axis::Outcome { .. } => part as usize,
            }))
        };
        let mut points: Vec<_> = values().map(point).zip(recovered.entries.clone()).collect();
        points.sort_unstable();
        require(points.is_sorted_by(|a, b| a.0 < b.0), "a table has an entry twice")?;
        Ok(Self { space: Rc::new(space), points })
    }
}

impl Statistic {
    fn validate(&self, table: &Table) -> Result<()> {
        let is_class = usize::try_from(self.class).is_ok_and(|class| class < table.width);
        let fits = match table.kind {
            Kind::AboveClass => is_class || (1..=2).contains(&table.width),
            Kind::InClass => is_class,
            Kind::Mean => table.width == 2,
            Kind::Frequency => table.width == 1,
        };
        Ok(require(fits, "a statistic does not match its table")?)
    }

    /// In float32 and in CatBoost's order, so that a value on a border falls to the same side.
    fn value(&self, table: &Table, entry: Option<usize>) -> f32 {
        let counts = entry.map(|entry| &table.counts[entry * table.width..][..table.width]);
        let (class, sum) = (self.class as usize, |counts: &[f64]| counts.iter().sum::<f64>());
        let (part, whole) = match (table.kind, counts) {
            (Kind::Frequency, counts) => (counts.map_or(0.0, sum), table.denominator.into()),
            (_, None) => (0.0, 0.0),
            (Kind::Mean, Some(counts)) => (counts[0], counts[1]),
            (Kind::InClass, Some(counts)) => (counts[class], sum(counts)),
            (Kind::AboveClass, Some(counts)) if table.width <= 2 => {
                (sum(&counts[1..]), sum(counts))
            }
            (Kind::AboveClass, Some(counts)) => (sum(&counts[class + 1..]), sum(counts)),
        };
        let share = (part as f32 + self.prior_numerator) / (whole as f32 + self.prior_denominator);
        (share + self.shift) * self.scale
    }
}
