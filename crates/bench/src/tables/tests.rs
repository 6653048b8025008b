//! The command on a small corpus, and the figures that it must find on the paper's sets.

use std::path::Path;
use std::{env, fs};

use clap::Parser;
use rayon::prelude::*;
use silentwood::{Comparison, Model, Options, estimate};
use silentwood_core::report::Size;

use super::builders::accuracy;
use super::runner::lossy_forest;
use super::*;
use crate::case::Case;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    arguments: Arguments,
}

/// A corpus whose only set is the demo, with its own predictions for labels.
fn demo_corpus() -> tempfile::TempDir {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures");
    let corpus = tempfile::tempdir().unwrap();
    let folder = corpus.path().join("paper/demo");
    fs::create_dir_all(&folder).unwrap();
    for file in ["case.json", "model.json", "rows.csv"] {
        fs::copy(fixtures.join("demo").join(file), folder.join(file)).unwrap();
    }
    let read = |file| fs::read_to_string(fixtures.join("demo").join(file)).unwrap();
    let (rows, expected) = (read("rows.csv"), read("expected.csv"));
    let labels = expected.lines().filter_map(|line| line.rsplit(',').next());
    let validation =
        rows.lines().zip(labels.clone()).map(|(row, label)| format!("{row},{label}\n"));
    fs::write(folder.join("validation.csv"), validation.collect::<String>()).unwrap();
    fs::write(folder.join("labels.csv"), labels.collect::<Vec<_>>().join("\n")).unwrap();
    corpus
}

#[test]
fn the_command_resumes_and_names_what_passed_a_cap() {
    let corpus = demo_corpus();
    let out = corpus.path().join("out");
    let tables = |options: &str| {
        let paths = [corpus.path(), Path::new("--out"), &out].map(|path| path.to_str().unwrap());
        let words = "--sets demo --rows 1 --bits 16 --memory-cap 0".split(' ');
        let words = ["tables"].into_iter().chain(paths).chain(words).chain(options.split(' '));
        run(&Command::parse_from(words).arguments)
    };
    let read = |file| fs::read_to_string(out.join(file)).unwrap();

    tables("--only table4,figure10 --protocols exact").unwrap();
    let first = read("runs.jsonl");
    fs::write(out.join("runs.jsonl"), first.clone() + "{\"run\":{\"cut sh").unwrap();
    tables("--only table4 --protocols exact,baseline").unwrap();
    assert_eq!(read("runs.jsonl").strip_prefix(&first).unwrap().lines().count(), 1);

    let table = read("table4.csv");
    let cells: Vec<_> = table.lines().nth(1).unwrap().split(',').collect();
    assert_eq!(cells[..3], ["demo", "over 0 GB", "not run"]);
    assert!(cells[cells.len() - 1].parse::<f64>().unwrap() > 0.0);

    let concrete_ml = corpus.path().join("concrete.csv");
    let lines = "set,bits,seconds_per_row,status\ndemo,6,1e6,ok\ndemo,14,,over the cap\n";
    fs::write(&concrete_ml, lines).unwrap();
    tables(&format!("--only table4 --protocols exact --concrete-ml {}", concrete_ml.display()))
        .unwrap();
    assert!(read("table4.csv").contains(",1000000,over the cap\n"));
    assert!(read("table4-speedups.svg").contains("blind exact over Concrete ML 6-bit"));

    assert!(read("figure10.svg").contains("demo"));
    assert!(tables("--only table5").unwrap_err().to_string().contains("--sweeps"));
}

/// The paper's sets, if the corpus is there.
fn paper_sets() -> Option<Vec<Case>> {
    let Some(corpus) = env::var_os("SILENTWOOD_CORPUS") else {
        assert!(env::var_os("CI").is_none(), "CI needs SILENTWOOD_CORPUS");
        eprintln!("skipped: SILENTWOOD_CORPUS is not set");
        return None;
    };
    let open = |set| Case::open(&Path::new(&corpus).join("paper"), set).unwrap();
    Some(SETS.split(',').map(open).collect())
}

#[test]
fn range_cover_sends_no_more_than_the_paper_s_table_9() {
    let Some(cases) = paper_sets() else { return };
    let table9 = [
        (16, [5.8, 4.5, 4.5, 3.2, 3.4, 4.7, 3.2, 4.7, 4.5, 4.5, 3.4, 3.2, 7.1]),
        (32, [22.8, 16.3, 12.3, 7.1, 10.0, 17.5, 8.4, 16.5, 12.3, 16.3, 8.7, 5.8, 43.8]),
    ];
    let mut options = Options::default();
    options.comparison = Some(Comparison::RangeCover);
    for (bits, megabytes) in table9 {
        cases.par_iter().zip(megabytes).for_each(|(case, most)| {
            let forest = lossy_forest(case, Some(bits), Some(0.2)).unwrap();
            let model = Model::from_forest(forest, &options).unwrap();
            let bytes = estimate(model.manifest()).unwrap().bytes_per_row;
            assert!(bytes as f64 <= most * 1e6, "{} sends {bytes} at {bits} bits", case.name);
        });
    }
}

#[test]
fn clustering_cuts_thresholds_fivefold_and_loses_little_on_unseen_rows() {
    let Some(cases) = paper_sets() else { return };
    let change = |case| {
        let [before, after] = [None, Some(0.2)].map(|intensity| {
            let forest = lossy_forest(case, None, intensity).unwrap();
            (Size::of(&forest).thresholds as f64, accuracy(&forest, case).unwrap())
        });
        (before.0 / after.0, before.1 - after.1)
    };
    let (cuts, losses): (Vec<_>, Vec<_>) = cases.par_iter().map(change).unzip();
    let mean = |figures: &[f64]| figures.iter().sum::<f64>() / figures.len() as f64;
    assert!(mean(&cuts) >= 5.0 && mean(&losses) <= 0.02, "{cuts:?} {losses:?}");
}
