//! The fresh maps of neighbouring rows, turned round so that each weight of theirs fills some slots.
//!
//! ```text
//! as drawn      row 0: level 0, level 1, ..      row 1: level 0, level 1, ..
//! as stored     level 0: row 0, row 1, ..        level 1: row 0, row 1, ..
//! ```

use std::ops::Range;

use silentwood_bfv::{Modulus, Seed};

use super::dense::{DenseForms, residue};
use super::drawn::Drawn;
use super::maps::SheetMaps;
use super::row::RowBlinding;
use super::words::DrawnWords;
use crate::layout::{Exchange, Round, SheetLock, TRIALS};

/// The most rows in a run. With a power of two, a row's levels would fight over one cache set.
pub const RUN_ROWS: usize = 272;

/// What the slots of a sheet hold, and so what is added to the sums of products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Rows, which get each map's constants.
    Rows,
    /// The pads of a book of tickets, which get masks.
    Tickets,
}

/// Some slots of a sheet, with the part of their maps that was drawn last. Secret.
pub struct RowRun {
    rows: Vec<RowBlinding>,
    purpose: Purpose,
    /// The first position that was drawn.
    first: usize,
    own: DenseForms,
    /// Each is its group's start plus its number there.
    forms: Vec<u32>,
    factors: Vec<i32>,
    signs: Vec<i8>,
    constants: Vec<u64>,
    /// By seat, level and row.
    leaf_weights: Vec<u64>,
    /// By word, input, pin or rest, trial and row.
    lock_weights: Vec<i32>,
}

impl RowRun {
    /// These slots of the sheet or the book with this secret seed.
    pub fn new(maps: &SheetMaps, seed: &Seed, slots: Range<usize>, purpose: Purpose) -> Self {
        assert!(slots.len() <= RUN_ROWS);
        let rows = slots.map(|slot| RowBlinding::new(maps, seed, slot)).collect();
        let (forms, factors, signs, constants, leaf_weights, lock_weights) = Default::default();
        let (first, own) = (0, DenseForms::new(0));
        Self {
            rows,
            purpose,
            first,
            own,
            forms,
            factors,
            signs,
            constants,
            leaf_weights,
            lock_weights,
        }
    }

    /// Draws the next words of a lock, and the constants of their pins.
    pub fn draw_words(&mut self, maps: &SheetMaps, lock: &SheetLock, words: Range<usize>) {
        let (rows, mut drawn) = (self.rows.len(), DrawnWords::default());
        let mut weights = vec![[0; _]; words.len() * lock.length()];
        self.first = TRIALS * words.start;
        self.constants.resize(TRIALS * words.len() * rows, 0);
        self.lock_weights.resize(2 * lock.length() * self.constants.len(), 0);
        for (number, row) in self.rows.iter_mut().enumerate() {
            row.draw_words(lock, words.len(), &mut drawn);
            drawn.weights(maps.kernel, lock, &mut weights);
            if self.purpose == Purpose::Tickets {
                row.draw_masks(Modulus::SLOTS, &mut drawn.pins);
            }
            turn(&mut self.constants, (number, rows), drawn.pins.iter().copied());
            turn(&mut self.lock_weights, (number, rows), weights.as_flattened().iter().copied());
        }
    }

    /// Writes each row's weight of a word's input: in a pin that was drawn, or in that trial's rest.
    pub fn lock_weights(
        &self,
        lock: &SheetLock,
        (pin, input): (usize, usize),
        is_rest: bool,
        slots: &mut [u64],
    ) {
        let input = (pin - self.first) / TRIALS * lock.length() + input;
        let weight = (2 * input + usize::from(is_rest)) * TRIALS + pin % TRIALS;
        let weights = &self.lock_weights[weight * self.rows.len()..];
        slots.iter_mut().zip(weights).for_each(|(slot, &weight)| *slot = (weight as u32).into());
    }

    /// Draws the constants of the next rests, given by their numbers among the lock's outputs.
    pub fn draw_rests(&mut self, lock: &SheetLock, outputs: Range<usize>) {
        let (mut constants, rows) = (vec![0; outputs.len()], self.rows.len());
        self.first = outputs.start;
        self.constants.resize(constants.len() * rows, 0);
        for (number, row) in self.rows.iter_mut().enumerate() {
            row.draw_rests(lock, outputs.start, &mut constants);
            if self.purpose == Purpose::Tickets {
                row.draw_masks(Modulus::SLOTS, &mut constants);
            }
            turn(&mut self.constants, (number, rows), constants.iter().copied());
        }
    }

