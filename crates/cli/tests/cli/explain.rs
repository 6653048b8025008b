//! `--explain`, as an owner uses it.

use serde_json::Value;

use crate::program::{Folder, assert_has};

#[test]
fn inspect_shows_what_a_compiled_explanation_costs_and_tells() {
    let folder = Folder::of("xgb_multiclass");
    folder.succeeds("compile model.json -o explained.sw --explain shap");
    let text = folder.succeeds("inspect explained.sw").out;
    for part in ["Expected cost of contributions", "the features in use: ", "for 3 margins"] {
        assert_has(&text, part);
    }

    let [plain, explained] = ["model.json", "explained.sw"].map(|file| {
        serde_json::from_str::<Value>(&folder.succeeds(&format!("inspect {file} --json")).out)
            .unwrap()
    });
    assert_eq!(plain["manifest_hash"], explained["manifest_hash"]);
    assert!(plain.get("explanation").is_none());
    assert_eq!(explained["explanation"]["method"], "shap");
    assert_eq!(explained["explanation"]["outputs"][14], "baseline_2");
    assert!(explained["private"]["explanation"]["leaves"].as_u64() > Some(0));

    folder.exits(2, "inspect explained.sw --explain path", "is compiled");
    folder.exits(0, "compile model.json -o new.sw --caps-from explained.sw", "this one has not");
    let other = "compile model.json -o new.sw --caps-from explained.sw --explain path";
    folder.exits(0, other, "will see another manifest");
}

#[test]
fn a_label_alone_and_a_file_without_covers_are_refused() {
    let hidden = "inspect model.json --explain path --reveal label";
    Folder::of("xgb_binary").exits(1, hidden, "leave out --explain");
    Folder::of("skl_forest_binary").exits(1, "inspect model.onnx --explain shap", "its covers");
}
