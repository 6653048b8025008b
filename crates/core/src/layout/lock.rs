//! The lock of an ordinary query's message: which of its slots are [pins and rests](super::combination).
//!
//! Each of the client's ciphertexts goes through one *window* map, in which position `p` belongs to
//! trial `p mod 8`. A word of the compare round has room there for all of its pins:
//!
//! ```text
//! input    .. the word before | 0 1 2 3 4 5 6 7 8 9 a b c d e f | the next word ..
//! output      .. P P P P P P P  P r r r r r r r r                   the pins P read the word
//!                                   [-----------------------------]  a rest r reads the next 16
//! ```
//!
//! A bit needs eight pins too, so there the window map gives only rests, each of the next 8 inputs.
//! The pins come from maps that move nothing, in which each copy of a bit is another trial:
//!
//! ```text
//! input         x y | y x | x y          three copies take three maps
//! trials        0 0   1 1   2 2
//!               3 3   4 4   5 5
//!               6 6   7 7   0 0
//! ```

use std::collections::HashMap;

use super::combination::{Combination, TRIALS, TrialSums};
use super::compare::DIGIT_BITS;
use super::query::{Layout, Round};
use crate::linear::{Groups, Lanes, Shape};

/// The entries of a word of the compare round.
pub(crate) const WORD: usize = 1 << DIGIT_BITS;

/// The lock of one message. Public.
#[derive(Clone, Copy, Debug)]
pub struct LockLayout {
    /// The message's round.
    pub round: Round,
    /// The shape of the first map of each ciphertext.
    pub window: Shape,
    /// The maps of each that follow it.
    pub pin_maps: usize,
    /// The ciphertexts that hold copies of each other's entries.
    pub section: usize,
    /// Those of the message.
    pub inputs: usize,
    /// The copies that every entry has at least.
    copies: usize,
    /// In the label rounds, the groups before they repeat.
    groups: usize,
}

/// Which entry a position of a section holds.
#[derive(Clone, Copy, Debug)]
pub struct Copied {
    /// The position of its first copy.
    pub original: usize,
    /// The copies before this one.
    pub number: usize,
}

impl Layout {
    /// The lock of a round's message, if the model is guarded. Marks have none: whatever they are,
    /// a reply has only one number for each score.
    pub fn lock(&self, round: Round, rows: usize) -> Option<LockLayout> {
        let Self { compare, paths, shards, .. } = self;
        let bundles = |lanes: Lanes| rows.div_ceil(lanes.count);
        // The lanes, the ciphertexts of a section, the sections, the copies and the groups.
        let repeating = |layout: Groups, groups: usize, copies: usize| {
            let section = groups.div_ceil(layout.per_ciphertext());
            (layout.lanes, section, 1, section * layout.per_ciphertext() / groups * copies, groups)
        };
        let (lanes, section, sections, copies, groups) = match round {
            _ if !self.is_guarded => return None,
            Round::RangeCover | Round::Leaves => return None,
            Round::Compare => {
                let Shape { lanes, inputs, .. } = compare.select;
                (lanes, inputs, bundles(lanes), 1, 0)
            }
            Round::Paths => {
                let Shape { lanes, inputs, .. } = paths.route;
                (lanes, inputs, bundles(lanes) * shards, paths.whole_copies(), 0)
            }
            Round::Duels(label) => repeating(label.duels, rows * label.duels_per_row(), 1),
            Round::Verdicts(label) => repeating(label.verdicts, rows * label.seats, 2),
        };
        let (width, pin_maps) = match round {
            Round::Compare => (WORD + TRIALS - 1, 0),
            _ => (TRIALS, TRIALS.div_ceil(copies)),
        };
        let window = Shape { lanes, inputs: 1, outputs: 1, sources: 1, stride: 1, width };
        let inputs = section * sections;
        Some(LockLayout { round, window, pin_maps, section, inputs, copies, groups })
    }
}

impl LockLayout {
    /// The shapes of one ciphertext's maps, in order.
    pub fn shapes(&self) -> impl Iterator<Item = Shape> + use<> {
        let pins = std::iter::repeat_n(Shape { width: 1, ..self.window }, self.pin_maps);
        std::iter::once(self.window).chain(pins)
    }

    /// The ciphertexts that the lock adds to a reply.
    pub fn outputs(&self) -> usize {
        self.inputs * (1 + self.pin_maps)
    }

    /// For a position of a window map that holds a pin, how far ahead its word starts.
    pub fn pin_at(&self, position: usize) -> Option<usize> {
        let ahead = position.wrapping_neg() % WORD;
        (self.pin_maps == 0 && ahead < TRIALS).then_some(ahead)
    }

    /// The trial of a copy's pin in one of the pin maps.
    pub fn trial(&self, pin_map: usize, copy: Copied) -> usize {
        (pin_map * self.copies + copy.number) % TRIALS
    }

    /// What each position of a section holds. A spare one is a bit of its own.
    pub fn copies(&self, layout: &Layout, bit_layout: &[Option<u32>]) -> Vec<Copied> {
        let mut entries = vec![None; self.section * self.window.lanes.positions()];
        let mut fill = |groups: Groups, entry: &dyn Fn(usize, usize) -> Option<usize>| {
            for group in 0..self.section * groups.per_ciphertext() {
                for level in 0..groups.height {
                    entries[groups.position(group, level)] = entry(group % self.groups, level);
                }
            }
        };
        match self.round {
            Round::Duels(label) => {
                fill(label.duels, &|duel, level| Some(duel * label.duels.height + level));
            }
            Round::Verdicts(label) => fill(label.verdicts, &|group, level| {
                let duel = label.duel_at(group % label.seats, level)?;
                Some(group / label.seats * label.duels_per_row() + duel)
            }),
            Round::Paths => entries = bit_layout.iter().map(|&at| Some(at? as usize)).collect(),
            _ => entries = layout.compare.entries().into_iter().map(Some).collect(),
        }
        let mut last = HashMap::with_capacity(entries.len());
        let copy = |(original, entry): (usize, Option<usize>)| {
            let first = Copied { original, number: 0 };
            let Some(entry) = entry else { return first };
            *last.entry(entry).and_modify(|copy: &mut Copied| copy.number += 1).or_insert(first)
        };
        entries.into_iter().enumerate().map(copy).collect()
    }

    /// The combination that the slots of all of a lock's outputs give.
    pub fn combination(&self, copies: &[Copied], outputs: &[impl AsRef<[u32]>]) -> Combination {
        let (lanes, mut sums) = (self.window.lanes, TrialSums::default());
        let copies = copies.chunks(lanes.positions()).cycle();
        for (outputs, copies) in outputs.chunks(1 + self.pin_maps).zip(copies) {
            for (position, slots) in outputs[0].as_ref().chunks(lanes.count).enumerate() {
                let is_pin = self.pin_at(position).is_some();
                let add = if is_pin { TrialSums::add_pin } else { TrialSums::add_rest };
                slots.iter().for_each(|&slot| add(&mut sums, position % TRIALS, slot));
            }
            for (pin_map, pins) in outputs[1..].iter().enumerate() {
                for (slots, &copy) in pins.as_ref().chunks(lanes.count).zip(copies) {
                    slots.iter().for_each(|&slot| sums.add_pin(self.trial(pin_map, copy), slot));
                }
            }
        }
        sums.combination()
    }
}
