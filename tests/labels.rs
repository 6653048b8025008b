//! The label alone is that of a plain tree walk, whatever the forest's shape.

use proptest::prelude::*;
use rand::SeedableRng;
use rand::rngs::StdRng;
use silentwood::internals::converse;
use silentwood::{Client, Comparison, Model, Output, Reveal, Server};
use silentwood_core::layout::layout_of;
use silentwood_core::model::plan_of;
use silentwood_core::plan::twin::Twin;

use crate::exactness::{recipes, seeded};
use crate::forests::Recipe;
use crate::options;

type Classifier = fn(&Model, &[Vec<f64>]) -> Vec<String>;

fn through_the_twin(model: &Model, rows: &[Vec<f64>]) -> Vec<String> {
    let (twin, mut rng) = (Twin::new(plan_of(model)), StdRng::seed_from_u64(1));
    let keys: Vec<_> = rows.iter().map(|row| model.schema().keys(row)).collect();
    let queries = keys.chunks(model.manifest().rows_per_query());
    let classes = queries.flat_map(|keys| twin.query(keys, &mut rng).label.unwrap().classes);
    classes.map(|class| class.to_string()).collect()
}

fn encrypted(model: &Model, rows: &[Vec<f64>]) -> Vec<String> {
    let client = Client::new(model.manifest()).unwrap();
    let session = Server::new(model).unwrap().session(client.evaluation_keys()).unwrap();
    let queries = rows.chunks(model.manifest().rows_per_query());
    let predictions = queries.flat_map(|rows| converse(&client, &session, rows, |_| {}).unwrap());
    let label = |found: silentwood::Prediction| {
        assert!([found.margins, found.probabilities, found.values].concat().is_empty());
        found.label.unwrap()
    };
    predictions.map(label).collect()
}

fn check(recipe: Recipe, comparison: Comparison, rows: usize, classify: Classifier) -> Model {
    let (mut forest, mut options) = (recipe.grow(), options(comparison));
    options.reveal = Some(Reveal::Label);
    let (model, rows) = (forest.model(&options), forest.rows(rows));
    let output = Output::classifier(recipe.margins, None);
    let walked = forest.walk(&rows).into_iter().filter_map(|row| output.predict(row).label);
    assert_eq!(classify(&model, &rows), walked.collect::<Vec<_>>());
    model
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_twin_agrees_with_a_plain_walk(recipe in recipes(), rows in 1..20usize) {
        check(recipe, Comparison::Blind, rows, through_the_twin);
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn encryption_agrees_with_a_plain_walk(recipe in recipes(), rows in 1..6usize) {
        check(recipe, Comparison::Blind, rows, encrypted);
    }
}

#[test]
fn the_range_cover_gives_the_same_labels() {
    for margins in [1, 4] {
        check(Recipe { margins, ..Recipe::SMALL }, Comparison::RangeCover, 3, encrypted);
    }
}

#[test]
fn duels_and_verdicts_span_several_ciphertexts() {
    let recipe = Recipe { margins: 12, trees: 12, splits: 2, ..Recipe::SMALL };
    let model = check(recipe, Comparison::Blind, 16, encrypted);
    let (label, rows) =
        (layout_of(model.manifest()).label.unwrap(), model.manifest().rows_per_query());
    assert!(
        (2..=16).contains(&label.duel_ciphertexts(rows)) && label.verdict_ciphertexts(rows) > 1
    );
}

#[test]
fn the_most_classes_fit() {
    let margins = silentwood::limits::LABEL_CLASSES;
    let model =
        check(Recipe { margins, trees: 128, ..Recipe::SMALL }, Comparison::Blind, 1, encrypted);
    assert_eq!(model.manifest().rows_per_query(), 1);
}
