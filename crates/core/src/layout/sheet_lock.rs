//! The guard of one exchange of a sheet: a [lock](super::combination) for each row, and *fuses* for all.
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
//! A row's lock wraps its outputs slot by slot, so it works under a ticket too, but it cannot hide a
//! ciphertext's noise. A fuse is a uniform plaintext plus the noise of some inputs, turned up. All
//! fuses together give the combination that the bytes of the other replies are wrapped in:
//!
//! ```text
//! replies   | fuses | pins, by word and trial | rests, by run of words and trial | outputs |
//! ```

use super::combination::TRIALS;
use super::lock::WORD;
use super::sheet::{DIGIT_STEPS, cell_bits};

/// The products that one reply may sum.
pub(super) const LOCK_TERMS: usize = 256;
/// The inputs of one fuse. Each is twice as noisy there as in a product.
pub const FUSE_INPUTS: usize = LOCK_TERMS / 2;
const PAIR: usize = 3;

/// The words of an exchange. Public.
#[derive(Clone, Copy, Debug)]
pub struct SheetLock {
    /// Their number.
    pub words: usize,
    /// The fuses of their inputs.
    pub fuses: usize,
    /// Those of a cell, or `None` if they are pairs.
    digits: Option<usize>,
}

impl SheetLock {
    /// For the inputs of cells of so many digits, or of pairs.
    pub(super) fn new(inputs: usize, digits: Option<usize>) -> Self {
        let words = digits.map_or(inputs / PAIR, |digits| inputs / cell_bits(digits) * digits);
        Self { words, fuses: inputs.div_ceil(FUSE_INPUTS), digits }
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
        let (first, others) = match self.digits {
            Some(digits) => {
                let present = word / digits * cell_bits(digits);
                (present, present + 1 + word % digits * DIGIT_STEPS)
            }
            None => (PAIR * word, PAIR * word + 1),
        };
        std::iter::once(first).chain(others..others + self.length() - 1)
    }

    /// Turns weights of a word's entries into weights of its inputs.
    #[inline(always)]
    pub(crate) fn weigh_inputs<const N: usize>(&self, weights: &mut [[i32; N]]) {
        let mut subtract = |from: usize, other: usize| {
            weights[from] =
                std::array::from_fn(|n| weights[from][n].wrapping_sub(weights[other][n]));
        };
        match self.digits {
            Some(_) => (1..WORD).rev().for_each(|entry| subtract(entry, entry - 1)),
            None => (0..2).for_each(|entry| subtract(2, entry)),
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
