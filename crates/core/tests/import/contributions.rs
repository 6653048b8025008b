//! Explanations give, in clear text, what the training libraries gave.

use std::fs;

use silentwood_core::contributions::Contributions;
use silentwood_core::import::{ImportOptions, covered};
use silentwood_core::model::{Model, ModelError};
use silentwood_core::options::Options;
use silentwood_core::output::Explain;

use crate::{fixture, fixtures};

fn explained(bytes: &[u8], method: Explain) -> Result<Model, ModelError> {
    let mut options = Options::default();
    options.explain = Some(method);
    Model::load(bytes, &options)
}

/// The header, and the lines with NaN for an empty cell.
fn read_numbers(file: &str) -> (Vec<String>, Vec<Vec<f64>>) {
    let mut reader = csv::Reader::from_path(fixtures().join(file)).unwrap();
    let header = reader.headers().unwrap().iter().map(str::to_owned).collect();
    let numbers = |line: Vec<Option<f64>>| line.iter().map(|c| c.unwrap_or(f64::NAN)).collect();
    (header, reader.deserialize().map(|line| numbers(line.unwrap())).collect())
}

fn is_close(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= 1e-5 + 1e-5 * expected.abs()
}

#[test]
fn contributions_match_their_libraries() {
    let mut checked = 0;
    for entry in fs::read_dir(fixtures().join("contributions")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let (case, kind) = name.split_once('.').unwrap();
        let method = if kind == "path.csv" { Explain::Path } else { Explain::Shap };
        let (header, lines) = read_numbers(&format!("contributions/{name}"));
        for ending in ["json", "ubj", "txt", "cbm"] {
            let Ok(bytes) = fs::read(fixtures().join(case).join(format!("model.{ending}"))) else {
                continue;
            };
            let model = explained(&bytes, method).unwrap();
            let explanation = model.explanation().unwrap();
            let features = explanation.schema().features.len();
            let columns = Contributions::columns(explanation.schema());
            assert_eq!(features + columns.len(), header.len(), "{name}");
            assert!(columns == header[features..] || !model.schema().named, "{name}: {columns:?}");
            for (row, expected) in lines.iter().map(|line| line.split_at(features)) {
                let found = explanation.predict(row).margins;
                let agree = found.iter().zip(expected).all(|(&a, &b)| is_close(a, b));
                assert!(agree, "{name}, {ending}: {row:?} gives {found:?}, not {expected:?}");
                checked += 1;
            }
        }
    }
    assert!(checked >= 360, "only {checked} rows");
}

#[test]
fn a_version_4_file_stays_readable() {
    let model = Model::load(&fixture("version4.sw"), &Options::default()).unwrap();
    for line in read_numbers("contributions/xgb_binary.shap.csv").1 {
        let (row, expected) = line.split_at(model.schema().features.len());
        let found = model.explanation().unwrap().predict(row).margins;
        assert!(found.len() == 5 && found.iter().zip(expected).all(|(&a, &b)| is_close(a, b)));
    }
}

#[test]
fn contributions_add_up_where_the_library_gives_none() {
    for file in ["cat_missing_max/model.json", "cat_summed/model.cbm", "cat_multiclass/model.json"]
    {
        let (_, rows) = read_numbers(&format!("{}/rows.csv", file.split_once('/').unwrap().0));
        let model = explained(&fixture(file), Explain::Path).unwrap();
        let explanation = model.explanation().unwrap();
        for row in &rows {
            let found = Contributions::new(explanation.schema(), explanation.predict(row)).unwrap();
            let sums = found.margins().map(|(each, baseline)| each.iter().sum::<f64>() + baseline);
            assert!(sums.zip(model.predict(row).margins).all(|(a, b)| is_close(a, b)), "{file}");
        }
    }
}

#[test]
fn a_file_without_covers_scores_but_is_not_explained() {
    let without = |file: &str, field: &str| {
        let text = String::from_utf8(fixture(file)).unwrap();
        assert!(text.contains(field));
        text.replace(field, "other").into_bytes()
    };
    for bytes in [
        fixture("skl_forest_binary/model.onnx"),
        without("xgb_binary/model.json", "sum_hessian"),
        without("lgb_binary/model.txt", "leaf_count"),
        without("cat_binary/model.json", "leaf_weights"),
        without("cat_poisson_lossguide/model.json", "weight"),
    ] {
        assert!(Model::load(&bytes, &Options::default()).is_ok());
        let refusal = explained(&bytes, Explain::Path).unwrap_err().to_string();
        assert!(refusal.contains("its covers"), "{refusal}");
    }
}

#[test]
fn a_changed_byte_gives_a_refusal_or_valid_trees() {
    for file in ["cat_summed/model.cbm", "xgb_binary/model.ubj", "lgb_binary/model.txt"] {
        let mut bytes = fixture(file);
        for at in (0..bytes.len()).step_by(3) {
            let flip = 1 << (at % 8);
            bytes[at] ^= flip;
            if let Ok(Some(covered)) = covered(&bytes, &ImportOptions::default()) {
                assert_eq!(covered.forest().validate(), Ok(()), "{file}, byte {at}");
            }
            bytes[at] ^= flip;
        }
    }
}

#[test]
fn catboosts_categories_are_refused() {
    for file in ["cat_one_hot/model.json", "cat_statistics/model.cbm"] {
        let refusal = explained(&fixture(file), Explain::Shap).unwrap_err().to_string();
        assert!(refusal.contains("without cat_features"), "{refusal}");
    }
}
