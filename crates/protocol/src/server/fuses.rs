//! The server's side of an exchange's [fuses](silentwood_core::layout::FUSES).

use rand::RngExt;
use rayon::prelude::*;
use silentwood_bfv::{Ciphertext, EvaluationKeys, Hidden, SlotwiseRing, rng};
use silentwood_core::layout::{Combination, Exchange, FUSE_SUMS, FUSES, fuse_deviation};

use crate::streaming::ciphertexts_per_step;

/// An exchange's fuses, and the wrapping of the replies after them.
pub struct Fuses {
    sums: Vec<Ciphertext>,
    pub(super) bits: [u8; FUSES],
    deviation: f64,
    computed: usize,
    /// The exchange's replies so far.
    replies: usize,
}

impl Fuses {
    pub fn new(exchange: &Exchange, ring: &SlotwiseRing) -> Self {
        let (sums, bits) = (vec![ring.empty_sum(); FUSE_SUMS], rng().random::<[u8; FUSES]>());
        let (bits, deviation) = (bits.map(|byte| byte & 1), fuse_deviation(exchange.uploads()));
        Self { sums, bits, deviation, computed: 0, replies: 0 }
    }

    /// Takes the next inputs.
    pub fn take(&mut self, ring: &SlotwiseRing, inputs: &[Ciphertext]) {
        self.sums.par_iter_mut().for_each(|sum| add_random_half(ring, sum, inputs));
    }

    /// The next fuses, after the last input. `None` once all are out.
    pub fn next(&mut self, ring: &SlotwiseRing, keys: &EvaluationKeys) -> Option<Vec<Hidden>> {
        let bits = self.bits[self.computed..].chunks(ciphertexts_per_step()).next()?;
        self.computed += bits.len();
        let fuse = |&bit: &u8| {
            let mut sum = ring.empty_sum();
            add_random_half(ring, &mut sum, &self.sums);
            ring.fuse(&sum, self.deviation, bit, keys)
        };
        Some(bits.par_iter().map(fuse).collect())
    }

    /// Wraps the next replies, unless they are fuses.
    pub fn wrap(&mut self, replies: &mut [Vec<u8>]) {
        if let Some(first) = self.replies.checked_sub(FUSES) {
            let (combination, replies) = (Combination::of(&self.bits), replies.par_iter_mut());
            replies.enumerate().for_each(|(n, bytes)| combination.wrap(first + n, bytes));
        }
        self.replies += replies.len();
    }
}

fn add_random_half(ring: &SlotwiseRing, sum: &mut Ciphertext, terms: &[Ciphertext]) {
    let mut rng = rng();
    terms.iter().filter(|_| rng.random()).for_each(|term| ring.ring().add_to(sum, term));
}
