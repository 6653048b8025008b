//! The guard of one exchange of a sheet, which [`SheetLock`] describes.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use silentwood_bfv::{Ciphertext, EvaluationKeys, Hidden, Operand, SlotwiseRing, rng};
use silentwood_core::layout::{
    Combination, Combining, Exchange, FUSE_INPUTS, SHEET_ROWS, SheetLock, TRIALS,
};
use silentwood_core::plan::sheet::SheetMaps;

use super::slots::{Slots, TERMS_PER_THREAD};
use crate::streaming::{ciphertexts_per_step, threads};

/// An exchange's fuses and lock, while they are computed and sent.
pub struct Guarding {
    lock: SheetLock,
    /// The sums so far, until they are sent.
    fuses: Vec<Ciphertext>,
    rests: Vec<Ciphertext>,
    /// The next of the lock's outputs.
    output: usize,
    /// That of the fuses, once they are sent.
    combination: Option<Combination>,
    /// The exchange's replies so far.
    replies: usize,
}

/// All that the client has sent in an exchange. Either `held` or `operands` is empty.
pub struct Inputs<'a> {
    pub exchange: &'a Exchange,
    pub ring: &'a SlotwiseRing,
    pub keys: &'a EvaluationKeys,
    pub held: &'a [Ciphertext],
    pub operands: &'a [Operand],
}

impl Guarding {
    pub fn new(lock: SheetLock, ring: &SlotwiseRing) -> Self {
        let [fuses, rests] =
            [lock.fuses, lock.outputs() - lock.pins()].map(|count| vec![ring.empty_sum(); count]);
        Self { lock, fuses, rests, output: 0, combination: None, replies: 0 }
    }

    /// Adds the noise of the inputs from number `first` on to their fuses.
    pub fn take(&mut self, ring: &SlotwiseRing, first: usize, inputs: &[Ciphertext]) {
        let noises = inputs.par_iter().map(|input| ring.ring().noise_alone(input, 1, &mut rng()));
        for (noise, input) in noises.collect::<Vec<_>>().iter().zip(first..) {
            ring.ring().add_to(&mut self.fuses[input / FUSE_INPUTS], noise);
        }
    }

    /// Whether only the exchange's own outputs are left.
    pub fn is_sent(&self) -> bool {
        self.output == self.lock.outputs()
    }

    /// The next replies: the fuses, some pins or some rests.
    pub fn next(&mut self, maps: &SheetMaps, slots: &mut Slots, inputs: &Inputs) -> Vec<Hidden> {
        let (lock, first) = (self.lock, self.output);
        if self.combination.is_none() {
            self.fuses(inputs)
        } else if first < lock.pins() {
            let count = threads() * (TERMS_PER_THREAD / (2 * TRIALS * lock.length()));
            let words = first / TRIALS..lock.words.min(first / TRIALS + count);
            slots.runs.par_iter_mut().for_each(|run| run.draw_words(maps, &lock, words.clone()));
            self.output = TRIALS * words.end;
            self.pins(slots, inputs, words)
        } else {
            self.output = lock.outputs().min(first + ciphertexts_per_step());
            slots.runs.par_iter_mut().for_each(|run| run.draw_rests(&lock, first..self.output));
            let rests = self.rests.par_drain(..self.output - first).zip(first..self.output);
            rests.map(|(sum, output)| inputs.hide(slots, output, sum)).collect()
        }
    }

    /// Wraps the next replies, unless they are fuses.
    pub fn wrap(&mut self, replies: &mut [Vec<u8>]) {
        let first = self.replies.checked_sub(self.lock.fuses);
        if let Some((combination, first)) = self.combination.as_ref().zip(first) {
            replies
                .par_iter_mut()
                .enumerate()
                .for_each(|(n, bytes)| combination.wrap(first + n, bytes));
        }
        self.replies += replies.len();
    }

    fn fuses(&mut self, Inputs { exchange, ring, keys, .. }: &Inputs) -> Vec<Hidden> {
        let (mut plaintexts, mut combining) =
            (vec![0; self.fuses.len() * SHEET_ROWS], Combining::default());
        exchange.modulus().fill_uniform(&mut plaintexts, &mut rng());
        combining.add(&plaintexts);
        self.combination = Some(combining.finish());
        let fuses = self.fuses.par_drain(..).zip(plaintexts.par_chunks(SHEET_ROWS));
        fuses.map(|(sum, own)| ring.hide(sum, |slots| slots.copy_from_slice(own), keys)).collect()
    }

    /// The pins of some words that were drawn. Their other terms go to the rests.
    fn pins(&mut self, slots: &Slots, inputs: &Inputs, words: Range<usize>) -> Vec<Hidden> {
        let (lock, ring) = (&self.lock, inputs.ring);
        let of_word = |word: usize| {
            let operands: Vec<_> = lock.inputs(word).map(|input| inputs.operand(input)).collect();
            let operands: Vec<&Operand> = operands.iter().map(AsRef::as_ref).collect();
            let sum = |pin, is_rest| {
                let mut sum = ring.empty_sum();
                ring.accumulate(&mut sum, &operands, |input, weights| {
                    slots.fill(weights, |run, own| {
                        run.lock_weights(lock, (pin, input), is_rest, own)
                    });
                });
                sum
            };
            let pins = (TRIALS * word..TRIALS * (word + 1)).into_par_iter();
            let both = |pin| (inputs.hide(slots, pin, sum(pin, false)), sum(pin, true));
            pins.map(both).collect::<Vec<_>>()
        };
        let both: Vec<_> = words.clone().into_par_iter().map(of_word).collect();
        let mut pins = Vec::new();
        for (word, trials) in words.zip(both) {
            let rests = &mut self.rests[lock.rests_of(word) - lock.pins()..];
            for ((pin, terms), rest) in trials.into_iter().zip(rests) {
                ring.ring().add_to(rest, &terms);
                pins.push(pin);
            }
        }
        pins
    }
}

impl Inputs<'_> {
    fn operand(&self, input: usize) -> Cow<'_, Operand> {
        let made = || Cow::Owned(self.ring.operand(self.held[input].clone()));
        self.operands.get(input).map_or_else(made, Cow::Borrowed)
    }

    fn hide(&self, slots: &Slots, output: usize, sum: Ciphertext) -> Hidden {
        self.ring.hide(
            sum,
            |constants| slots.constants(self.exchange, output, constants),
            self.keys,
        )
    }
}
