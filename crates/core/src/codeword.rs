//! Constant-weight codewords, and the point and range encodings built from them.
//!
//! Keys are the leaves of a complete binary tree. A key's *point encoding* names its ancestor at
//! each depth. A threshold's *range encoding* names at most one node per depth, whose subtrees
//! together hold the keys from the threshold up. The key passes if the two agree at some depth,
//! and they agree at no more than one.

use crate::key::Key;

/// The words of `length` bits with `weight` ones, numbered by the combinatorial number system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConstantWeightCode {
    /// The ones in a word.
    pub weight: usize,
    /// The bits in a word.
    pub length: usize,
}

impl ConstantWeightCode {
    /// The shortest code with `2^bits` words, if one has at most `longest` bits.
    pub fn shortest(bits: u32, weight: usize, longest: usize) -> Option<Self> {
        let length = (weight..=longest).find(|&length| binomial(length, weight) >> bits != 0)?;
        Some(Self { weight, length })
    }

    /// The words for `values`, end to end, as zeros and ones. `None` gives all zeros. The values
    /// are a client's, so no branch or address depends on one.
    pub fn words(self, values: impl Iterator<Item = Option<u64>>) -> Vec<u32> {
        let row = |ones| (0..=self.length).map(|bit| binomial(bit, ones)).collect();
        let table: Vec<Vec<u128>> = (1..=self.weight).rev().map(row).collect();
        let word = |value: Option<u64>| {
            let (present, mut rest) = (u32::from(value.is_some()), u128::from(value.unwrap_or(0)));
            let mut word = vec![0; self.length];
            for row in &table {
                let mut taken = 0;
                for (bit, bounds) in word.iter_mut().zip(row.windows(2)) {
                    let is_one = (bounds[0] <= rest) & (rest < bounds[1]);
                    *bit |= u32::from(is_one) & present;
                    taken |= bounds[0] & u128::from(is_one).wrapping_neg();
                }
                rest -= taken;
            }
            word
        };
        values.flat_map(word).collect()
    }

    /// Where the word for `value` has its ones. Its time depends on the value.
    pub fn ones(self, value: u64) -> impl Iterator<Item = usize> {
        let (mut rest, mut bit) = (u128::from(value), self.length);
        (1..=self.weight).rev().map(move |ones| {
            bit = (0..bit).rfind(|&bit| binomial(bit, ones) <= rest).unwrap_or(0);
            rest -= binomial(bit, ones);
            bit
        })
    }
}

/// The ancestor of a `bits`-bit key at `level`, where level 0 holds the root's children.
pub fn point(key: Key, bits: u32, level: usize) -> u64 {
    key >> (bits - 1 - level as u32)
}

/// The node at `level` of the cover of the keys from `threshold` up. The threshold is at least 1.
pub fn range(threshold: Key, bits: u32, level: usize) -> Option<u64> {
    let below = point(threshold - 1, bits, level);
    below.is_multiple_of(2).then(|| below + 1)
}

fn binomial(n: usize, k: usize) -> u128 {
    (0..k).fold(1, |product: u128, i| {
        product.saturating_mul(n.saturating_sub(i) as u128) / (i as u128 + 1)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn codes_are_as_short_as_counting_allows() {
        let length =
            |bits, weight| ConstantWeightCode::shortest(bits, weight, 1000).map(|c| c.length);
        assert_eq!([length(8, 2), length(16, 4), length(32, 8)], [Some(24), Some(37), Some(64)]);
        assert_eq!(length(32, 2), None);
    }

    #[test]
    fn words_are_distinct_and_of_constant_weight() {
        let code = ConstantWeightCode::shortest(8, 4, 100).unwrap();
        let words: HashSet<u32> =
            (0..256).map(|v| code.ones(v).map(|bit| 1 << bit).sum()).collect();
        assert_eq!(words.len(), 256);
        assert!(words.iter().all(|word| word.count_ones() == 4 && word >> code.length == 0));
    }

    #[test]
    fn both_ways_to_spell_a_word_agree() {
        for (bits, weight) in [(4, 1), (16, 4), (64, 16), (64, 32)] {
            let code = ConstantWeightCode::shortest(bits, weight, 1000).unwrap();
            for value in
                [0, 1 << 63, 0x9e37_79b9_7f4a_7c15, u64::MAX].map(|value| value >> (64 - bits))
            {
                let mut expected = vec![0; 2 * code.length];
                code.ones(value).for_each(|bit| expected[bit] = 1);
                assert_eq!(code.words([Some(value), None].into_iter()), expected);
            }
        }
    }

    #[test]
    fn encodings_meet_once_if_the_key_passes_and_never_otherwise() {
        for (key, threshold) in (0..32).flat_map(|key| (1..32).map(move |t| (key, t))) {
            let meetings = (0..5).filter(|&l| range(threshold, 5, l) == Some(point(key, 5, l)));
            assert_eq!(meetings.count(), usize::from(key >= threshold));
        }
    }
}
