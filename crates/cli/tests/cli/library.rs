//! What a binding takes from the program: its flags, `inspect` and `verify`.

use std::fs;

use clap::Parser;
use silentwood::binding::{Cell, Table};
use silentwood::{Schema, Validation};
use silentwood_cli::{ClientFlags, Inspection, OwnerFlags, Verification};

use crate::program::{Folder, assert_has};
use crate::service::replica::Replica;

#[test]
fn the_owners_flags_load_bytes_with_validation_rows_in_memory() {
    let bytes = fs::read(Folder::of("xgb_binary").path("model.json")).unwrap();
    let flags = OwnerFlags::try_parse_from(["--quantize=16", "--min-trees=100"]).unwrap();
    let rows = |schema: &Schema| {
        let row = |value| vec![value; schema.features.len()];
        Ok(Validation::new(vec![row(0.0), row(80.0)], Vec::new()))
    };
    let model = flags.load("loans", &bytes, Some(&rows)).unwrap();
    let inspection = Inspection::of_model(&model).unwrap();
    assert_has(&inspection.to_string(), "quantised, 16 bits");
    assert!(inspection.json()["caps"]["trees"].as_u64() >= Some(100));
    assert!(model.try_predict(&[1.0]).unwrap_err().to_string().contains("1 cells for 4"));
    let refusal = flags.load("loans", &bytes, None).unwrap_err();
    assert_has(&format!("{refusal:#}"), "loans: quantising needs validation rows");
}

#[test]
fn the_clients_flags_give_a_client_whose_results_can_be_verified() {
    let folder = Folder::of("xgb_binary");
    let replica = Replica::start(&folder, "model.json");
    let flags = ClientFlags::try_parse_from(["--batch=1", "--threads=1"]).unwrap();
    let client = flags.connect(&replica.address, || Ok(())).unwrap();
    let schema = client.scorer().unwrap().manifest().schema();
    let mut table = Table::named(schema, &["visits", "age", "balance", "ratio"]).unwrap();
    table.push(&[Cell::Integer(3), Cell::Text("60"), Cell::Number(-32.29), Cell::Number(0.976)]);
    let (_, found) = client.predict_table(&table).unwrap().next().unwrap().unwrap().unwrap();

    let margin =
        folder.read("expected.csv").lines().nth(1).unwrap().split(',').next().unwrap().parse();
    let mut verification = Verification::against_columns(schema, &["label", "margin_0"]).unwrap();
    let right = [Cell::Integer(1), Cell::Number(margin.unwrap())];
    assert_eq!(verification.compare_cells(&found, &right).unwrap(), None);
    assert_has(&verification.conclusion("XGBoost").unwrap(), "ok: ");
    let difference = verification.compare_cells(&found, &[Cell::Integer(0), right[1]]).unwrap();
    assert_eq!(difference.unwrap(), "label is 1, not 0");
    assert_has(&verification.conclusion("XGBoost").unwrap_err().to_string(), "1 of 2 rows differ");
}
