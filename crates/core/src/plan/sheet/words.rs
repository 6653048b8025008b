//! One row's pins and rests of some words, which [`SheetLock`] describes.

use std::ops::Range;

use rand::RngExt;
use rand::rngs::ChaCha12Rng;
use silentwood_bfv::{Kernel, Modulus};

use super::dense::{centred, residue};
use crate::layout::{SheetLock, TRIALS, WORD};

/// An input's weights: in its word's pin of each trial, and then in the rest of each.
pub(super) type InputWeights = [i32; 2 * TRIALS];

/// The lock's maps of some words. Secret.
#[derive(Default)]
pub(super) struct DrawnWords {
    /// Residues, by word and then by input.
    pub weights: Vec<InputWeights>,
    /// The constant of each pin.
    pub pins: Vec<u64>,
    slopes: Vec<i16>,
}

impl DrawnWords {
    /// Draws so many words: their slopes from one stream, and their constants from another.
    pub fn draw(
        &mut self,
        kernel: Kernel,
        (lock, words): (&SheetLock, usize),
        [slopes, constants]: [&mut ChaCha12Rng; 2],
    ) {
        let length = lock.length();
        self.pins.resize(words * TRIALS, 0);
        Modulus::SLOTS.fill_uniform(&mut self.pins, constants);
        // One residue is never a slope, which costs a trial nothing that counts.
        self.slopes.resize(words * length * TRIALS, 0);
        slopes.fill(&mut self.slopes[..]);
        self.weights.resize(words * length, [0; _]);

        let slopes = self.slopes.as_chunks::<TRIALS>().0.chunks(length);
        let words =
            self.weights.chunks_mut(length).zip(slopes).zip(self.pins.as_chunks::<TRIALS>().0);
        kernel.run(
            #[inline(always)]
            || {
                for ((weights, slopes), pins) in words {
                    let twice = pins.map(|k| (k as i32) << 1);
                    for (weights, slopes) in weights.iter_mut().zip(slopes) {
                        for trial in 0..TRIALS {
                            let a = i32::from(slopes[trial]);
                            let other = centred(a.wrapping_add(twice[trial]));
                            weights[trial] = a;
                            weights[TRIALS + trial] = residue(a.wrapping_neg().wrapping_mul(other));
                        }
                    }
                    lock.weigh_inputs(weights);
                    weights.as_flattened_mut().iter_mut().for_each(|x| *x = residue(*x));
                }
            },
        );
    }

    /// The lock's outputs without their constants, not yet reduced, if these are all its words.
    pub fn apply(&self, kernel: Kernel, lock: &SheetLock, inputs: &[u64]) -> Vec<u64> {
        let mut outputs = vec![0u64; lock.outputs()];
        let trials = |first: usize| -> Range<usize> { first..first + TRIALS };
        kernel.run(
            #[inline(always)]
            || {
                for (word, weights) in self.weights.chunks(lock.length()).enumerate() {
                    let (mut sums, mut values) = ([0u64; 2 * TRIALS], [0; WORD]);
                    values
                        .iter_mut()
                        .zip(lock.inputs(word))
                        .for_each(|(x, at)| *x = inputs[at] as u32);
                    for (weights, value) in weights.iter().zip(values) {
                        for (sum, &weight) in sums.iter_mut().zip(weights) {
                            *sum = u64::from(weight as u32)
                                .wrapping_mul(value.into())
                                .wrapping_add(*sum);
                        }
                    }
                    outputs[trials(TRIALS * word)].copy_from_slice(&sums[..TRIALS]);
                    let rests =
                        outputs[trials(lock.rests_of(word))].iter_mut().zip(&sums[TRIALS..]);
                    rests.for_each(|(rest, &sum)| *rest = rest.wrapping_add(sum));
                }
            },
        );
        outputs
    }
}
