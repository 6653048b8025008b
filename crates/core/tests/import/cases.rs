//! Every case gives, in clear text, what its training library gave.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;
use silentwood_core::binding::{Cell, Spelling, Table};
use silentwood_core::forest::Forest;
use silentwood_core::import::{ImportError, ImportOptions, import};
use silentwood_core::model::Model;
use silentwood_core::options::Options;

#[derive(Deserialize)]
struct Case {
    models: Vec<String>,
    expect: String,
    /// A part of the refusal.
    #[serde(default)]
    message: String,
    /// A part of the warning.
    #[serde(default)]
    mentions: String,
    /// A case from a bug report records only some of the outputs.
    report: Option<String>,
    has_all_columns: Option<bool>,
}

#[test]
fn fixtures_match_their_libraries() {
    check_all(&crate::fixtures());
}

#[test]
fn corpus_matches_its_libraries() {
    match env::var_os("SILENTWOOD_CORPUS") {
        Some(corpus) => check_all(Path::new(&corpus)),
        None if env::var_os("CI").is_some() => panic!("CI needs SILENTWOOD_CORPUS"),
        None => eprintln!("skipped: SILENTWOOD_CORPUS is not set"),
    }
}

fn check_all(root: &Path) {
    let cases = find_cases(root);
    assert!(!cases.is_empty(), "no cases under {}", root.display());
    let failure = |case: &PathBuf| Some(format!("{}: {}", case.display(), check(case).err()?));
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn find_cases(folder: &Path) -> Vec<PathBuf> {
    if folder.join("case.json").exists() {
        return vec![folder.to_owned()];
    }
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> = entries.filter(|p| p.is_dir()).flat_map(|p| find_cases(&p)).collect();
    cases.sort();
    cases
}

fn check(folder: &Path) -> Result<(), String> {
    let case: Case = serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
    let plain = ImportOptions::default();
    let runs = [
        ("rows_f64.csv", "expected_f64.csv", plain.clone()),
        ("rows.csv", "expected.csv", plain.clone()),
        ("rows.csv", "expected_all_trees.csv", ImportOptions { all_trees: true, ..plain }),
        ("rows_codes.csv", "expected.csv", ImportOptions { category_codes: true, ..plain }),
    ];
    for model in &case.models {
        let bytes = fs::read(folder.join(model)).unwrap();
        if case.expect == "warn" {
            let model = Model::load(&bytes, &Options::default()).map_err(|e| e.to_string())?;
            if !model.warnings().iter().any(|w| w.to_string().contains(&case.mentions)) {
                return Err(format!("the warnings are {:?}", model.warnings()));
            }
            continue;
        }
        let may_refuse = case.expect == "predict or refuse";
        if case.expect == "refuse" || may_refuse && import(&bytes, &plain).is_err() {
            let refusal = import(&bytes, &plain).err().ok_or("it is accepted")?;
            let named = matches!(refusal, ImportError::Unsupported { .. });
            if !named || !refusal.to_string().contains(&case.message) {
                return Err(format!("the refusal is: {refusal}"));
            }
            continue;
        }
        for (rows, expected, options) in &runs {
            if folder.join(rows).exists() && folder.join(expected).exists() {
                let forest = import(&bytes, options).map_err(|error| error.to_string())?;
                forest.validate().map_err(|error| error.to_string())?;
                let tables = [rows, expected].map(|name| read_csv(&folder.join(name)));
                let has_all_columns = case.has_all_columns.unwrap_or(case.report.is_none());
                compare(&forest, &tables[0], &tables[1], has_all_columns)
                    .map_err(|difference| format!("{model} on {rows}, {expected}: {difference}"))?;
            }
        }
    }
    Ok(())
}

fn read_csv(path: &Path) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_path(path).unwrap();
    reader.into_deserialize().map(Result::unwrap).collect()
}

fn compare(
    forest: &Forest,
    rows: &[Vec<String>],
    expected: &[Vec<String>],
    has_all_columns: bool,
) -> Result<(), String> {
    let schema = &forest.schema;
    let mut spelling = Spelling::default();
    (spelling.missing_words, spelling.loose_names) = (true, true);
    let table = Table::named(schema, &rows[0]).map_err(|error| error.to_string())?;
    let mut table = table.with_spelling(spelling);
    rows[1..].iter().for_each(|row| table.push_with(|place| Cell::Text(&row[place])));
    if !table.places().eq(0..rows[0].len()) || !table.unreadable().is_empty() {
        return Err(format!("the rows do not fit {:?}", schema.features));
    }
    let columns = schema.output.columns();
    let is_recorded = |name: &&String| has_all_columns || expected[0].contains(name);
    if !columns.iter().filter(is_recorded).eq(&expected[0]) {
        return Err(format!("the columns are {columns:?}"));
    }
    assert!(rows.len() > 1 && rows.len() == expected.len());
    for (line, (row, expected)) in (2..).zip(table.rows().iter().zip(&expected[1..])) {
        let got = forest.predict(row);
        let numbers = [got.margins, got.probabilities, got.values].concat().into_iter();
        let recorded = columns.iter().zip(numbers).filter(|(name, _)| is_recorded(name));
        let numbers: Vec<_> = recorded.map(|(_, number)| number).collect();
        let close = numbers.iter().zip(expected).all(|(got, expected)| {
            let expected: f64 = expected.parse().unwrap();
            (got - expected).abs() <= 1e-5 + 1e-5 * expected.abs()
        });
        if !close || got.label.as_ref() != expected.get(numbers.len()) {
            return Err(format!("line {line} gives {numbers:?} {:?}, not {expected:?}", got.label));
        }
    }
    Ok(())
}
