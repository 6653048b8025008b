//! The lock of one exchange of a sheet, which [`SheetLock`] describes.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use silentwood_bfv::{Ciphertext, EvaluationKeys, Hidden, Operand, SlotwiseRing};
use silentwood_core::layout::{Exchange, SheetLock, TRIALS};
use silentwood_core::plan::sheet::SheetMaps;

use super::slots::{Slots, TERMS_PER_THREAD};
use crate::streaming::{ciphertexts_per_step, threads};

/// An exchange's lock, while it is computed and sent.
pub struct Locking {
    lock: SheetLock,
    /// The sums so far, until they are sent.
    rests: Vec<Ciphertext>,
    /// The next of the lock's outputs.
    output: usize,
}

/// All that the client has sent in an exchange. Either `held` or `operands` is empty.
pub struct Inputs<'a> {
    pub exchange: &'a Exchange,
    pub ring: &'a SlotwiseRing,
    pub keys: &'a EvaluationKeys,
    pub held: &'a [Ciphertext],
    pub operands: &'a [Operand],
}

impl Locking {
    pub fn new(lock: SheetLock, ring: &SlotwiseRing) -> Self {
        Self { lock, rests: vec![ring.empty_sum(); lock.outputs() - lock.pins()], output: 0 }
    }

    /// The next pins or rests. `None` once all are out.
    pub fn next(
        &mut self,
        maps: &SheetMaps,
        slots: &mut Slots,
        inputs: &Inputs,
    ) -> Option<Vec<Hidden>> {
        let (lock, first) = (self.lock, self.output);
        if first == lock.outputs() {
            None
        } else if first < lock.pins() {
            let count = threads() * (TERMS_PER_THREAD / (2 * TRIALS * lock.length()));
            let words = first / TRIALS..lock.words.min(first / TRIALS + count);
            slots.runs.par_iter_mut().for_each(|run| run.draw_words(maps, &lock, words.clone()));
            self.output = TRIALS * words.end;
            Some(self.pins(slots, inputs, words))
        } else {
            self.output = lock.outputs().min(first + ciphertexts_per_step());
            slots.runs.par_iter_mut().for_each(|run| run.draw_rests(&lock, first..self.output));
            let rests = self.rests.par_drain(..self.output - first).zip(first..self.output);
            Some(rests.map(|(sum, output)| inputs.hide(slots, output, sum)).collect())
        }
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
