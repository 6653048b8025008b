//! Every case of the fixtures and the corpus, through `serve` and `predict --server`, gives what
//! its training library gave, or is refused or warned of.
//!
//! A few rows of each are scored, or all with `SILENTWOOD_ALL_ROWS=1`. Each model is also served
//! under the guard, and a classifier with its label alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, panic};

use serde_json::Value;

use crate::program::{Folder, assert_has, assert_results, fixtures, label_column, table};
use crate::service::replica::Replica;

/// The owner's options, and the rows and results that go with them where a case has the files.
const RUNS: [(&str, &[(&str, &str)]); 5] = [
    ("", USUAL_FILES),
    ("--guard", USUAL_FILES),
    (LABEL_ALONE, USUAL_FILES),
    ("--all-trees", &[("rows.csv", "expected_all_trees.csv")]),
    ("--category-codes", &[("rows_codes.csv", "expected.csv")]),
];
const USUAL_FILES: &[(&str, &str)] =
    &[("rows.csv", "expected.csv"), ("rows_f64.csv", "expected_f64.csv")];
const LABEL_ALONE: &str = "--reveal label";

#[test]
fn fixtures_match_their_libraries() {
    check_all(&fixtures());
}

#[test]
fn the_corpus_formats_match_their_libraries() {
    corpus("formats").inspect(|folder| check_all(folder));
}

#[test]
fn the_corpus_reports_do_what_they_expect() {
    corpus("reports").inspect(|folder| check_all(folder));
}

#[test]
fn the_corpus_binary_files_match_catboost() {
    corpus("catboost").inspect(|folder| check_all(folder));
}

#[test]
fn the_papers_sets_match_xgboost() {
    corpus("paper").inspect(|folder| check_all(folder));
}

#[test]
#[ignore = "slow"]
fn the_large_set_matches_xgboost() {
    corpus("large").inspect(|folder| check_all(folder));
}

fn corpus(part: &str) -> Option<PathBuf> {
    let Some(corpus) = env::var_os("SILENTWOOD_CORPUS") else {
        assert!(env::var_os("CI").is_none(), "CI needs SILENTWOOD_CORPUS");
        eprintln!("skipped: SILENTWOOD_CORPUS is not set");
        return None;
    };
    Some(Path::new(&corpus).join(part).canonicalize().unwrap())
}

fn check_all(root: &Path) {
    let entries = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
    let cases: BTreeSet<_> = entries.filter(|case| case.join("case.json").exists()).collect();
    assert!(!cases.is_empty(), "no cases in {}", root.display());
    let fails = |case: &&PathBuf| {
        let outcome = panic::catch_unwind(|| check(case));
        outcome.inspect(|outcome| println!("{}: {outcome}", case.display())).is_err()
    };
    let failed: Vec<_> = cases.iter().filter(fails).collect();
    assert!(failed.is_empty(), "these cases failed: {failed:#?}");
}

/// Says what was checked.
fn check(case: &Path) -> String {
    let folder = Folder::of(case);
    let case: Value = serde_json::from_str(&folder.read("case.json")).unwrap();
    // A case's files all hold one model, and the importers' tests read each of them.
    let model = case["models"].as_array().unwrap().last().unwrap().as_str().unwrap();
    let predict = format!("predict rows.csv --model {model}");
    if case["expect"] == "warn" {
        let (folder, mentions) = (folder.first_rows(1), case["mentions"].as_str().unwrap());
        let said = folder.succeeds(&predict).err;
        assert!(said.lines().any(|line| line.starts_with("warning") && line.contains(mentions)));
        assert_has(&Replica::start(&folder, model).log(), mentions);
        return "warned".to_owned();
    }
    let is_refused = || folder.run(&format!("inspect {model}")).status != Some(0);
    if case["expect"] == "refuse" || case["expect"] == "predict or refuse" && is_refused() {
        let run = folder.exits(1, &predict, model);
        assert_has(&run.err, case["message"].as_str().unwrap_or_default());
        return "refused".to_owned();
    }
    // A case from a bug report records only some of the outputs.
    let has_all_columns = case["has_all_columns"].as_bool().unwrap_or(case["report"].is_null());
    let mut matched = 0;
    for (options, files) in RUNS {
        let mut server = None;
        let exist = |(rows, expected): &&(&str, &str)| {
            folder.path(rows).exists() && folder.path(expected).exists()
        };
        for (rows, expected) in files.iter().filter(exist) {
            let (rows, mut expected) = (folder.read(rows), folder.read(expected));
            if options == LABEL_ALONE {
                let Some(labels) = label_column(&expected) else { continue };
                expected = labels;
            }
            let server = server
                .get_or_insert_with(|| Replica::start(&folder, &format!("{model} {options}")));
            let chosen = choose(&table(&rows));
            folder.write("chosen.csv", pick(&rows, &chosen));
            let run = folder.succeeds(&format!("predict chosen.csv --server {}", server.address));
            let found = if has_all_columns { run.out } else { columns_of(&expected, &run.out) };
            assert_results(&found, &pick(&expected, &chosen));
            matched += chosen.len() - 1;
        }
    }
    assert!(matched > 0);
    format!("{matched} rows match")
}

/// The header, the first row, the last (with missing cells or odd codes), and the first rows that
/// differ in one cell only, which lie around a threshold.
fn choose(lines: &[Vec<String>]) -> BTreeSet<usize> {
    if env::var_os("SILENTWOOD_ALL_ROWS").is_some_and(|all| all == "1") {
        return (0..lines.len()).collect();
    }
    let straddles =
        |pair: &[Vec<String>]| pair[0].iter().zip(&pair[1]).filter(|(a, b)| a != b).count() == 1;
    let around =
        lines.windows(2).position(straddles).into_iter().flat_map(|first| first..first + 3);
    [0, 1, lines.len() - 1].into_iter().chain(around).collect()
}

/// The columns of `results` that `expected` has.
fn columns_of(expected: &str, results: &str) -> String {
    let (wanted, lines) = (table(expected).remove(0), table(results));
    let mut kept = csv::Writer::from_writer(Vec::new());
    for line in &lines {
        let cells = line.iter().zip(&lines[0]).filter(|(_, name)| wanted.contains(name));
        kept.write_record(cells.map(|(cell, _)| cell)).unwrap();
    }
    String::from_utf8(kept.into_inner().unwrap()).unwrap()
}

fn pick(text: &str, chosen: &BTreeSet<usize>) -> String {
    let lines = text.split_inclusive('\n').enumerate();
    lines.filter_map(|(index, line)| chosen.contains(&index).then_some(line)).collect()
}
