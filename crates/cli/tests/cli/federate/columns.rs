//! Columns that are constant, blank or huge.

use super::parties::{Parties, assert_close};
use crate::program::{Folder, assert_has};

/// Twenty rows, whose host has a column `dose` of 0.1 and blanks, with the release's parts.
fn with_misscaled_parts() -> Parties {
    let folder = Folder::of("federated/misscaled");
    folder.write("new.csv", "id\nr0\nr1\nr2\n");
    Parties { folder, label: "y", ..Parties::new("linear") }
}

#[test]
fn a_column_of_one_value_or_none_is_named_and_ignored() {
    let parties = with_misscaled_parts();
    parties.edit("host.csv", |text| text.replace('\n', ",\n").replace("dose,", "dose,blank"));
    for part in ["guest.part", "host.part"] {
        std::fs::remove_file(parties.folder.path(part)).unwrap();
    }
    let running = parties.start("--epochs 2", "--epochs 2");
    running.host.await_line("the model ignores \"dose\", \"blank\"");
    assert!(!running.exit(0, "").err.contains("dose"));
    let shown = parties.folder.succeeds("federate inspect host.part").out;
    assert_has(&shown, " 0.000000e0  dose\n    0.000000e0  blank\n");

    let scores = parties.scores();
    parties.edit("host.csv", |text| text.replace(",0.1,", ",0.2,7"));
    assert_eq!(parties.scores(), scores);
}

#[test]
fn a_part_that_the_release_misscaled_resumes_with_a_warning() {
    let parties = with_misscaled_parts();
    let shown = parties.folder.exits(0, "federate inspect host.part", "spread of \"dose\"").out;
    assert_has(&shown, "-4.241927e15  dose");
    let before = parties.scores();
    let running = parties.start("--resume --epochs 3", "--resume --epochs 3");
    running.host.await_line("spread of \"dose\"");
    running.exit(0, "");
    // One more step at a rate of 0.1.
    assert_close(&parties.scores(), &before, 0.15);
}

#[test]
fn huge_values_train_and_one_that_overflows_is_named_to_its_owner_alone() {
    let parties = with_misscaled_parts();
    let rows =
        |exponent| (0..20).map(move |row| format!("r{row},1.{}e{exponent},{row}\n", row % 7));
    let host = |exponent| format!("id,size,age\n{}", rows(exponent).collect::<String>());
    let scores = [0, 308].map(|exponent| {
        parties.folder.write("host.csv", host(exponent).replace(&format!("1.3e{exponent}"), ""));
        parties.train_afresh("--epochs 1");
        parties.scores()
    });
    assert_close(&scores[1], &scores[0], 0.001);

    parties.edit("host.csv", |text| text.replace(",1\n", ",1e200\n"));
    let running = parties.start_predicting("");
    running.host.exits(1, "column \"age\": fixed-point overflow");
    assert!(!running.guest.exits(1, "fixed-point overflow").err.contains("age"));
}
