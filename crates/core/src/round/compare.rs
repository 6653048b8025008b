//! The compare round: from a row's keys to one bit per threshold.
//!
//! Each threshold has a *place*: a group with one level per codeword of a key. A fixed map, `select`,
//! takes the inner product of the client's codeword and the server's at every level.
//!
//! **Blind.** Words are one-hot 4-bit digits, all zero for a missing cell. A level becomes 0 if the
//! digit equals the threshold's, `BELOW` or `ABOVE` otherwise, so the first non-zero level decides.
//! The server flips a coin for which of the two it asks about, and a fresh map leaves a zero at that
//! level if it holds the one asked for, and nowhere otherwise.
//!
//! **Range cover.** Words are the point and range encodings of [`codeword`]. A level reaches the
//! code's weight only where they agree, which the equality operator turns into a bit.

use rand::{CryptoRng, RngExt};

use crate::codeword::{self, ConstantWeightCode};
use crate::compression::Compression;
use crate::conversion::{Form, Shuffle};
use crate::key::{Key, MISSING};
use crate::linear::{Groups, Lanes, LinearMap, Shape, reduce};
use crate::plan::{Caps, Comparison};
use crate::schema::Schema;

const DIGIT_BITS: u32 = 4;
const BELOW: i32 = 1;
const ABOVE: i32 = 2;
/// Outweighs any difference between a level and `BELOW` or `ABOVE`.
const EARLIER_LEVEL_WEIGHT: i16 = 3;

/// The bit `key >= self.key` of one feature. Secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Threshold {
    pub feature: usize,
    /// At least 1.
    pub key: Key,
    /// The bit of a missing cell. Only the blind comparison can set it.
    pub missing_passes: bool,
}

/// A threshold in its place, with the position of the column that it reads. Secret.
#[derive(Clone, Copy)]
pub(crate) struct Placed {
    pub threshold: Threshold,
    pub column: usize,
}

/// The public layout of one shard's comparisons.
#[derive(Clone, Copy, Debug)]
pub struct CompareLayout {
    /// Which comparison.
    pub comparison: Comparison,
    /// The code of the client's words.
    pub code: ConstantWeightCode,
    /// The shape of the fixed map.
    pub select: Shape,
    /// The groups that hold places.
    pub groups: Groups,
    /// The places, used or not.
    pub places: usize,
    query: Compression,
    key_bits: u32,
}

impl CompareLayout {
    pub(super) fn new(schema: &Schema, caps: &Caps) -> Option<Self> {
        let key_bits = schema.precision.bits();
        let (levels, word_bits) = match caps.comparison {
            Comparison::Blind => (key_bits / DIGIT_BITS, DIGIT_BITS),
            Comparison::RangeCover => (key_bits, key_bits),
        };
        let lanes = Lanes { degree: caps.degree, count: caps.compare_lanes };
        let groups = Groups { lanes, height: levels as usize };
        let code = ConstantWeightCode::shortest(word_bits, caps.weight, groups.spacing())?;
        let query = Compression { groups, length: code.length, features: schema.features.len() };
        let select = Shape {
            lanes,
            inputs: query.ciphertexts(),
            outputs: caps.thresholds.div_ceil(groups.per_ciphertext()),
            sources: caps.compare_sources,
            stride: 1,
            width: caps.compare_width,
        };
        let (comparison, places) = (caps.comparison, caps.thresholds);
        Some(Self { comparison, code, select, groups, places, query, key_bits })
    }

    /// The client's first message for one row.
    pub fn encode(&self, keys: &[Key]) -> Vec<u32> {
        let word = |key, level| match self.comparison {
            Comparison::Blind => (key != MISSING).then_some(self.digit(key, level)),
            Comparison::RangeCover => Some(codeword::point(key, self.key_bits, level)),
        };
        let words =
            keys.iter().flat_map(|&key| (0..self.groups.height).map(move |level| word(key, level)));
        self.query.compress(&self.code.words(words))
    }

    /// The coin of each place in one lane of a shard's reply: whether it holds a zero.
    pub fn coins(&self, reply: &[u32]) -> Vec<u32> {
        let coin = |place| {
            let (first, step) = (self.groups.position(self.group(place), 0), self.groups.spacing());
            let levels = reply[first..].iter().step_by(step).take(self.groups.height);
            levels.fold(0, |coin, &value| coin | u32::from(value == 0))
        };
        (0..self.places).map(coin).collect()
    }

    /// The group of a place. Places are spread evenly, so that each feature has some nearby.
    pub fn group(&self, place: usize) -> usize {
        place * self.select.outputs * self.groups.per_ciphertext() / self.places
    }

