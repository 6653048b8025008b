//! One row's randomness.

use std::ops::Range;

use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use silentwood_bfv::{Modulus, Seed};

use super::drawn::Drawn;
use super::maps::SheetMaps;
use super::words::DrawnWords;
use crate::layout::{Exchange, Round, SheetLock, TrialSums, Wrapping};
use crate::plan::label::{Veil, duel_forms};

/// The flips, shuffles, factors and masks of one row or ticket. Secret.
///
/// Each kind has a stream of its own, which is read in the order of the positions. So the same seed
/// and slot give the same maps again, however many positions are drawn at a time.
pub(super) struct RowBlinding {
    /// 32 bits for each position: half for its factor, and half for its group's shuffle. And a
    /// lock's slopes.
    words: ChaCha12Rng,
    /// Masks, and the offsets of trees.
    residues: ChaCha12Rng,
    /// The veil, the flips, a lock's constants, and what a shuffle needs where 16 bits would be biased.
    others: ChaCha12Rng,
    /// By place.
    flips: Vec<u8>,
    /// The leaf at each level of each block, by its number there.
    order: Vec<u8>,
    veil: Option<Veil>,
    /// For each seat of the current limb, its constant so far: the base, less every tree's offset.
    constants: Vec<u64>,
    /// Of the constants of the lock under way.
    sums: TrialSums,
    /// What wraps the outputs after that lock.
    wrapping: Option<Wrapping>,
}

impl RowBlinding {
    /// That of one slot of the sheet or the book with this secret seed.
    pub fn new(maps: &SheetMaps, seed: &Seed, slot: usize) -> Self {
        let [words, residues, mut others] = [0, 1, 2].map(|kind| {
            let mut rng = ChaCha12Rng::from_seed(*seed);
            rng.set_stream(3 * slot as u64 + kind);
            rng
        });
        let sheet = &maps.sheet;
        let veil = sheet.layout.label.map(|label| Veil::draw(&label, &sheet.limbs, &mut others));
        let mut flips = vec![0; sheet.places()];
        others.fill(&mut flips[..]);
        flips.iter_mut().for_each(|flip| *flip &= 1);
        let order = Vec::with_capacity(sheet.layout.leaves.marks);
        let (constants, sums, wrapping) = Default::default();
        Self { words, residues, others, flips, order, veil, constants, sums, wrapping }
    }

    /// Draws the next words of a lock.
    pub fn draw_words(&mut self, lock: &SheetLock, count: usize, drawn: &mut DrawnWords) {
        drawn.draw(lock, count, [&mut self.words, &mut self.others]);
        self.sums.add_pins(&drawn.pins);
    }

    /// Draws the constants of its rests, from output `first` on. The last give its combination.
    pub fn draw_rests(&mut self, lock: &SheetLock, first: usize, constants: &mut [u64]) {
        Modulus::SLOTS.fill_uniform(constants, &mut self.others);
        self.sums.add_rests(constants);
        if first + constants.len() == lock.outputs() {
            self.wrapping = Some(std::mem::take(&mut self.sums).combination().wrapping());
        }
    }

    /// Draws what is added to the next outputs after a lock.
    pub fn draw_wrapping(&mut self, count: usize) -> impl Iterator<Item = u64> + use<> {
        self.wrapping.as_mut().expect("a lock's rests come first").draw(count)
    }

    /// Draws the maps of the next whole groups, in any round but that of the leaves.
    pub fn draw(
        &mut self,
        maps: &SheetMaps,
        exchange: &Exchange,
        positions: Range<usize>,
        drawn: &mut Drawn,
    ) {
        let (height, count) = (exchange.height, positions.len());
        self.choose_forms(maps, exchange, positions, drawn);

        let Drawn { forms, factors, .. } = drawn;
        factors.resize(count, 0);
        self.words.fill(&mut factors[..]);
        forms.clear();
        forms.extend((0..count).map(|position| (position & (height - 1)) as u8));
        // A verdict's level is the class.
        if !matches!(exchange.round, Round::Verdicts(_)) {
            for (forms, words) in forms.chunks_mut(height).zip(factors.chunks(height)) {
                shuffle(forms, words, &mut self.others);
            }
        }
        if let Round::Paths = exchange.round {
            self.order.extend(&*forms);
        }
        // The 2^16 values of a half word, with those from zero up moved by one.
        factors.iter_mut().for_each(|word| *word = (*word >> 16) + 1 + (*word >> 31));
    }

