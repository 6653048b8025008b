//! The layout of a query: each bit of each codeword is sent once.
//!
//! Comparing in parallel needs every codeword bit repeated for every threshold, one ciphertext per
//! bit. The compressed form puts a word's bits side by side where those repetitions would be, and
//! fills both strips (Algorithm 3 of the SilentWood paper, with a gap of 1). The server's rotations
//! then bring each bit past each threshold, which restores the repetitions.
//!
//! A strip is cut into one band per level, and a feature's *stack* has one word in each band. For
//! features `a`, `b` and `c`, with two words of three bits each:
//!
//! ```text
//!             band of level 0    band of level 1
//! strip 0   | a a a b b b . .  | a a a b b b . .  |
//! strip 1   | c c c a a a . .  | c c c a a a . .  |
//!                   '-.-'
//!                   a stack that is left over
//! ```

use crate::linear::Groups;

/// Where each codeword of a row lies.
#[derive(Clone, Copy, Debug)]
pub struct Compression {
    /// One level per word of a feature.
    pub groups: Groups,
    /// The bits in a word; at most `groups.spacing()`.
    pub length: usize,
    /// The features in a row.
    pub features: usize,
}

/// The words of one feature: one in each band of a strip.
#[derive(Clone, Copy, Debug)]
pub struct Stack {
    /// Whose words they are.
    pub feature: usize,
    /// The position of the first bit at level 0.
    pub start: usize,
}

impl Compression {
    /// The ciphertexts of a query.
    pub fn ciphertexts(&self) -> usize {
        self.features.div_ceil(2 * self.stacks_per_strip())
    }

    /// The stacks of a strip. Those that are left over start on the features again, which costs
    /// nothing and shortens rotations.
    pub fn stacks(&self, strip: usize) -> impl Iterator<Item = Stack> {
        let (count, first) = (self.stacks_per_strip(), strip * self.groups.lanes.strip());
        (0..count).map(move |n| Stack {
            feature: (strip * count + n) % self.features,
            start: first + n * self.length,
        })
    }

    /// Lays out the bits of all words, given by feature and then by level.
    pub fn compress(&self, bits: &[u32]) -> Vec<u32> {
        let features: Vec<&[u32]> = bits.chunks(self.groups.height * self.length).collect();
        let mut values = vec![0; self.ciphertexts() * self.groups.lanes.positions()];
        let strips = 0..2 * self.ciphertexts();
        for Stack { feature, start } in strips.flat_map(|strip| self.stacks(strip)) {
            for (level, word) in features[feature].chunks(self.length).enumerate() {
                values[start + level * self.groups.spacing()..][..self.length]
                    .copy_from_slice(word);
            }
        }
        values
    }

    fn stacks_per_strip(&self) -> usize {
        self.groups.spacing() / self.length
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::linear::{Lanes, LinearMap, Shape};

    /// Restores the uncompressed array of one bit, for one input, as the server's rotations would.
    fn decompress(layout: &Compression, values: &[Vec<u32>], input: usize, bit: usize) -> Vec<u32> {
        let Compression { groups, length, .. } = *layout;
        let (lanes, strip) = (groups.lanes, groups.lanes.strip());
        let mut map = LinearMap::new(Shape {
            lanes,
            inputs: 1,
            outputs: 1,
            sources: 1,
            stride: 1,
            width: strip,
        });
        for Stack { start, .. } in layout.stacks(0).chain(layout.stacks(1)) {
            for start in (0..groups.height).map(|level| start + level * groups.spacing()) {
                (start..start + length).for_each(|repetition| map.add(repetition, start + bit, 1));
            }
        }
        map.apply(&values[input..=input]).remove(0)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn every_bit_is_restored_in_every_repetition(
            words in prop::collection::vec(any::<[u16; 4]>(), 1..40),
            length in 1..=16usize,
        ) {
            let groups = Groups { lanes: Lanes { degree: 256, count: 1 }, height: 4 };
            let layout = Compression { groups, length, features: words.len() };
            let is_set = |feature: usize, level: usize, bit: usize| words[feature][level] >> bit & 1 == 1;
            let bits = words.iter().flatten().flat_map(|word| (0..length).map(move |bit| u32::from(word >> bit & 1)));
            let values = layout.compress(&bits.collect::<Vec<_>>());
            let ciphertexts = groups.lanes.interleave(&[values]);

            let mut unseen: Vec<_> = (0..words.len()).collect();
            for (strip, bit) in (0..2 * ciphertexts.len()).flat_map(|s| (0..length).map(move |b| (s, b))) {
                let array = decompress(&layout, &ciphertexts, strip / 2, bit);
                for Stack { feature, start } in layout.stacks(strip) {
                    unseen.retain(|&other| other != feature);
                    for level in 0..4 {
                        let repeated = &array[start % 256 + level * groups.spacing()..][..length];
                        prop_assert_eq!(repeated, vec![u32::from(is_set(feature, level, bit)); length]);
                    }
                }
            }
            prop_assert!(unseen.is_empty());
        }
    }
}
