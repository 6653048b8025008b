//! Blind code conversion: the client applies a table to values that it must not learn.
//!
//! The server knows how often each symbol occurs among some encrypted values, though not where.
//! It pads them to the public frequencies of a [`Code`] and shuffles them, so the client decrypts
//! a uniform arrangement of a multiset that it knew already. The client converts each slot and
//! sends them back, and the server knows where each of its values went.
//!
//! The values are affine [`Form`]s of a ciphertext's slots, so the shuffle permutes the rows of a
//! matrix in the clear: it is exactly uniform and costs no rotation.

use rand::seq::SliceRandom;
use rand::{CryptoRng, RngExt};

pub use crate::layout::{Code, Rule, Symbol};
use crate::linear::{Groups, LinearMap, MODULUS, reduce};

/// An affine function of the levels of one group. Secret.
#[derive(Clone)]
pub struct Form {
    /// The constant term.
    pub constant: i32,
    /// Distinct levels, each with its weight.
    pub terms: Vec<(u16, i16)>,
}

impl Form {
    /// Padding, which blinding makes uniform among the values that are not zero.
    pub const NON_ZERO: Self = Self { constant: 1, terms: Vec::new() };
}

/// The constants that fill a group in which the code's rule `n` occurs `present[n]` times, in rule
/// order.
pub fn padding(code: &Code, present: &[usize]) -> impl Iterator<Item = Form> {
    code.rules().iter().zip(present).flat_map(|(rule, present)| {
        let constant = match rule.symbol {
            Symbol::Value(value) => value as i32,
            Symbol::NonZero => 1,
        };
        std::iter::repeat_n(Form { constant, terms: Vec::new() }, rule.frequency - present)
    })
}

/// One row's copy of a group.
#[derive(Clone, Copy, Debug)]
pub struct GroupInLane {
    /// The group's number in its ciphertext.
    pub group: usize,
    /// The row's lane.
    pub lane: usize,
}

/// Builds the map that blinds and shuffles the groups of one ciphertext, for one use.
pub struct Shuffle {
    groups: Groups,
    blinds: bool,
    map: LinearMap,
    order: Vec<u16>,
}

impl Shuffle {
    /// A shuffle that also multiplies each value by a random non-zero factor if `blinds`.
    pub fn new(groups: Groups, blinds: bool) -> Self {
        let order = (0..groups.height as u16).collect();
        Self { groups, blinds, map: LinearMap::new(groups.shape()), order }
    }

    /// Writes one form to each level of a group, in a fresh order, and returns each form's level.
    ///
    /// Where `flipped` holds, the input level has `1 - x` in place of the form's `x`.
    pub fn write(
        &mut self,
        group: GroupInLane,
        forms: &[Form],
        flipped: impl Fn(usize) -> bool,
        rng: &mut impl CryptoRng,
    ) -> &[u16] {
        self.order.shuffle(rng);
        self.write_levels(group, forms, flipped, rng);
        &self.order
    }

    /// Like [`write`](Self::write), for forms whose order the client is meant to see.
    pub fn write_in_order(
        &mut self,
        group: GroupInLane,
        forms: &[Form],
        flipped: impl Fn(usize) -> bool,
        rng: &mut impl CryptoRng,
    ) {
        self.order.sort_unstable();
        self.write_levels(group, forms, flipped, rng);
    }

    fn write_levels(
        &mut self,
        group: GroupInLane,
        forms: &[Form],
        flipped: impl Fn(usize) -> bool,
        rng: &mut impl CryptoRng,
    ) {
        assert_eq!(forms.len(), self.groups.height, "a group must be padded to its height");
        let slot = slots(self.groups, group);
        for (form, &level) in forms.iter().zip(&self.order) {
            let factor = if self.blinds { i64::from(non_zero(rng)) } else { 1 };
            let terms = form.terms.iter().map(|&(input, weight)| {
                (usize::from(input), i64::from(weight), i64::from(flipped(input.into())))
            });
            let shift: i64 = terms.clone().map(|(_, weight, flip)| weight * flip).sum();
            self.map.set_within_group(
                (slot(level.into()), level.into()),
                reduce(factor * (i64::from(form.constant) + shift)),
                terms
                    .map(|(input, weight, flip)| (input, reduce(factor * weight * (1 - 2 * flip)))),
            );
        }
    }

    /// Makes a group that carries nothing uniformly random.
    pub fn write_random(&mut self, group: GroupInLane, rng: &mut impl CryptoRng) {
        let slot = slots(self.groups, group);
        for level in 0..self.groups.height {
            let value = rng.random_range(0..MODULUS);
            self.map.set_within_group((slot(level), level), value, std::iter::empty());
        }
    }

    /// The map, once every group of every lane is written.
    pub fn finish(self) -> LinearMap {
        self.map
    }
}

/// The slot of each level of a group.
fn slots(groups: Groups, GroupInLane { group, lane }: GroupInLane) -> impl Fn(usize) -> usize {
    let lanes = groups.lanes.count;
    let (first, step) = (groups.position(group, 0) * lanes + lane, groups.spacing() * lanes);
    move |level| first + level * step
}

/// There are exactly 2^16 non-zero slot values.
fn non_zero(rng: &mut impl CryptoRng) -> u32 {
    (rng.next_u32() & 0xffff) + 1
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;
    use crate::linear::Lanes;

    fn rule(value: u32, frequency: usize, becomes: u32) -> Rule {
        Rule { symbol: Symbol::Value(value), frequency, becomes }
    }

    #[test]
    fn three_symbols_are_padded_shuffled_and_converted() {
        let code = Code::new(vec![rule(3, 2, 30), rule(5, 4, 50), rule(9, 2, 90)]).unwrap();
        let groups = Groups { lanes: Lanes { degree: 16, count: 1 }, height: 8 };
        let group = GroupInLane { group: 0, lane: 0 };
        let copy = |level| Form { constant: 0, terms: vec![(level, 1)] };
        let forms: Vec<_> = (0..4).map(copy).chain(padding(&code, &[1, 2, 1])).collect();
        let secret = vec![5, 9, 3, 5, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0];

        let mut rng = StdRng::seed_from_u64(1);
        let mut views = std::collections::HashSet::new();
        for _ in 0..5000 {
            let mut shuffle = Shuffle::new(groups, code.blinds());
            let order = shuffle.write(group, &forms, |_| false, &mut rng).to_vec();
            let seen = shuffle.finish().apply(std::slice::from_ref(&secret)).remove(0);
            let back: Vec<_> =
                order[..4].iter().map(|&at| code.convert(seen[usize::from(at)])).collect();
            assert_eq!(back, [50, 90, 30, 50]);
            views.insert(seen);
        }
        assert_eq!(views.len(), 420, "every arrangement of 8! / (2! 4! 2!) occurs, and no other");
    }
}
