//! Recovers the categories behind the entries of the tables.
//!
//! An entry holds only a hash of its combination's parts: a category's own 32-bit hash with its
//! sign extended, or 0 or 1 for a test. That hash is linear in them, modulo 2^64:
//!
//! ```text
//! hash = M^(n+1) part_1 + M^n part_2 + ... + M^2 part_n
//! ```
//!
//! `M` is odd, so given all parts but one, the *free* part follows. Only about one guess in 2^32
//! makes it a 32-bit number. CatBoost grows a combination by one column at a time, so the smaller
//! tables supply the guesses for the larger.

use std::collections::{BTreeSet, HashMap};

use super::effort::Effort;
use super::saved::Table;
use crate::import::error::{Result, damaged, unsupported};
use crate::limits::at_most;

/// The hash of an empty bucket.
pub(super) const NO_ENTRY: u64 = u64::MAX;

const M: u64 = 0x4906_ba49_4954_cb65;
/// Odd numbers modulo 2^64 have an order that divides 2^62, so this is `M^(2^62 - 1)`.
const M_INVERSE: u64 = {
    let (mut power, mut bits) = (1_u64, 0);
    while bits < 62 {
        power = power.wrapping_mul(power).wrapping_mul(M);
        bits += 1;
    }
    power
};

/// The most guesses for one table, all of which are held in memory.
const MOST_GUESSES: usize = 1 << 22;
/// Even with that many guesses, only one entry in a thousand has a second solution.
const MOST_SOLUTIONS: usize = 4;
/// More than a tree's deepest tier can combine.
const MOST_PARTS: usize = 32;

/// Values of a table's combination, with the entries that they lead to.
#[derive(Default)]
pub(super) struct Recovered {
    pub entries: Vec<usize>,
    /// For each of `entries`, all of its parts.
    pub parts: Vec<i32>,
}

/// The hashes that each categorical feature has shown so far.
type Known = HashMap<i32, BTreeSet<i32>>;

pub(super) fn recover(tables: &[Table], effort: &mut Effort) -> Result<Vec<Recovered>> {
    let mut recovered: Vec<_> = tables.iter().map(|_| Recovered::default()).collect();
    // Each table that is not done, with the entries that are left.
    let mut waiting: Vec<(usize, Vec<usize>)> =
        tables.iter().map(|table| (0..table.hashes.len()).collect()).enumerate().collect();
    waiting.sort_by_key(|&(table, _)| tables[table].combination.categoricals.len());
    let mut known = Known::new();
    let left = |waiting: &[(usize, Vec<usize>)]| waiting.iter().map(|w| w.1.len()).sum::<usize>();

    while !waiting.is_empty() {
        let before = left(&waiting);
        for (number, entries) in &mut waiting {
            let table = &tables[*number];
            let categoricals = &table.combination.categoricals;
            if categoricals.is_empty() {
                return Err(damaged("a statistic has no categorical feature"));
            }
            at_most(table.combination.len(), MOST_PARTS, "columns and splits in one statistic")?;
            // A feature that is still unknown must be the free one. Else the largest saves most.
            let mut order: Vec<usize> = (0..categoricals.len()).collect();
            let size = |part: usize| known.get(&categoricals[part]).map(BTreeSet::len);
            order.sort_by_key(|&part| size(part).map(std::cmp::Reverse));
            for free in order {
                if !entries.is_empty() {
                    solve(table, free, entries, &mut known, &mut recovered[*number], effort)?;
                }
            }
        }
        waiting.retain(|(_, entries)| !entries.is_empty());
        if !waiting.is_empty() && left(&waiting) == before {
            let what = "this CatBoost file does not show which categories its statistics combine";
            let remedy = "train without ctr_leaf_count_limit, or with max_ctr_complexity=1";
            return Err(unsupported(what, remedy));
        }
    }
    Ok(recovered)
}

/// Moves to `recovered` those `entries` whose parts are all known, but perhaps the `free` one.
fn solve(
    table: &Table,
    free: usize,
    entries: &mut Vec<usize>,
    known: &mut Known,
    recovered: &mut Recovered,
    effort: &mut Effort,
) -> Result<()> {
    let (categoricals, parts) = (&table.combination.categoricals, table.combination.len());
    let choices = |part: usize| match categoricals.get(part) {
        _ if part == free => vec![0],
        Some(feature) => known.get(feature).into_iter().flatten().copied().collect(),
        None => vec![0, 1],
    };
    let mut guesses = Guesses::default();
    for part in 0..parts {
        guesses.add_part(choices(part), effort)?;
    }
    // Dividing by the free part's factor leaves that part as the difference to a guess.
    let divisor = M_INVERSE.wrapping_pow((parts - free + 1) as u32);
    let scaled = guesses.hashes.iter().map(|hash| hash.wrapping_mul(divisor));
    let mut sorted: Vec<(u64, usize)> = scaled.zip(0..).collect();
    sorted.sort_unstable();

    let seen = known.entry(categoricals[free]).or_default();
    let mut found = Vec::new();
    for entry in std::mem::take(entries) {
        let hash = table.hashes[entry].wrapping_mul(divisor);
        let lowest = hash.wrapping_sub(i32::MAX as u64);
        let (below, from) = sorted.split_at(sorted.partition_point(|guess| guess.0 < lowest));
        let free_part = |&(guess, number): &(u64, usize)| {
            Some((number, i32::try_from(hash.wrapping_sub(guess) as i64).ok()?))
        };
        let mut solutions: Vec<_> = from.iter().chain(below).map_while(free_part).collect();
        effort.spend(parts * (1 + solutions.len()))?;
        // Beside a known category, an unknown one is a collision that no real name has.
        if solutions.iter().any(|(_, part)| seen.contains(part)) {
            solutions.retain(|(_, part)| seen.contains(part));
        }
        at_most(solutions.len(), MOST_SOLUTIONS, "combinations of categories with one hash")?;
        if solutions.is_empty() {
            entries.push(entry);
        }
        for (number, part) in solutions {
            let first = recovered.parts.len();
            recovered.entries.push(entry);
            recovered.parts.extend(guesses.parts(number));
            recovered.parts[first + free] = part;
            found.push(part);
        }
    }
    seen.extend(found);
    known.retain(|_, hashes| !hashes.is_empty());
    Ok(())
}

/// Every way to choose the parts so far. The first part changes fastest.
struct Guesses {
    choices: Vec<Vec<i32>>,
    hashes: Vec<u64>,
}

impl Default for Guesses {
    fn default() -> Self {
        Self { choices: Vec::new(), hashes: vec![0] }
    }
}

impl Guesses {
    fn add_part(&mut self, choices: Vec<i32>, effort: &mut Effort) -> Result<()> {
        let count = self.hashes.len().saturating_mul(choices.len());
        at_most(count, MOST_GUESSES, "combinations of categories in one statistic")?;
        effort.spend(8 * (count + choices.len() + 1))?;
        let extended = choices.iter().flat_map(|&part| {
            let term = M.wrapping_mul(part as u64);
            self.hashes.iter().map(move |hash| M.wrapping_mul(hash.wrapping_add(term)))
        });
        self.hashes = extended.collect();
        self.choices.push(choices);
        Ok(())
    }

    fn parts(&self, mut number: usize) -> impl Iterator<Item = i32> {
        self.choices.iter().map(move |choices| {
            let part = choices[number % choices.len()];
            number /= choices.len();
            part
        })
    }
}
