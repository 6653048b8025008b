//! The paper's protocols give the right scores, and have two leaks that the product has not.

use std::collections::BTreeSet;

use rand::SeedableRng;
use rand::rngs::StdRng;
use silentwood::{Model, Options, Output, Schema, Validation};
use silentwood_core::forest::{Node, Split, Tree};
use silentwood_core::key::{self, KeySet};
use silentwood_core::layout::layout_of;
use silentwood_core::lossy;
use silentwood_core::model::plan_of;
use silentwood_core::plan::twin::Twin;

use super::shuffle::Shuffle;
use super::*;

const CAPS: Caps = Caps { time: Duration::from_secs(3600), gigabytes: 1 };
const FEATURES: usize = 8;

/// A tree that ends at the first of its tests that fails. Each leaf is another amount.
fn chain(margin: usize, tests: &[(usize, f32)]) -> Tree {
    let leaf = |depth: usize| Node::Leaf(vec![(margin, depth as f64 * 0.7 - tests[0].1 as f64)]);
    let pair = |(depth, &(feature, threshold)): (usize, &(usize, f32))| {
        let goes_right = KeySet::at_least(key::from_f32(threshold));
        let (left, right) = (2 * depth + 1, 2 * depth + 2);
        [Node::Split(Split { feature, goes_right, left, right }), leaf(depth)]
    };
    Tree { nodes: tests.iter().enumerate().flat_map(pair).chain([leaf(tests.len())]).collect() }
}

/// A forest with two margins, quantised over values from 0 to 1.
fn forest(bits: u32, trees: impl IntoIterator<Item = Tree>) -> Forest {
    let schema = Schema::numeric(FEATURES, Output::identity(2));
    let mut forest = Forest { schema, base: vec![0.0; 2], trees: trees.into_iter().collect() };
    let mut options = Options::default();
    options.quantize = Some(bits);
    options.validation =
        Some(Validation::new(vec![vec![0.0; FEATURES], vec![1.0; FEATURES]], vec![]));
    lossy::apply(&mut forest, &options).unwrap();
    forest
}

/// The places of the zeros among the first `length` slots that the published client decrypts.
fn published_zeros(published: &Published, row: &[f64], length: usize) -> Vec<usize> {
    let (_, view) = published.run(row, None).unwrap();
    (0..length).filter(|&slot| view.shuffled[0][slot] == 0).collect()
}

/// The levels of the zeros in each of the product's blocks, over many queries, and the size of a
/// block. The twin applies the server's own maps to clear slots.
fn product_zeros(forest: &Forest, row: &[f64], queries: usize) -> (Vec<Vec<usize>>, usize) {
    let model = Model::from_forest(forest.clone(), &Options::default()).unwrap();
    let paths = layout_of(model.manifest()).paths;
    let (twin, rng) = (Twin::new(plan_of(&model)), &mut StdRng::seed_from_u64(row[0].to_bits()));
    let mut zeros = Vec::new();
    for _ in 0..queries {
        let reply = twin.query(&[forest.schema.keys(row)], rng).paths;
        let slots = paths.groups.lanes.extract(&reply, 0);
        zeros.extend((0..paths.blocks()).map(|block| {
            let levels = 0..paths.groups.height;
            levels.filter(|&level| slots[paths.groups.position(block, level)] == 0).collect()
        }));
    }
    (zeros, paths.groups.height)
}

/// How far the zeros in even places outnumber those in odd places, or the other way round.
fn imbalance(zeros: &[usize]) -> usize {
    zeros.len().abs_diff(2 * zeros.iter().filter(|&&slot| slot % 2 == 0).count())
}

