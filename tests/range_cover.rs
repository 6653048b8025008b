//! The paper's comparison, under encryption.

use std::env;
use std::path::Path;

use silentwood::{Comparison, Model, Validation};
use silentwood_bench::case::Case;

use crate::forests::Recipe;
use crate::{assert_margins, encrypted, options};

#[test]
fn it_is_exact_on_float32_and_float64_keys() {
    for float64 in [false, true] {
        let mut forest = Recipe { float64, ..Recipe::SMALL }.grow();
        let (model, rows) = (forest.model(&options(Comparison::RangeCover)), forest.rows(1));
        assert_eq!(model.manifest().round_trips(), 2);
        assert_margins(&encrypted(&model, &rows), &forest.walk(&rows));
    }
}

#[test]
fn both_comparisons_agree_with_the_quantised_forest_at_every_width() {
    let file = include_bytes!("../fixtures/demo/model.json");
    let features = Model::read_schema(file, &Default::default()).unwrap().features.len();
    let row = |scale: f64| (0..features).map(|feature| scale * (feature + 1) as f64).collect();
    // Inside the range, beyond it, and missing.
    let rows = [3.0, 1e9, f64::NAN].map(row);
    for (comparison, bits) in [Comparison::Blind, Comparison::RangeCover]
        .into_iter()
        .flat_map(|c| [(c, 8), (c, 16), (c, 32)])
    {
        let mut options = options(comparison);
        options.quantize = Some(bits);
        options.validation = Some(Validation::new(vec![row(0.0), row(40.0)], Vec::new()));
        let model = Model::load(file, &options).unwrap();
        assert_margins(
            &encrypted(&model, &rows),
            &rows.each_ref().map(|row| model.predict(row).margins),
        );
    }
}

#[test]
fn it_gives_xgboosts_margins_on_breast_spam_and_heart() {
    let Some(corpus) = env::var_os("SILENTWOOD_CORPUS") else {
        assert!(env::var_os("CI").is_none(), "CI needs SILENTWOOD_CORPUS");
        return eprintln!("skipped: SILENTWOOD_CORPUS is not set");
    };
    let count = if env::var_os("SILENTWOOD_ALL_ROWS").is_some() { usize::MAX } else { 1 };
    for name in ["breast", "spam", "heart"] {
        let case = Case::open(&Path::new(&corpus).join("paper"), name).unwrap();
        let model = Model::load(&case.model().unwrap(), &options(Comparison::RangeCover)).unwrap();
        let rows: Vec<_> = case.rows().unwrap().into_iter().take(count).collect();
        let margins = |record: &Vec<String>| {
            record[..model.schema().output.margins]
                .iter()
                .map(|cell| cell.parse().unwrap())
                .collect()
        };
        let expected: Vec<_> =
            case.records("expected.csv").unwrap().iter().take(count).map(margins).collect();
        assert_margins(&encrypted(&model, &rows), &expected);
    }
}
