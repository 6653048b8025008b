//! Moves the steps of a pipeline into its forest.
//!
//! A step that treats each column by itself makes every input of the forest a function of one raw
//! column. The splits tell only finitely many values apart, so that function is a staircase, and a
//! split on the input becomes a split on the raw column:
//!
//! ```text
//! raw cell        missing | ..18 | 18..40 | 40..65 | 65..
//! forest's input      0.1 | -1.2 |    0.1 |    0.9 |  2.0      imputed, then scaled
//! input >= 0.05     right | left |  right |  right | right     cuts at missing, its end and 18
//! ```

use std::ops::Range;

use crate::forest::{Forest, Node};
use crate::key::{Key, KeySet, MISSING};
use crate::limits::{Invalid, require};
use crate::output::Output;
use crate::schema::{Categories, Precision, Schema, Unseen};

/// How one input of a forest follows from a raw column. Secret.
pub struct Input {
    /// The raw column's index.
    pub column: usize,
    /// The input for a missing cell. Here and below, NaN is a missing input.
    pub missing: f64,
    /// The least raw cell of each stair, ascending, and the input from there on. The first stair
    /// also takes all lower cells. A hashed column has none: its keys stay as they are.
    pub stairs: Vec<(f64, f64)>,
}

/// For each feature, the ascending values from which some split decides otherwise.
pub fn thresholds(forest: &Forest) -> Vec<Vec<f64>> {
    let mut cuts = vec![Vec::new(); forest.schema.features.len()];
    forest.trees.iter().flat_map(|tree| tree.cuts()).for_each(|(at, cut)| cuts[at].push(cut));
    let values = |mut cuts: Vec<Key>| {
        cuts.sort_unstable();
        cuts.dedup();
        let values = cuts.into_iter().map(|cut| forest.schema.precision.value(cut));
        values.filter(|value| !value.is_nan()).collect()
    };
    cuts.into_iter().map(values).collect()
}

/// The forest that gives the same margins for raw rows of `schema`, given one input per feature.
/// The inputs say what is missing, so the forest's own sentinel no longer counts.
pub fn fold(mut forest: Forest, inputs: &[Input], schema: Schema) -> Result<Forest, Invalid> {
    require(inputs.len() == forest.schema.features.len(), "its steps do not fit its trees")?;
    forest.schema.missing_value = None;
    let staircase = |(feature, input)| {
        Staircase::new(input, |height| forest.schema.key(feature, height), &schema.precision)
    };
    let staircases: Vec<_> = inputs.iter().enumerate().map(staircase).collect();
    for node in forest.trees.iter_mut().flat_map(|tree| &mut tree.nodes) {
        let Node::Split(split) = node else { continue };
        split.goes_right = staircases[split.feature].preimage(&split.goes_right);
        split.feature = inputs[split.feature].column;
    }
    forest.schema = schema;
    forest.validate()?;
    Ok(forest)
}

/// Makes each margin `m` into `factor * m + offset`, given a pair for each.
pub fn rescale(forest: &mut Forest, factors_and_offsets: &[(f64, f64)]) -> Result<(), Invalid> {
    require(factors_and_offsets.len() == forest.base.len(), "its steps do not fit its outputs")?;
    for (base, (factor, offset)) in forest.base.iter_mut().zip(factors_and_offsets) {
        *base = factor * *base + offset;
    }
    amounts(forest).for_each(|(margin, amount)| *amount *= factors_and_offsets[*margin].0);
    forest.validate()
}

/// One forest with the margins of all these, in order. They share their columns.
pub fn join(forests: Vec<Forest>, output: Output) -> Result<Forest, Invalid> {
    let mut forests = forests.into_iter();
    let mut joined = forests.next().ok_or_else(|| Invalid::Damaged("it has no forest".into()))?;
    for mut forest in forests {
        amounts(&mut forest).for_each(|(margin, _)| *margin += joined.base.len());
        joined.base.append(&mut forest.base);
        joined.trees.append(&mut forest.trees);
    }
    joined.schema.output = output;
    joined.validate()?;
    Ok(joined)
}

/// Makes the categorical columns take codes, and keeps their names from clients.
pub fn withhold_names(schema: &mut Schema) {
    let categories = schema.features.iter_mut().flat_map(|feature| &mut feature.categories);
    for categories in categories.filter(|categories| !categories.names.is_empty()) {
        *categories = Categories { names: Vec::new(), unseen: Unseen::Refused };
    }
}