#[test]
fn every_variant_gives_the_forest_s_margins() {
    let constant = Tree { nodes: vec![Node::Leaf(vec![(1, 0.25)])] };
    let trees = [
        chain(0, &[(0, 0.25), (7, 0.5), (0, 0.75)]),
        chain(1, &[(0, 0.25), (3, 0.5)]),
        chain(1, &[(7, 9.0)]),
        constant,
    ];
    let row = [0.5, 0.0, 0.0, 0.5, 0.0, 0.0, 0.0, 0.9];
    for (variant, bits) in [
        (Variant::Baseline, 16),
        (Variant::Conversion, 8),
        (Variant::Clustering, 8),
        (Variant::Compression, 32),
    ] {
        let forest = forest(bits, trees.clone());
        let published = Published::new(&forest, variant, CAPS).unwrap();
        let (_, view) = published.run(&row, None).unwrap();
        let scale = paths::to_fixed_point(&mut forest.clone());
        for (&score, margin) in view.scores.iter().zip(forest.predict(&row).margins) {
            let score = f64::from((score + MODULUS / 2) % MODULUS) - f64::from(MODULUS / 2);
            assert!((score / scale - margin).abs() < 1e-3, "{variant:?}");
        }
    }
}

#[test]
fn a_run_over_a_cap_is_given_up() {
    let forest = forest(8, [chain(0, &[(0, 0.5)])]);
    let over = |caps| {
        let published = Published::new(&forest, Variant::Baseline, caps);
        let outcome = published.and_then(|published| published.score(&[0.0; FEATURES], None));
        outcome.unwrap_err().downcast::<OverCap>().unwrap()
    };
    assert_eq!(over(Caps { time: Duration::ZERO, ..CAPS }), OverCap::Time(0));
    assert_eq!(over(Caps { gigabytes: 0, ..CAPS }), OverCap::Memory(0));
}

/// Eight stumps put their left paths in slots of one parity and their right paths in the other.
#[test]
fn the_published_shuffle_shows_how_many_trees_went_left_and_the_product_s_does_not() {
    let forest = forest(8, (0..FEATURES).map(|feature| chain(0, &[(feature, 0.5)])));
    let (all_left, half_left) = ([0.0; FEATURES], [1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0]);

    let published = Published::new(&forest, Variant::Conversion, CAPS).unwrap();
    for _ in 0..2 {
        assert_eq!(imbalance(&published_zeros(&published, &all_left, 16)), 8);
        assert_eq!(imbalance(&published_zeros(&published, &half_left, 16)), 0);
    }
    let rng = &mut StdRng::seed_from_u64(1);
    for _ in 0..300 {
        let shuffle = Shuffle::new(1024, rng);
        let zeros: Vec<_> = (0..100).map(|tree| shuffle.destination(2 * tree)).collect();
        assert_eq!(imbalance(&zeros), 100);
    }

    // Enough stumps for several in each block. Either row must look like a uniform choice.
    let stump = |n: usize| chain(0, &[(n % FEATURES, 0.2 + (n / FEATURES) as f32 / 50.0)]);
    let forest = self::forest(8, (0..30 * FEATURES).map(stump));
    for row in [all_left, half_left] {
        let (blocks, size) = product_zeros(&forest, &row, 50);
        assert!(blocks[0].len() > 1);
        let excess = blocks.iter().map(|zeros| {
            let uniform = rand::seq::index::sample(rng, size, zeros.len()).into_vec();
            imbalance(zeros) as f64 - imbalance(&uniform) as f64
        });
        let (sum, squares) = excess.fold((0.0, 0.0), |(sum, sq), x| (sum + x, sq + x * x));
        assert!(sum.abs() < 5.0 * f64::sqrt(squares), "{sum} {squares}");
    }
}

/// Two trees share their left path, so a row that takes it hits one slot where others hit two.
#[test]
fn published_path_clustering_changes_the_number_of_zeros_and_the_product_s_does_not() {
    let forest = forest(8, [1, 2].map(|feature| chain(0, &[(0, 0.5), (feature, 0.5)])));
    let rows = [[0.0; FEATURES], [1.0; FEATURES]];

    let published = Published::new(&forest, Variant::Clustering, CAPS).unwrap();
    let [shared, apart] =
        rows.map(|row| published_zeros(&published, &row, published.layout.degree).len());
    assert_eq!(shared + 1, apart);

    let views = rows.iter().flat_map(|row| product_zeros(&forest, row, 10).0);
    let counts: BTreeSet<_> = views.map(|zeros| zeros.len()).collect();
    assert!(counts.len() == 1 && !counts.contains(&0), "{counts:?}");
}