    /// Draws the maps of the next whole groups, in any round but that of the leaves.
    pub fn draw(&mut self, maps: &SheetMaps, exchange: &Exchange, positions: Range<usize>) {
        let (count, rows, shift) = (positions.len(), self.rows.len(), exchange.height.ilog2());
        self.first = positions.start;
        self.forms.resize(count * rows, 0);
        self.factors.resize(count * rows, 0);
        self.signs.resize(count * rows, 0);
        self.constants.resize(count * rows, 0);

        // What the fixed map makes of zeros.
        let fixed = |at: usize| match exchange.round {
            Round::Compare => maps.relations[at].constant.into(),
            _ => 0,
        };
        let fixed: Vec<i32> = positions.clone().map(fixed).collect();
        let (mut drawn, mut values, mut constants) =
            (Drawn::new(exchange), fixed.clone(), vec![0; count]);
        for (number, row) in self.rows.iter_mut().enumerate() {
            row.draw(maps, exchange, positions.clone(), &mut drawn);
            if self.purpose == Purpose::Rows {
                values.copy_from_slice(&fixed);
                drawn.apply(maps, exchange, &mut values);
                constants.iter_mut().zip(&values).for_each(|(out, &value)| *out = value as u64);
                if exchange.lock.is_some() {
                    let wrapped = constants.iter_mut().zip(row.draw_wrapping(count));
                    wrapped.for_each(|(x, wrapping)| *x = Modulus::SLOTS.add(*x, wrapping));
                }
            } else {
                row.draw_masks(exchange.modulus(), &mut constants);
            }
            let forms = drawn.forms.iter().enumerate();
            let forms = forms.map(|(at, &form)| drawn.starts[at >> shift] + u32::from(form));
            turn(&mut self.forms, (number, rows), forms);
            turn(&mut self.factors, (number, rows), drawn.factors.iter().copied());
            turn(&mut self.signs, (number, rows), drawn.signs.iter().copied());
            turn(&mut self.constants, (number, rows), constants.iter().copied());
        }
        self.own = drawn.own;
    }

    /// Writes each row's weight of a level of its group in an output that was drawn.
    pub fn weights(
        &self,
        maps: &SheetMaps,
        exchange: &Exchange,
        (output, level): (usize, usize),
        slots: &mut [u64],
    ) {
        let of_form = maps.forms(exchange.round, &self.own).weights(level);
        let signs = self.of(&self.signs, (output & !(exchange.height - 1)) + level);
        let (forms, factors) = (self.of(&self.forms, output), self.of(&self.factors, output));
        let mut weights = [0; RUN_ROWS];
        weights.iter_mut().zip(forms).for_each(|(weight, &form)| *weight = of_form[form as usize]);
        maps.kernel.run(
            #[inline(always)]
            || {
                let rows = weights.iter().zip(signs).zip(factors);
                for (slot, ((&weight, &sign), &factor)) in slots.iter_mut().zip(rows) {
                    let weight = i32::from(weight.wrapping_mul(sign.into()));
                    *slot = (residue(weight.wrapping_mul(factor)) as u32).into();
                }
            },
        );
    }

    /// Writes each row's constant of an output that was drawn.
    pub fn constants(&self, output: usize, slots: &mut [u64]) {
        slots.copy_from_slice(self.of(&self.constants, output));
    }

    /// Draws the weights of the next block's marks.
    pub fn draw_leaves(&mut self, maps: &SheetMaps, exchange: &Exchange, block: usize) {
        let (mut weights, rows) =
            (vec![0; exchange.outputs.len() * exchange.height], self.rows.len());
        self.leaf_weights.resize(weights.len() * rows, 0);
        for (number, row) in self.rows.iter_mut().enumerate() {
            row.draw_leaves(maps, exchange, block, &mut weights);
            turn(&mut self.leaf_weights, (number, rows), weights.iter().copied());
        }
    }

    /// Writes what the mark at a level of that block adds to each row's score in a seat.
    pub fn leaf_weights(
        &self,
        exchange: &Exchange,
        (seat, level): (usize, usize),
        slots: &mut [u64],
    ) {
        let rows = self.rows.len();
        slots
            .copy_from_slice(&self.leaf_weights[(seat * exchange.height + level) * rows..][..rows]);
    }

    /// Draws the constants of the scores, after the last block.
    pub fn draw_scores(&mut self, exchange: &Exchange) {
        let (mut constants, rows) = (vec![0; exchange.outputs.len()], self.rows.len());
        self.first = exchange.outputs.start;
        self.constants.resize(constants.len() * rows, 0);
        for (number, row) in self.rows.iter_mut().enumerate() {
            match self.purpose {
                Purpose::Rows => constants.copy_from_slice(row.score_constants()),
                Purpose::Tickets => row.draw_masks(exchange.modulus(), &mut constants),
            }
            turn(&mut self.constants, (number, rows), constants.iter().copied());
        }
    }

    fn of<'a, T>(&self, values: &'a [T], position: usize) -> &'a [T] {
        &values[(position - self.first) * self.rows.len()..][..self.rows.len()]
    }
}

/// Stores the values of one of so many rows.
fn turn<T>(stored: &mut [T], (row, rows): (usize, usize), values: impl Iterator<Item = T>) {
    values.enumerate().for_each(|(position, value)| stored[position * rows + row] = value);
}