    /// Each group's forms, and the inputs that arrive negated.
    fn choose_forms(
        &self,
        maps: &SheetMaps,
        exchange: &Exchange,
        positions: Range<usize>,
        drawn: &mut Drawn,
    ) {
        let (height, Drawn { starts, own, signs, .. }) = (exchange.height, drawn);
        let groups = positions.start / height..positions.end / height;
        let veil = || self.veil.as_ref().expect("label rounds have a veil");
        let sign = |flipped: u8| 1 - 2 * flipped as i8;
        starts.clear();
        signs.clear();
        match exchange.round {
            Round::Paths => {
                starts.extend(groups.map(|block| maps.costs.start(block)));
                signs.extend(
                    maps.wires[positions].iter().map(|&place| sign(self.flips[place as usize])),
                );
            }
            Round::Duels(_) => {
                let mut forms = duel_forms();
                for duel in groups {
                    let flipped = veil().ask(duel, &mut forms);
                    starts.push(own.push(&forms));
                    signs.extend((0..height).map(|level| sign(flipped(level).into())));
                }
            }
            Round::Verdicts(label) => {
                for seat in groups {
                    let (forms, flipped) = veil().verdict(&label, seat);
                    starts.push(own.push(&forms));
                    signs.extend((0..height).map(|level| sign(flipped(level).into())));
                }
            }
            _ => {
                starts.extend(self.flips[groups].iter().map(|&flip| maps.tests.start(flip.into())));
                signs.resize(positions.len(), 1);
            }
        }
    }

    /// Draws what each mark of the next block adds to a score, by seat and then by level.
    ///
    /// As in an ordinary query, every tree gets a uniform offset, and padding a uniform value.
    pub fn draw_leaves(
        &mut self,
        maps: &SheetMaps,
        exchange: &Exchange,
        block: usize,
        weights: &mut [u64],
    ) {
        let (height, modulus, limb) = (exchange.height, exchange.modulus(), exchange.number);
        let (first, margins) = (block * height, exchange.outputs.len());
        let mut offsets = [0; 256];
        self.constants.resize(margins, 0);
        for (seat, weights) in weights.chunks_mut(height).enumerate() {
            let (margin, mask) = self.veil.as_ref().map_or((seat, 0), |veil| veil.seat(seat, limb));
            let (constant, score) = (&mut self.constants[seat], limb * margins + margin);
            if block == 0 {
                *constant = modulus.add(maps.bases[score], mask);
            }
            modulus.fill_uniform(&mut offsets[..height], &mut self.residues);
            let of_trees = offsets[..maps.sheet.layout.paths.block_trees].iter();
            *constant = of_trees.fold(*constant, |rest, &offset| modulus.subtract(rest, offset));

            let (amounts, which) =
                (&maps.amounts[score][first..][..height], &maps.offsets[first..][..height]);
            for (weight, &leaf) in weights.iter_mut().zip(&self.order[first..]) {
                let leaf = usize::from(leaf);
                *weight = modulus.add(amounts[leaf], offsets[usize::from(which[leaf])]);
            }
        }
    }

    /// The constant term of each seat's score, once all blocks are drawn.
    pub fn score_constants(&self) -> &[u64] {
        &self.constants
    }

    /// Draws the masks of a ticket's next outputs.
    pub fn draw_masks(&mut self, modulus: Modulus, masks: &mut [u64]) {
        modulus.fill_uniform(masks, &mut self.residues);
    }
}

/// Fisher and Yates's shuffle, exactly uniform. The low half of a word picks a place by Lemire's
/// method, and where that would be biased, `others` does.
fn shuffle(items: &mut [u8], words: &[i32], others: &mut ChaCha12Rng) {
    for (last, &word) in words.iter().enumerate().skip(1) {
        let count = last as u32 + 1;
        let scaled = u32::from(word as u16) * count;
        let rest = scaled & 0xffff;
        let is_biased = rest < count && rest < (1 << 16) % count;
        let place = if is_biased { others.random_range(0..count) } else { scaled >> 16 };
        items.swap(last, place as usize);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shuffle_gives_each_place_exactly_its_share_of_half_words() {
        for count in [2, 3, 7, 100, 255, 256] {
            let mut hits = vec![0; count];
            for half in 0..1 << 16 {
                // The earlier items stay where they are.
                let (mut words, mut items) =
                    (vec![0xffff; count], Vec::from_iter((0..count).map(|n| n as u8)));
                let mut others = ChaCha12Rng::from_seed([0; 32]);
                words[count - 1] = half;
                shuffle(&mut items, &words, &mut others);
                hits[usize::from(items[count - 1])] += usize::from(others.get_word_pos() == 0);
            }
            assert_eq!(hits, vec![(1 << 16) / count; count]);
        }
    }
}
