//! The [lock](super::combination) that each row has in an exchange of a sheet.
//!
//! A sheet has no copies, so only words are checked. A digit's word is the differences of its bits,
//! which are one-hot if the cell is present and zero if not. Other bits go in pairs, with their
//! product, which halves the pins:
//!
//! ```text
//! inputs   present  >= 1  >= 2 .. >= 15                       x  y  xy
//! word     present - (>= 1), (>= 1) - (>= 2), .., (>= 15)     x - xy, y - xy, xy
//! ```
//!
//! A row's lock wraps its outputs slot by slot, so it works under a ticket too. It cannot hide a
//! ciphertext's noise, which is left to the [fuses](super::fuses):
//!
//! ```text
//! replies   | fuses | pins, by word and trial | rests, by run of words and trial | outputs |
//! ```

use super::combination::TRIALS;
use super::compare::{DIGIT_STEPS, cell_bits};
use super::lock::WORD;

/// The products that one reply may sum.
pub(super) const LOCK_TERMS: usize = 256;
const PAIR: usize = 3;

/// The words of an exchange. Public.
#[derive(Clone, Copy, Debug)]
pub struct SheetLock {
    /// Their number.
    pub words: usize,
    /// Those of a cell, or `None` if they are pairs.
    digits: Option<usize>,
}

impl SheetLock {
    /// For the inputs of cells of so many digits, or of pairs.
    pub(super) fn new(inputs: usize, digits: Option<usize>) -> Self {
        let words = digits.map_or(inputs / PAIR, |digits| inputs / cell_bits(digits) * digits);
        Self { words, digits }
    }

    /// The inputs that so many bits take as pairs.
    pub(super) fn paired_len(bits: usize) -> usize {
        PAIR * bits.div_ceil(2)
    }

    /// Those inputs.
    pub(super) fn paired(bits: &[u8]) -> impl Iterator<Item = u8> {
        bits.chunks(2).flat_map(|pair| {
            let (x, y) = (pair[0], pair.get(1).copied().unwrap_or(0));
            [x, y, x & y]
        })
    }

    /// Where a bit lies among them.
    pub(crate) fn paired_at(bit: usize) -> usize {
        bit + bit / 2
    }

    /// The entries of a word, and the inputs that they follow from.
    pub fn length(&self) -> usize {
        self.digits.map_or(PAIR, |_| WORD)
    }

    /// Those inputs, among the exchange's.
    pub fn inputs(&self, word: usize) -> impl Iterator<Item = usize> + use<> {
        let (first, others) = self.first_inputs(word);
        std::iter::once(first).chain(others..others + self.length() - 1)
    }

    /// The first of them, and the second, which the others follow.
    #[inline(always)]
    fn first_inputs(&self, word: usize) -> (usize, usize) {
        match self.digits {
            Some(digits) => {
                let present = word / digits * cell_bits(digits);
                (present, present + 1 + word % digits * DIGIT_STEPS)
            }
            None => (PAIR * word, PAIR * word + 1),
        }
    }

    /// Writes a word's entries, given all of the exchange's inputs. They are not reduced.
    #[inline(always)]
    pub(crate) fn read_entries(&self, word: usize, inputs: &[u64], entries: &mut [i32; WORD]) {
        let (first, others) = self.first_inputs(word);
        let less = |input: usize, other: usize| inputs[input].wrapping_sub(inputs[other]) as i32;
        if self.digits.is_some() {
            let steps = &inputs[others..][..DIGIT_STEPS];
            (entries[0], entries[DIGIT_STEPS]) =
                (less(first, others), steps[DIGIT_STEPS - 1] as i32);
            for entry in 1..DIGIT_STEPS {
                entries[entry] = steps[entry - 1].wrapping_sub(steps[entry]) as i32;
            }
        } else {
            let product = others + 1;
            entries[..PAIR].copy_from_slice(&[
                less(first, product),
                less(others, product),
                inputs[product] as i32,
            ]);
        }
    }

    /// Turns weights of those entries into weights of the inputs.
    #[inline(always)]
    pub(crate) fn weigh_inputs<const N: usize>(&self, weights: &mut [[i32; N]]) {
        for turn in (1..weights.len()).rev() {
            let (from, other) =
                if self.digits.is_some() { (turn, turn - 1) } else { (2, turn - 1) };
            let other = weights[other];
            weights[from].iter_mut().zip(other).for_each(|(x, other)| *x = x.wrapping_sub(other));
        }
    }

    /// The pins of all words.
    pub fn pins(&self) -> usize {
        TRIALS * self.words
    }

    /// The first of the rests that a word adds to, counted from the first pin.
    pub fn rests_of(&self, word: usize) -> usize {
        self.pins() + TRIALS * (word / (LOCK_TERMS / self.length()))
    }

    /// The pins and rests.
    pub fn outputs(&self) -> usize {
        self.rests_of(self.words - 1) + TRIALS
    }

    /// The products in all of them.
    pub fn terms(&self) -> usize {
        2 * self.pins() * self.length()
    }
}
