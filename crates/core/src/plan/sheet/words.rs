//! One row's pins and rests of some words, which [`SheetLock`] describes.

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
    /// By word, entry and trial. One residue is never a slope, which costs a trial nothing that counts.
    slopes: Vec<i16>,
    /// The constant of each pin.
    pub pins: Vec<u64>,
}

impl DrawnWords {
    /// Draws so many words: their slopes from one stream, and their constants from another.
    pub fn draw(
        &mut self,
        lock: &SheetLock,
        words: usize,
        [slopes, constants]: [&mut ChaCha12Rng; 2],
    ) {
        self.pins.resize(words * TRIALS, 0);
        Modulus::SLOTS.fill_uniform(&mut self.pins, constants);
        self.slopes.resize(words * lock.length() * TRIALS, 0);
        slopes.fill(&mut self.slopes[..]);
    }

    /// Writes the residues that a sheet multiplies by: by word and then by input.
    pub fn weights(&self, kernel: Kernel, lock: &SheetLock, weights: &mut [InputWeights]) {
        kernel.run(
            #[inline(always)]
            || {
                for (weights, (slopes, pins)) in
                    weights.chunks_mut(lock.length()).zip(self.words(lock))
                {
                    for (weights, slopes) in weights.iter_mut().zip(slopes) {
                        for trial in 0..TRIALS {
                            let a = i32::from(slopes[trial]);
                            let other = centred(a.wrapping_add((pins[trial] as i32) << 1));
                            weights[trial] = a;
                            weights[TRIALS + trial] = folded(a.wrapping_neg().wrapping_mul(other));
                        }
                    }
                    lock.weigh_inputs(weights);
                    weights.as_flattened_mut().iter_mut().for_each(|x| *x = residue(*x));
                }
            },
        );
    }

    /// The lock's outputs without their constants, and not yet reduced, if these are all its words.
    pub fn apply(&self, kernel: Kernel, lock: &SheetLock, inputs: &[u64]) -> Vec<i32> {
        let mut outputs = vec![0i32; lock.outputs()];
        kernel.run(
            #[inline(always)]
            || {
                let (trials, mut entries) = (outputs.as_chunks_mut::<TRIALS>().0, [0; WORD]);
                for (word, (slopes, pins)) in self.words(lock).enumerate() {
                    lock.read_entries(word, inputs, &mut entries);
                    entries.iter_mut().for_each(|entry| *entry = centred(*entry));
                    // <a, x> and <a a, x>
                    let (mut linear, mut squares) = ([0i32; TRIALS], [0i32; TRIALS]);
                    for (slopes, &entry) in slopes.iter().zip(&entries) {
                        for trial in 0..TRIALS {
                            let a = i32::from(slopes[trial]);
                            let term = folded(a.wrapping_mul(entry));
                            linear[trial] = linear[trial].wrapping_add(term);
                            squares[trial] =
                                squares[trial].wrapping_add(folded(a.wrapping_mul(term)));
                        }
                    }
                    trials[word] = linear;
                    let rests = &mut trials[lock.rests_of(word) / TRIALS];
                    for trial in 0..TRIALS {
                        let twice = centred((pins[trial] as i32) << 1);
                        let cross = folded(twice.wrapping_mul(centred(linear[trial])));
                        rests[trial] =
                            rests[trial].wrapping_sub(squares[trial].wrapping_add(cross));
                    }
                }
            },
        );
        outputs
    }

    /// Each word's slopes by entry, and the constants of its pins.
    #[inline(always)]
    fn words(&self, lock: &SheetLock) -> impl Iterator<Item = (&[[i16; TRIALS]], &[u64; TRIALS])> {
        self.slopes.as_chunks().0.chunks(lock.length()).zip(self.pins.as_chunks().0)
    }
}

/// A number with the same residue, since 2^16 is -1. From within 2^30 of zero it comes within
/// 1.5 * 2^15, so that a slope times it still fits.
#[inline(always)]
fn folded(x: i32) -> i32 {
    let low = i32::from(x as i16);
    low.wrapping_sub(x.wrapping_sub(low) >> 16)
}
