use std::path::Path;

use sha2::{Digest, Sha256};

use super::*;
use crate::layout::Comparison;

/// Uses every part of the format.
fn example() -> Model {
    let (forest, validation) = random_case(Output::classifier(1, None));
    let options = Options {
        comparison: Some(Comparison::RangeCover),
        quantize: Some(16),
        cluster: Some(0.2),
        missing_value: Some(-999.0),
        ..Options::default()
    };
    Model::from_forest(forest, &with_validation(validation, options)).unwrap()
}

fn load(bytes: &[u8]) -> Result<Model, ModelError> {
    Model::load(bytes, &Options::default())
}

/// The example's file, edited and given a checksum that fits.
fn forged(edit: impl FnOnce(&mut u32, &mut serde_json::Value)) -> Vec<u8> {
    let bytes = example().compile();
    let mut json = serde_json::from_slice(&bytes[12..bytes.len() - 32]).unwrap();
    let mut version = 1;
    edit(&mut version, &mut json);
    let mut bytes = [&bytes[..8], &version.to_le_bytes(), json.to_string().as_bytes()].concat();
    bytes.extend(Sha256::digest(&bytes));
    bytes
}

#[test]
fn a_compiled_model_is_the_same_model() {
    let model = example();
    let bytes = model.compile();
    let loaded = load(&bytes).unwrap();
    assert!(loaded.forest() == model.forest());
    assert_eq!((loaded.manifest(), loaded.report()), (model.manifest(), model.report()));
    assert_eq!(&Model::read_schema(&bytes, &Options::default()).unwrap(), model.schema());
    assert_eq!(loaded.compile(), bytes);
}

#[test]
fn raised_caps_survive_compiling() {
    let large =
        Model::from_forest(random_case(Output::identity(1)).0, &Options::default()).unwrap();
    let small = forest(3, Output::identity(1), [stump(0, 0.5, 1.0)]);
    let options = Options { minimum_caps: large.manifest().caps().into(), ..Options::default() };
    let bytes = Model::from_forest(small, &options).unwrap().compile();
    assert_eq!(load(&bytes).unwrap().manifest(), large.manifest());
}

#[test]
fn options_cannot_be_set_again() {
    let options = Options { comparison: Some(Comparison::Blind), ..Options::default() };
    let error = Model::load(&example().compile(), &options).unwrap_err();
    assert!(matches!(error, ModelError::OptionsAreFixed { option: "comparison" }), "{error}");
}

#[test]
fn changed_and_shortened_files_are_refused() {
    let bytes = example().compile();
    for place in (8..60).chain((60..bytes.len()).rev().step_by(97)) {
        let mut changed = bytes.clone();
        changed[place] ^= 1;
        for damaged in [&changed, &bytes[..place]] {
            assert!(matches!(load(damaged), Err(ModelError::Compiled(CompiledError::Damaged))));
        }
    }
}

#[test]
fn a_checksum_does_not_excuse_the_contents() {
    assert!(load(&forged(|_, _| ())).is_ok());
    let message = |bytes: Vec<u8>| load(&bytes).unwrap_err().to_string();
    assert!(message(forged(|version, _| *version = 99)).contains("format version 99"));
    let root = "/forest/trees/0/nodes/0/Split";
    let cycle = forged(|_, json| json.pointer_mut(root).unwrap()["left"] = 0.into());
    assert!(message(cycle).contains("wrong child"));
    let secret = forged(|_, json| json.pointer_mut(root).unwrap()["left"] = 0.625.into());
    assert!(!message(secret).contains("0.625"));
}

/// The fixture was validated on the demo's rows, with the demo's own predictions as their labels.
#[test]
fn a_version_1_file_stays_readable() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures");
    let read = |name| std::fs::read(fixtures.join(name)).unwrap();
    let model = load(&read("version1.sw")).unwrap();
    let original = load(&read("demo/model.json")).unwrap();
    assert_eq!((model.schema().precision.bits(), model.schema().missing_value), (16, Some(-999.0)));
    assert!(model.report().served.thresholds < original.report().served.thresholds);
    for row in csv::Reader::from_reader(&read("demo/rows.csv")[..]).deserialize() {
        let row: Vec<Option<f64>> = row.unwrap();
        let row: Vec<_> = row.iter().map(|cell| cell.unwrap_or(f64::NAN)).collect();
        assert_eq!(model.predict(&row).label, original.predict(&row).label);
    }
}
