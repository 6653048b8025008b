//! Algorithm 1 in the clear: its random rotations, and where they take each slot.

use std::ops::Range;

use rand::{CryptoRng, RngExt};

/// One run of the blind shuffle over `length` slots, a power of two.
pub struct Shuffle {
    length: usize,
    /// For round `s`, the left rotations of the slots whose index has bit `s` set, and of the rest.
    rounds: Vec<[usize; 2]>,
}

impl Shuffle {
    /// Draws the rotations of lines 9 to 13.
    pub fn new(length: usize, rng: &mut impl CryptoRng) -> Self {
        let round = |s: u32| {
            let [first, second] = [(); 2].map(|()| rng.random_range(0..length >> s) << s);
            // Line 11 has this test inverted, and so puts both halves into the same slots.
            let collide = (first + second) % (2 << s) != 0;
            [first, (second + (usize::from(collide) << s)) % length]
        };
        Self { length, rounds: (0..length.ilog2()).map(round).collect() }
    }

    /// The number of rounds.
    pub fn rounds(&self) -> usize {
        self.rounds.len()
    }

    /// How far these rounds rotate the value that is in `slot` when they start.
    pub fn rotation(&self, slot: usize, rounds: Range<usize>) -> usize {
        rounds.fold(0, |so_far, s| {
            let is_set = (slot + self.length - so_far) >> s & 1 == 1;
            (so_far + self.rounds[s][usize::from(!is_set)]) % self.length
        })
    }

    /// The slot in which the value of `slot` ends.
    pub fn destination(&self, slot: usize) -> usize {
        (slot + self.length - self.rotation(slot, 0..self.rounds())) % self.length
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;

    fn distinct_destinations(shuffle: &Shuffle) -> usize {
        (0..shuffle.length).map(|slot| shuffle.destination(slot)).collect::<HashSet<_>>().len()
    }

    #[test]
    fn the_inverted_test_gives_a_permutation() {
        let rng = &mut StdRng::seed_from_u64(1);
        for length in [1, 2, 8, 1024] {
            assert!((0..50).all(|_| distinct_destinations(&Shuffle::new(length, rng)) == length));
        }
    }

    #[test]
    fn the_printed_test_loses_values() {
        let mut shuffle = Shuffle::new(64, &mut StdRng::seed_from_u64(1));
        // As printed, the two rotations of a round always differ in that round's bit.
        shuffle.rounds[0][1] ^= 1;
        assert_eq!(distinct_destinations(&shuffle), 32);
    }
}
