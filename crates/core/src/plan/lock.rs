//! The server's maps of a lock, which [`LockLayout`] describes. They depend on no model.
//!
//! Besides its word's terms, each input has a *tie* in every rest: a uniform weight. The ties of an
//! entry's copies sum to zero, and so do those of a cell's digits. They cancel only if all copies
//! are equal, and if a cell has all of its digits or none.

use rand::CryptoRng;
use silentwood_bfv::Modulus;

use crate::layout::{Copied, Layout, LockLayout, Round, TRIALS, WORD};
use crate::linear::{LinearMap, reduce};

/// Draws the maps of one section: for each of its ciphertexts, those of [`LockLayout::shapes`].
pub fn lock_maps(
    layout: &Layout,
    lock: &LockLayout,
    copies: &[Copied],
    rng: &mut impl CryptoRng,
) -> Vec<LinearMap> {
    let shapes = (0..lock.section).flat_map(|_| lock.shapes());
    let mut maps: Vec<_> = shapes.map(LinearMap::new).collect();
    for lane in 0..lock.window.lanes.count {
        let weights = vec![[0; TRIALS]; copies.len()];
        let mut lane = Lane { lock, lane, maps: &mut maps, weights, rng, drawn: Vec::new() };
        lane.tie_copies(copies);
        if let Round::Compare = lock.round {
            lane.tie_digits(layout.compare.groups.spacing());
            lane.pin_words();
            lane.write_rests(WORD);
        } else {
            lane.pin_bits(copies);
            lane.write_rests(TRIALS);
        }
    }
    maps
}

struct Lane<'a, R> {
    lock: &'a LockLayout,
    lane: usize,
    maps: &'a mut [LinearMap],
    /// Of each position, in the rests of each trial.
    weights: Vec<[i64; TRIALS]>,
    rng: &'a mut R,
    drawn: Vec<u64>,
}

impl<R: CryptoRng> Lane<'_, R> {
    fn tie_copies(&mut self, copies: &[Copied]) {
        for (position, copy) in copies.iter().enumerate().filter(|(_, copy)| copy.number > 0) {
            self.tie(position, copy.original, 1);
        }
    }

    /// Ties the sum of each word to that of its stack's first, which lies in the first band.
    fn tie_digits(&mut self, band: usize) {
        let strip = self.lock.window.lanes.strip();
        for word in (0..self.weights.len()).step_by(WORD).filter(|word| word % strip >= band) {
            self.tie(word, word - word % strip + word % band, WORD);
        }
    }

    /// Makes the sums of two runs of positions cancel if they are equal.
    fn tie(&mut self, one: usize, other: usize, length: usize) {
        for trial in 0..TRIALS {
            let tie = self.uniform();
            self.weights[one..][..length].iter_mut().for_each(|weights| weights[trial] += tie);
            self.weights[other..][..length].iter_mut().for_each(|weights| weights[trial] -= tie);
        }
    }

    fn pin_words(&mut self) {
        for position in 0..self.weights.len() {
            let Some(ahead) = self.lock.pin_at(position) else { continue };
            let (k, word) = (self.uniform(), self.ahead(position, ahead));
            let slopes: [_; WORD] =
                std::array::from_fn(|entry| self.slope(word + entry, position % TRIALS, k));
            self.write(0, position, k, (ahead..).zip(slopes));
        }
    }

    fn pin_bits(&mut self, copies: &[Copied]) {
        for pin_map in 0..self.lock.pin_maps {
            for (position, &copy) in copies.iter().enumerate() {
                let k = self.uniform();
                let slope = self.slope(position, self.lock.trial(pin_map, copy), k);
                self.write(1 + pin_map, position, k, [(0, slope)].into_iter());
            }
        }
    }

    /// Draws an input's weight in a pin whose constant is `k`, and makes up for it in the rests.
    fn slope(&mut self, position: usize, trial: usize, k: i64) -> u32 {
        let a = self.uniform();
        self.weights[position][trial] -= a * (a + 2 * k);
        a as u32
    }

    /// Each rest of a trial takes the inputs up to the next one.
    fn write_rests(&mut self, length: usize) {
        for position in 0..self.weights.len() {
            if self.lock.pin_at(position).is_none() {
                let mut weights = [0; WORD];
                for (offset, weight) in weights[..length].iter_mut().enumerate() {
                    *weight = reduce(self.weights[self.ahead(position, offset)][position % TRIALS]);
                }
                let constant = self.uniform();
                self.write(0, position, constant, (0..length).zip(weights));
            }
        }
    }

    /// Sets a position's slot in one of its ciphertext's maps.
    fn write(
        &mut self,
        map: usize,
        position: usize,
        constant: i64,
        weights: impl Iterator<Item = (usize, u32)>,
    ) {
        let (lanes, each) = (self.lock.window.lanes, 1 + self.lock.pin_maps);
        let slot = position % lanes.positions() * lanes.count + self.lane;
        self.maps[position / lanes.positions() * each + map].set_slot(
            slot,
            constant as u32,
            weights,
        );
    }

    /// A strip wraps round, and its length is a power of two.
    fn ahead(&self, position: usize, offset: usize) -> usize {
        let last = self.lock.window.lanes.strip() - 1;
        position & !last | (position + offset) & last
    }

    fn uniform(&mut self) -> i64 {
        if self.drawn.is_empty() {
            self.drawn.resize(1024, 0);
            Modulus::SLOTS.fill_uniform(&mut self.drawn, self.rng);
        }
        self.drawn.pop().expect("it has just been filled") as i64
    }
}
