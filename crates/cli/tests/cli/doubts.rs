//! What the owner is told about a model: its file's doubts, the caps it needs, and cheaper options.

use serde_json::Value;

use crate::program::{Folder, assert_has};
use crate::service::replica::Replica;

#[test]
fn every_command_that_loads_a_model_gives_its_warnings() {
    let folder = Folder::of("xgb_early_stopping").first_rows(1);
    let warning = "model.json: only 2 of the file's 6 trees are used";
    for command in [
        "inspect model.json",
        "compile model.json -o model.sw",
        "verify model.json rows.csv",
        "predict rows.csv --model model.json",
    ] {
        let said = folder.succeeds(command).err;
        assert_eq!(said.matches(warning).count(), 1, "{command}: {said}");
    }
    for settled in ["inspect model.json --all-trees", "inspect model.sw"] {
        assert_eq!(folder.succeeds(settled).err, "");
    }
    assert_has(&Replica::start(&folder, "model.json").log(), warning);
}

#[cfg(unix)]
#[test]
fn a_reload_gives_the_new_files_warnings() {
    let folder = Folder::of("lgb_categorical");
    let server = Replica::start(&folder, "model.txt");
    assert!(!server.log().contains("colour"));
    folder.write("model.txt", folder.read("model.txt").split_once("pandas_categorical").unwrap().0);
    assert_has(&server.reload(), "reloaded");
    assert_has(&server.log(), "no names for the categories of \"colour\"");
}

#[test]
fn caps_that_are_too_low_are_refused_with_those_that_the_model_needs() {
    let (small, large) = (Folder::of("xgb_binary"), Folder::of("xgb_millions"));
    small.write("large.json", large.read("model.json"));
    small.succeeds("compile model.json -o old.sw");
    let own: Value =
        serde_json::from_str(&small.succeeds("inspect large.json --json").out).unwrap();
    let needed = format!("--min-score-range {} (now", own["caps"]["score_range"].as_f64().unwrap());
    small.exits(1, "compile large.json -o new.sw --caps-from old.sw", &needed);
}

#[test]
fn inspect_prices_the_options_of_a_costly_model_as_they_turn_out() {
    let folder = Folder::of("demo");
    let inspect = |arguments: &str| -> Value {
        serde_json::from_str(&folder.succeeds(&format!("inspect {arguments} --json")).out).unwrap()
    };
    let bytes = |model: &Value| model["estimate"]["bytes_per_row"].as_f64().unwrap();
    let cheap = inspect("model.json");
    assert_eq!(cheap["advice"], Value::Array(Vec::new()));

    folder.succeeds("compile model.json -o roomy.sw --min-leaves 100000");
    for (costly, change) in [
        ("roomy.sw", "no raised caps"),
        ("model.json --comparison range-cover", "--comparison blind"),
    ] {
        let model = inspect(costly);
        let advice = &model["advice"][0];
        assert_eq!(advice["change"], change);
        let promised = advice["bytes_share"].as_f64().unwrap() * bytes(&model);
        assert!((promised / bytes(&cheap) - 1.0).abs() < 0.01, "{advice}");
        assert_has(&folder.succeeds(&format!("inspect {costly}")).out, &format!("{change}: about"));
    }
}
