//! The compare round: from a row's keys to one bit per threshold.
//!
//! Each threshold has a *place*: a group with one level per codeword of a key. A fixed map, `select`,
//! takes the inner product of the client's codeword and the server's at every level.
//!
//! **Blind.** Words are one-hot 4-bit digits, all zero for a missing cell. Each level gets its
//! digit's *relation* to the threshold's: 0 if equal, and else below or above. The first that is not
//! 0 decides. A secret *flip* says which of the two the server asks about, and a fresh map leaves a
//! zero in the group if that is the one, and none otherwise. So the client sees a fair *coin*.
//!
//! **Range cover.** Words are the point and range encodings of [`codeword`]. A level reaches the
//! code's weight only where they agree, which the equality operator turns into a bit.

use super::caps::{Caps, Comparison};
use crate::codeword::{self, ConstantWeightCode};
use crate::compression::{Compression, Stack};
use crate::key::{Key, MISSING};
use crate::linear::{Groups, Lanes, Shape};
use crate::schema::Schema;

pub(super) const DIGIT_BITS: u32 = 4;
/// The bits that stand for one digit in a sheet.
pub(crate) const DIGIT_STEPS: usize = (1 << DIGIT_BITS) - 1;

/// Those that stand for a cell of so many digits.
pub(crate) fn cell_bits(digits: usize) -> usize {
    1 + digits * DIGIT_STEPS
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
    pub(crate) key_bits: u32,
    query: Compression,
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
        self.lay_out(&self.code.words(words))
    }

    /// The same from the entries of its words, by feature and then by level.
    pub fn lay_out(&self, entries: &[u32]) -> Vec<u32> {
        self.query.compress(entries)
    }

    /// For each position of that message, the number of the bit that lies there.
    pub(super) fn entries(&self) -> Vec<usize> {
        let bits = self.query.features * self.groups.height * self.code.length;
        let entries = self.lay_out(&Vec::from_iter(0..bits as u32));
        entries.into_iter().map(|entry| entry as usize).collect()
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

    /// The group of a place. Places are spread evenly, so that each feature has some nearby:
    ///
    /// ```text
    /// group   0  1  2  3  4  5  6  7
    /// place   0  .  1  .  .  2  .  .
    /// ```
    pub fn group(&self, place: usize) -> usize {
        place * self.select.outputs * self.groups.per_ciphertext() / self.places
    }

    /// The stacks that a place can read: those in its strip of each source whose whole word lies in
    /// the window of `select`, which starts at the place and runs on into the next band.
    ///
    /// ```text
    /// | a a a b b b c c c | a a a b b b c c c |
    ///           [-----------------]              a window of 9 holds c and a, but not b
    ///           ^ the place
    /// ```
    pub(crate) fn reach(&self, place: usize) -> impl Iterator<Item = Stack> {
        let (group, spacing) = (self.group(place), self.groups.spacing());
        let (output, strip) = (group / spacing / 2, group / spacing % 2);
        let strips = self.select.sources_of(output);
        let strips = strips.map(move |from| 2 * from.input + (strip ^ usize::from(from.swapped)));
        strips.flat_map(|strip| self.query.stacks(strip)).filter(move |stack| {
            // The spacing is a power of two.
            let ahead_of_place = stack.start.wrapping_sub(group) & (spacing - 1);
            ahead_of_place + self.code.length <= self.select.width
        })
    }

    /// The digit of a key at a level. Level 0 has the highest.
    pub(crate) fn digit(&self, key: Key, level: usize) -> u64 {
        key >> (self.key_bits - DIGIT_BITS * (level as u32 + 1)) & ((1 << DIGIT_BITS) - 1)
    }
}
