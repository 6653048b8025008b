//! Lazy rotate-and-sum, and its inverse in the clear.

use crate::scheme::{SLOTS, field};

/// Which slots of some ciphertexts add up to which result.
pub struct Sums {
    count: usize,
    /// For each slot, its result, unless it is padding. Every result has a slot.
    results: Vec<Option<u32>>,
}

impl Sums {
    /// `count` results, of which `result(ciphertext, slot)` says where a slot belongs.
    pub fn new(
        count: usize,
        ciphertexts: usize,
        result: impl Fn(usize, usize) -> Option<usize>,
    ) -> Self {
        let result = |place| result(place / SLOTS, place % SLOTS).map(|result| result as u32);
        Self { count, results: (0..ciphertexts * SLOTS).map(result).collect() }
    }

    /// One slot for each result, in order.
    pub fn in_order(count: usize) -> Self {
        Self::new(count, count.div_ceil(SLOTS), |ciphertext, slot| {
            Some(ciphertext * SLOTS + slot).filter(|&result| result < count)
        })
    }

    /// The results.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The ciphertexts that hold them.
    pub fn ciphertexts(&self) -> usize {
        self.results.len() / SLOTS
    }

    /// The results, from the decrypted slots.
    pub fn total(&self, slots: &[u64]) -> Vec<u64> {
        let mut totals = vec![0; self.count];
        for (result, &slot) in self.results.iter().zip(slots) {
            if let &Some(result) = result {
                totals[result as usize] = field::add(totals[result as usize], slot);
            }
        }
        totals
    }

    /// Slots that are uniform among all with these totals. Added to a product, they hide its
    /// partial sums, which say more than its results.
    pub fn spread(&self, totals: &[u64]) -> Vec<u64> {
        assert_eq!(totals.len(), self.count, "one total for each result");
        let mut slots = field::random(self.results.len());
        let pairs = totals.iter().zip(self.total(&slots));
        let mut missing: Vec<u64> = pairs.map(|(&want, got)| field::subtract(want, got)).collect();
        for (result, slot) in self.results.iter().zip(&mut slots) {
            if let &Some(result) = result {
                *slot = field::add(*slot, std::mem::take(&mut missing[result as usize]));
            }
        }
        slots
    }
}