fn amounts(forest: &mut Forest) -> impl Iterator<Item = &mut (usize, f64)> {
    forest.trees.iter_mut().flat_map(|tree| &mut tree.nodes).flat_map(|node| match node {
        Node::Leaf(amounts) => &mut amounts[..],
        Node::Split(_) => &mut [],
    })
}

/// An [`Input`] in keys, with the missing cell as its first stair.
struct Staircase {
    starts: Vec<Key>,
    heights: Vec<Key>,
    /// Stretches that only rise or only fall. Each begins on the last stair of the one before.
    flights: Vec<Range<usize>>,
}

impl Staircase {
    fn new(input: &Input, key: impl Fn(f64) -> Key, raw: &Precision) -> Self {
        let later = input.stairs.iter().skip(1).map(|&(start, _)| raw.nearest_key(start));
        let starts = [MISSING, MISSING + 1].into_iter().chain(later).collect();
        let heights =
            std::iter::once(input.missing).chain(input.stairs.iter().map(|stair| stair.1));
        let heights: Vec<_> = heights.map(key).collect();

        let (mut flights, mut first) = (Vec::new(), 0);
        for last in 1..heights.len() {
            let so_far = heights[first].cmp(&heights[last]);
            let turns = |next: &Key| so_far.is_ne() && so_far == next.cmp(&heights[last]);
            if heights.get(last + 1).is_none_or(turns) {
                flights.push(first..last + 1);
                first = last;
            }
        }
        Self { starts, heights, flights }
    }

    /// The raw keys whose height is in `set`. A flight crosses each of the set's cuts at most once.
    fn preimage(&self, set: &KeySet) -> KeySet {
        let takes_missing = set.contains(self.heights[0]);
        if self.flights.is_empty() {
            return set.clone().with_missing(takes_missing);
        }
        let mut cuts = Vec::from_iter(takes_missing.then_some(MISSING));
        for flight in &self.flights {
            let heights = &self.heights[flight.clone()];
            let (first, last) = (heights[0], heights[heights.len() - 1]);
            let passed = |height: Key| set.cuts().partition_point(|&cut| cut <= height);
            for &cut in &set.cuts()[passed(first.min(last))..passed(first.max(last))] {
                let crossing = heights.partition_point(|&height| (height < cut) == (first < cut));
                cuts.push(self.starts[flight.start + crossing]);
            }
        }
        cuts.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::forest::{Split, Tree};

    fn stump(goes_right: KeySet) -> Forest {
        let split = Node::Split(Split { feature: 0, goes_right, left: 1, right: 2 });
        let nodes = vec![split, Node::Leaf(vec![(0, -1.0)]), Node::Leaf(vec![(0, 1.0)])];
        let schema = Schema::numeric(1, Output::identity(1));
        Forest { schema, base: vec![0.5], trees: vec![Tree { nodes }] }
    }

    fn height() -> impl Strategy<Value = f64> {
        (-1..6).prop_map(|height| if height < 0 { f64::NAN } else { f64::from(height) })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_folded_split_takes_each_cell_where_its_input_went(
            cuts in prop::collection::vec(height(), 0..5),
            heights in prop::collection::vec(height(), 1..9),
            missing in height(),
        ) {
            let cuts = cuts.iter().map(|&cut| Precision::Float32.nearest_key(cut));
            let forest = stump(cuts.collect::<Vec<_>>().into());
            let schema = Schema { precision: Precision::Float64, ..forest.schema.clone() };
            let stairs: Vec<_> = (0..).map(f64::from).zip(heights.iter().copied()).collect();
            let folded = fold(forest.clone(), &[Input { column: 0, missing, stairs }], schema)?;

            prop_assert!(folded.predict(&[f64::NAN]) == forest.predict(&[missing]));
            for cell in (-2..20).map(|half| f64::from(half) / 2.0) {
                let input = heights[(cell as usize).min(heights.len() - 1)];
                prop_assert!(folded.predict(&[cell]) == forest.predict(&[input]));
            }
        }
    }

    #[test]
    fn joined_forests_keep_their_own_rescaled_margins() {
        let first = stump(KeySet::at_least(Precision::Float32.nearest_key(2.0)));
        let mut second = first.clone();
        rescale(&mut second, &[(-4.0, 1.0)]).unwrap();
        let joined = join(vec![first, second], Output::identity(2)).unwrap();
        assert_eq!(thresholds(&joined), [[2.0]]);
        assert_eq!(joined.predict(&[3.0]).margins, [1.5, -5.0]);
    }
}
