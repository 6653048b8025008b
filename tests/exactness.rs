//! The protocol gives the margins of a plain tree walk, whatever the forest's shape.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use silentwood::internals::converse;
use silentwood::{Client, Comparison, Model, Server};
use silentwood_bfv::Kernel;
use silentwood_core::layout::{layout_of, parameters_of};

use crate::forests::{Recipe, sharded};
use crate::{assert_margins, encrypted, encrypted_with, options, through_the_twin};

type Scorer = fn(&Model, &[Vec<f64>]) -> Vec<Vec<f64>>;

pub fn recipes() -> impl Strategy<Value = Recipe> {
    let sizes = (1..90usize, 1..5usize, 0..40usize, 0..40usize, 1..12usize);
    let kinds =
        (any::<bool>(), prop::bool::weighted(0.25), prop::sample::select(&[1e-3, 1.0, 3e6][..]));
    (any::<u64>(), sizes, kinds).prop_map(|(seed, sizes, (deep, float64, scale))| {
        let (features, margins, trees, splits, values) = sizes;
        Recipe { seed, features, margins, trees, splits, values, deep, float64, scale }
    })
}

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

fn check(recipe: Recipe, comparison: Comparison, rows: usize, score: Scorer) -> Model {
    let mut forest = recipe.grow();
    let (model, rows) = (forest.model(&options(comparison)), forest.rows(rows));
    assert_margins(&score(&model, &rows), &forest.walk(&rows));
    model
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_twin_agrees_with_a_plain_walk(recipe in recipes(), rows in 1..20usize) {
        check(recipe, Comparison::Blind, rows, through_the_twin);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_twin_of_the_range_cover_agrees_with_a_plain_walk(recipe in recipes()) {
        check(recipe, Comparison::RangeCover, 4, through_the_twin);
    }

    #[test]
    fn encryption_agrees_with_a_plain_walk(recipe in recipes(), rows in 1..6usize) {
        check(recipe, Comparison::Blind, rows, encrypted);
    }

    #[test]
    fn the_guard_changes_no_result(recipe in recipes(), rows in 1..6usize) {
        let (mut forest, mut options) = (recipe.grow(), options(Comparison::Blind));
        options.guard = true;
        let (model, rows) = (forest.model(&options), forest.rows(rows));
        assert_margins(&encrypted(&model, &rows), &forest.walk(&rows));
    }
}

#[test]
fn any_two_kernels_understand_each_other_and_give_the_same_bits() {
    let mut forest = Recipe::SMALL.grow();
    let (model, rows) = (forest.model(&options(Comparison::Blind)), forest.rows(2));
    let kernels = Kernel::available();
    let score =
        |n: usize| encrypted_with([kernels[n], kernels[(n + 1) % kernels.len()]], &model, &rows);
    let results: Vec<_> = (0..kernels.len()).map(score).collect();
    assert_margins(&results[0], &forest.walk(&rows));
    assert!(results.iter().all(|margins| *margins == results[0]));
}

#[test]
fn features_span_several_ciphertexts() {
    let recipe = Recipe { features: 300, trees: 40, splits: 20, ..Recipe::SMALL };
    let model = check(recipe, Comparison::Blind, 2, encrypted);
    assert!(layout_of(model.manifest()).compare.select.inputs > 4);
}

#[test]
fn leaves_span_several_ciphertexts_and_shards() {
    let (mut forest, model) = sharded();
    let rows = forest.rows(1);
    assert_margins(&encrypted(&model, &rows), &forest.walk(&rows));
}

#[test]
fn scores_are_right_with_idle_work_done_on_all_shards_or_on_some() {
    let (mut forest, model) = sharded();
    let client = Client::new(model.manifest()).unwrap();
    let session = Server::new(&model).unwrap().session(client.evaluation_keys()).unwrap();
    let mut ask_and_idle = |most_steps| {
        let rows = forest.rows(1);
        let found = converse(&client, &session, &rows, |_| {}).unwrap().remove(0);
        assert_margins(&[found.margins], &forest.walk(&rows));
        (0..most_steps).take_while(|_| session.prepare()).count()
    };
    ask_and_idle(usize::MAX);
    // The last shard's masks are the last step.
    let steps = ask_and_idle(usize::MAX);
    ask_and_idle(steps - 1);
    ask_and_idle(0);
}

#[test]
fn a_tree_larger_than_a_block_is_cut() {
    let recipe = Recipe { features: 30, trees: 1, splits: 9000, values: 30, ..Recipe::SMALL };
    let model = check(recipe, Comparison::Blind, 8, through_the_twin);
    assert!(model.forest().trees[0].leaves() > model.manifest().caps().block_size());
}

#[test]
fn a_hundred_classes_and_paths_of_depth_64_fit() {
    let recipe = Recipe { features: 200, margins: 100, trees: 100, ..Recipe::SMALL };
    check(recipe, Comparison::Blind, 1, encrypted);
    check(
        Recipe { features: 2000, splits: 130, deep: true, ..Recipe::SMALL },
        Comparison::Blind,
        4,
        through_the_twin,
    );
}

#[test]
fn scores_in_the_millions_and_far_beyond_take_more_limbs() {
    for (scale, limbs) in [(3e6, 2), (1e18, 3)] {
        let model = check(Recipe { scale, ..Recipe::SMALL }, Comparison::Blind, 2, encrypted);
        assert_eq!(parameters_of(model.manifest()).limbs, limbs);
    }
}
