//! A modified client that reads a forest's thresholds, under real encryption.
//!
//! `select` is invertible on a word, so a malformed one makes a level any function of the threshold's
//! digit. To ask whether the digit of level `j` is in a set:
//!
//! ```text
//! level    0 .. j - 1   j                        j + 1
//! value    0            1 in the set, else 1000  -1
//! test     not 0        0 if "below?" is asked   0 if "above?" is asked      in the set only
//! ```
//!
//! So each row gives one clean bit of every threshold at once: of its feature, or of its first seven digits.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use silentwood::internals::compare_anything;
use silentwood::{Model, Precision};
use silentwood_bfv::linear::MODULUS;
use silentwood_bfv::modular::inverse;
use silentwood_core::forest::Tree;
use silentwood_core::layout::layout_of;

use crate::guard::models;
use crate::roles::Roles;
use crate::speed::Selection;
use crate::table::{Cell, Table};

const T: i64 = MODULUS as i64;
const DIGITS: usize = 8;
/// A digit's relations to a threshold's. Equal ones give 0.
const BELOW: i64 = 1;
const ABOVE: i64 = 2;

type Word = [i64; 16];

/// Which malformed words are sent.
#[derive(Clone, Copy, Debug)]
pub enum Attack {
    /// Any. A level then depends on where a missing cell goes, so each question is asked both ways.
    AnyWords,
    /// Only those that sum to 1, as a one-hot word does. That gives up a level's value for the digit
    /// 0, and with it half of some answers, so each question is asked seven times.
    SumsOfOne,
}

/// Prints the rows that each attack takes, and the share of the thresholds that it finds.
pub fn run(selection: &Selection) -> Result<()> {
    let mut table = Table::new("attack", "thresholds whose feature and top 28 bits are found");
    table.columns = ["rows", "% without the guard", "% with it"].map(String::from).into();
    for case in selection.cases()? {
        let [open, guarded] = models(&case)?;
        for attack in [Attack::AnyWords, Attack::SumsOfOne] {
            let ((rows, found), (_, despite)) = (attack.on(&open)?, attack.on(&guarded)?);
            let figures = [rows as f64, 100.0 * found, 100.0 * despite].map(Cell::Number);
            table.rows.push((format!("{}, {attack:?}", case.name), figures.into()));
        }
    }
    println!("{table}");
    Ok(())
}

impl Attack {
    /// The rows that it sends to a model's server, and the share of the thresholds that it finds.
    pub fn on(self, model: &Model) -> Result<(usize, f64)> {
        ensure!(
            model.schema().precision == Precision::Float32,
            "the attack is written for float32"
        );
        let (Roles { client, session, .. }, layout) =
            (Roles::new(model)?, layout_of(model.manifest()));
        let (compare, features) = (layout.compare, model.schema().features.len());
        let (lanes, mut rows) = (compare.select.lanes, 0);
        let missing: &[i64] = match self {
            Self::AnyWords => &[BELOW, ABOVE],
            Self::SumsOfOne => &[ABOVE; 7],
        };
        // For each place, whether its feature `is_asked` about, and its digit at `level` is in a set.
        let mut ask = |is_asked: &dyn Fn(usize) -> bool,
                       level,
                       is_member: &dyn Fn(usize) -> bool| {
            let mut answers = vec![0; layout.shards * compare.places];
            for &missing in missing {
                let [others, asked] =
                    [&|_| false, is_member].map(|set| self.stack(level, set, missing));
                let stacks =
                    (0..features).map(|feature| if is_asked(feature) { &asked } else { &others });
                let entries =
                    Vec::from_iter(stacks.flatten().flatten().map(|&x| x.rem_euclid(T) as u32));
                let reply = compare_anything(
                    &client,
                    &session,
                    lanes.interleave(&[compare.lay_out(&entries)]),
                )?;
                let shards = reply.chunks(compare.select.outputs);
                let coins = shards.flat_map(|shard| compare.coins(&lanes.extract(shard, 0)));
                answers.iter_mut().zip(coins).for_each(|(answer, coin)| *answer |= u64::from(coin));
                rows += 1;
            }
            anyhow::Ok(answers)
        };

        // Each place's feature, and then the digits of its key.
        let mut bits = Vec::new();
        for bit in (0..features.next_power_of_two().ilog2()).rev() {
            bits.push(ask(&|feature| feature >> bit & 1 == 1, 0, &|_| true)?);
        }
        for (level, bit) in
            (0..DIGITS - 1).flat_map(|level| (0..4).rev().map(move |bit| (level, bit)))
        {
            bits.push(ask(&|_| true, level, &|digit| digit >> bit & 1 == 1)?);
        }
        let guess = |place: usize| bits.iter().fold(0, |guess, bit| guess << 1 | bit[place]);
        let guesses: BTreeSet<u64> = (0..bits[0].len()).map(guess).collect();

        let cuts: BTreeSet<_> = model.forest().trees.iter().flat_map(Tree::cuts).collect();
        let thresholds = Vec::from_iter(cuts.into_iter().filter(|&(_, key)| key > 1));
        let is_found = |&&(feature, key): &&(usize, u64)| {
            guesses.contains(&((feature as u64) << 28 | key >> 4))
        };
        Ok((rows, thresholds.iter().filter(is_found).count() as f64 / thresholds.len() as f64))
    }