    /// The features that a place can read, each with the position of a column that holds it.
    pub(crate) fn reach(&self, place: usize) -> impl Iterator<Item = (usize, usize)> {
        let (group, spacing) = (self.group(place), self.groups.spacing());
        let strip = group / spacing;
        self.select
            .sources_of(strip / 2)
            .flat_map(move |from| {
                self.query.columns(2 * from.input + ((strip % 2) ^ usize::from(from.swapped)))
            })
            .filter(move |&(_, column)| {
                (column.wrapping_sub(group) & (spacing - 1)) + self.code.length <= self.select.width
            })
    }

    /// The fixed map of a shard.
    pub(crate) fn select_map(&self, places: &[Option<Placed>]) -> LinearMap {
        let mut map = LinearMap::new(self.select);
        for (place, placed) in places.iter().enumerate() {
            let turn = self.turn(place, placed);
            for level in 0..self.groups.height {
                let output =
                    self.groups.position(self.group(place), (level + turn) % self.groups.height);
                let word = |column| column + level * self.groups.spacing();
                match (placed, self.comparison) {
                    (Some(Placed { threshold, column }), Comparison::Blind) => {
                        let missing = if threshold.missing_passes { ABOVE } else { BELOW };
                        map.set_constant(output, missing as u32);
                        for digit in 0..self.code.length {
                            let weight = self.order(digit as u64, threshold.key, level) - missing;
                            map.add(output, word(column) + digit, reduce(weight.into()));
                        }
                    }
                    (Some(Placed { threshold, column }), Comparison::RangeCover) => {
                        let node = codeword::range(threshold.key, self.key_bits, level);
                        for bit in node.into_iter().flat_map(|node| self.code.ones(node)) {
                            map.add(output, word(column) + bit, 1);
                        }
                    }
                    // A comparison that always fails still shows the client a fair coin.
                    (None, Comparison::Blind) => map.set_constant(output, BELOW as u32),
                    (None, Comparison::RangeCover) => {}
                }
            }
        }
        map
    }

    /// The fresh map for one output of `select`. In lane `l`, the coin of place `p` will be its bit
    /// XOR `flips[l][p]`.
    pub(crate) fn blind_map(
        &self,
        places: &[Option<Placed>],
        output: usize,
        flips: &[&[bool]],
        rng: &mut impl CryptoRng,
    ) -> LinearMap {
        let count = self.groups.per_ciphertext();
        let mut place_of = vec![None; count];
        for place in (0..self.places).filter(|&place| self.group(place) / count == output) {
            place_of[self.group(place) % count] = Some(place);
        }
        let turns = [0, self.groups.height - 1];
        let tests = turns.map(|turn| [ABOVE, BELOW].map(|asked| self.tests(turn, asked)));

        let mut shuffle = Shuffle::new(self.groups, true);
        for (group, place) in place_of.into_iter().enumerate() {
            for lane in 0..self.groups.lanes.count {
                if let (Some(place), Some(flips)) = (place, flips.get(lane)) {
                    let turned = self.turn(place, &places[place]) != 0;
                    let tests = &tests[usize::from(turned)][usize::from(flips[place])];
                    shuffle.write((group, lane), tests, |_| false, rng);
                } else {
                    shuffle.write_random((group, lane), rng);
                }
            }
        }
        shuffle.finish()
    }

    /// The server's coins for one row and shard.
    pub(crate) fn flips(&self, rng: &mut impl CryptoRng) -> Vec<bool> {
        (0..self.places).map(|_| self.comparison == Comparison::Blind && rng.random()).collect()
    }

    /// For each digit, a form that is zero if all earlier digits are equal and this one is `asked`.
    fn tests(&self, turn: usize, asked: i32) -> Vec<Form> {
        let level = |digit| ((digit + turn) % self.groups.height) as u16;
        let test = |digit| {
            let earlier = (0..digit).map(|earlier| (level(earlier), EARLIER_LEVEL_WEIGHT));
            Form { constant: -asked, terms: earlier.chain([(level(digit), 1)]).collect() }
        };
        (0..self.groups.height).map(test).collect()
    }

    /// The level at which a place's first word lands. A column behind the place is reached in the
    /// next band, so its words arrive one level early.
    fn turn(&self, place: usize, placed: &Option<Placed>) -> usize {
        let spacing = self.groups.spacing();
        let behind =
            placed.is_some_and(|placed| placed.column % spacing < self.group(place) % spacing);
        if behind { self.groups.height - 1 } else { 0 }
    }

    fn order(&self, digit: u64, threshold: Key, level: usize) -> i32 {
        match digit.cmp(&self.digit(threshold, level)) {
            std::cmp::Ordering::Less => BELOW,
            std::cmp::Ordering::Equal if level + 1 < self.groups.height => 0,
            _ => ABOVE,
        }
    }

    fn digit(&self, key: Key, level: usize) -> u64 {
        key >> (self.key_bits - DIGIT_BITS * (level as u32 + 1)) & ((1 << DIGIT_BITS) - 1)
    }
}