    /// One feature's words, which ask whether the digit at `level` is a member of a set.
    fn stack(
        self,
        level: usize,
        is_member: &dyn Fn(usize) -> bool,
        missing: i64,
    ) -> [Word; DIGITS] {
        // The only constant level that a sum of 1 allows. It makes no test zero.
        let three_halves = 3 * inverse(2, MODULUS.into()) as i64;
        let earlier = if let Self::AnyWords = self { 0 } else { three_halves };
        let before = earlier * level as i64;
        let member = BELOW - 3 * before;
        std::array::from_fn(|own| {
            let value = |digit| match own.checked_sub(level) {
                None => earlier,
                Some(0) if is_member(digit) => member,
                Some(0) => 1000,
                Some(1) => ABOVE - 3 * (before + member),
                Some(_) => three_halves,
            };
            self.word(own == DIGITS - 1, missing, value)
        })
    }

    /// The word whose level has this value for each digit of a threshold.
    fn word(self, is_last: bool, missing: i64, value: impl Fn(usize) -> i64) -> Word {
        let equation = |threshold: usize| {
            let weight = |digit: usize| match digit.cmp(&threshold) {
                std::cmp::Ordering::Less => BELOW,
                std::cmp::Ordering::Equal if !is_last => 0,
                _ => ABOVE,
            };
            match self {
                Self::SumsOfOne if threshold == 0 => ([1; 16], 1),
                Self::SumsOfOne => (std::array::from_fn(weight), value(threshold)),
                Self::AnyWords => (
                    std::array::from_fn(|digit| weight(digit) - missing),
                    value(threshold) - missing,
                ),
            }
        };
        solve(std::array::from_fn(equation))
    }
}

/// Gauss and Jordan's elimination, modulo 65537. An equation that cannot be met is left out.
fn solve(mut equations: [(Word, i64); 16]) -> Word {
    let mut pivots = [None; 16];
    for column in 0..16 {
        let is_free =
            |row: &usize| !pivots.contains(&Some(*row)) && equations[*row].0[column] % T != 0;
        let Some(row) = (0..16).find(is_free) else { continue };
        let scale = inverse(equations[row].0[column].rem_euclid(T) as u64, MODULUS.into()) as i64;
        let pivot = (equations[row].0.map(|x| x * scale % T), equations[row].1 * scale % T);
        for (weights, value) in &mut equations {
            let times = weights[column];
            weights.iter_mut().zip(pivot.0).for_each(|(x, other)| *x = (*x - times * other) % T);
            *value = (*value - times * pivot.1) % T;
        }
        (equations[row], pivots[column]) = (pivot, Some(row));
    }
    pivots.map(|row| row.map_or(0, |row| equations[row].1))
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::path::Path;

    use super::*;
    use crate::case::Case;

    fn succeeds_only_without_the_guard(case: &Case) {
        let [open, guarded] = models(case).unwrap();
        for attack in [Attack::AnyWords, Attack::SumsOfOne] {
            let found = [&open, &guarded].map(|model| attack.on(model).unwrap().1);
            assert!(found[0] >= 0.9 && found[1] == 0.0, "{attack:?} finds {found:?}");
        }
    }

    #[test]
    fn the_guard_stops_both_attacks_on_the_demo() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures");
        succeeds_only_without_the_guard(&Case::open(&fixtures, "demo").unwrap());
    }

    #[test]
    fn the_guard_stops_both_attacks_on_spam() {
        let Some(corpus) = env::var_os("SILENTWOOD_CORPUS") else {
            assert!(env::var_os("CI").is_none(), "CI needs SILENTWOOD_CORPUS");
            return eprintln!("skipped: SILENTWOOD_CORPUS is not set");
        };
        succeeds_only_without_the_guard(
            &Case::open(&Path::new(&corpus).join("paper"), "spam").unwrap(),
        );
    }

    #[test]
    fn the_second_attacks_words_sum_to_one() {
        let words =
            (0..7).flat_map(|level| Attack::SumsOfOne.stack(level, &|digit| digit % 2 == 1, ABOVE));
        assert!(words.map(|word| word.iter().sum::<i64>().rem_euclid(T)).all(|sum| sum == 1));
    }
}
