//! Long files and `--tickets`.

use std::fs;

use serde_json::Value;

use crate::program::{Folder, assert_has, assert_results, head, label_column};
use crate::release::{command, release};
use crate::service::replica::Replica;

/// A case whose rows repeat until there are `count`, with the results that they should give.
pub fn long(case: &str, count: usize) -> (Folder, String) {
    let folder = Folder::of(case);
    let [rows, expected]: [String; 2] = ["rows.csv", "expected.csv"].map(|name| {
        let text = folder.read(name);
        let (header, lines) = text.split_once('\n').unwrap();
        [header]
            .into_iter()
            .chain(lines.lines().cycle().take(count))
            .map(|line| format!("{line}\n"))
            .collect()
    });
    folder.write("rows.csv", &rows);
    (folder, expected)
}

pub fn stats(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read("stats.json")).unwrap()
}

fn planned(folder: &Folder, figure: &str) -> u64 {
    let report: Value =
        serde_json::from_str(&folder.succeeds("inspect model.json --json").out).unwrap();
    report["estimate"]["sheet"][figure].as_u64().unwrap()
}

#[test]
fn a_long_file_goes_on_a_sheet_with_its_rejects_and_resumes() {
    let (folder, expected) = long("xgb_binary", 2000);
    let rows = folder.read("rows.csv");
    folder.write("rows.csv", format!("{rows}what,is,this,row\n"));
    let server = Replica::start(&folder, "model.json");
    let predict = server.predict("-o out.csv --resume --rejects bad.csv --stats stats.json");
    folder.succeeds(&predict);
    let whole = folder.read("out.csv");
    assert_results(&head(&whole, 2001), &expected);
    assert_eq!(
        (stats(&folder)["sheets"].as_u64(), stats(&folder)["queries"].as_u64()),
        (Some(1), Some(1))
    );
    assert_has(&folder.read("bad.csv"), "what");

    fs::write(folder.path("out.csv"), head(&whole, 700)).unwrap();
    folder.succeeds(&predict);
    assert_eq!((folder.read("out.csv"), stats(&folder)["sheets"].as_u64()), (whole, Some(1)));
}

#[test]
fn labels_come_on_sheets_and_under_tickets() {
    for (case, flags) in
        [("xgb_multiclass", ""), ("xgb_multiclass", "--tickets"), ("xgb_binary", "--tickets")]
    {
        let (folder, expected) = long(case, 2000);
        let run = folder.succeeds(&format!(
            "predict rows.csv --model model.json --reveal label --stats stats.json {flags}"
        ));
        assert_results(&run.out, &label_column(&expected).unwrap());
        let (counted, count) = if flags.is_empty() { ("sheets", 1) } else { ("ticket_rows", 2000) };
        assert_eq!(stats(&folder)[counted], count);
    }
}

#[test]
fn the_first_book_is_set_up_and_is_counted_apart() {
    let (folder, expected) = long("xgb_binary", 50);
    let server = Replica::start(&folder, "model.json");
    assert_results(
        &folder.succeeds(&server.predict("--tickets --batch 1 --stats stats.json")).out,
        &expected,
    );
    let figure = |name: &str| stats(&folder)[name].as_u64().unwrap();
    assert!((0..200).contains(&(figure("bytes_per_row") - planned(&folder, "bytes_per_ticket"))));
    assert!(
        (1.0..1.01).contains(&(figure("ticket_bytes") as f64 / planned(&folder, "bytes") as f64))
    );
    assert_has(&folder.succeeds("inspect model.json").out, "a sheet of up to 4096");
}

#[test]
fn without_tickets_to_be_had_rows_take_the_ordinary_rounds_with_a_warning() {
    let (folder, expected) = long("xgb_binary", 1);
    for options in ["--max-tickets 0", "--comparison range-cover"] {
        let server = Replica::start(&folder, &format!("model.json {options}"));
        let run = folder.succeeds(&server.predict("--tickets"));
        assert_results(&run.out, &expected);
        assert_has(&run.err, "no tickets were made");
    }
}

#[test]
fn the_release_answers_long_files_and_tickets_in_ordinary_queries() {
    let Some(release) = release() else { return };
    let least = planned(&Folder::of("xgb_binary"), "least_rows") as usize;
    for (rows, flags) in [(least, ""), (2, "--tickets")] {
        let (folder, expected) = long("xgb_binary", rows);
        let server = Replica::from(&mut command(&release, &folder, "serve model.json"));
        let run =
            folder.succeeds(&server.predict(&format!("--retry-for 0 --stats stats.json {flags}")));
        assert_results(&run.out, &expected);
        assert_eq!(stats(&folder)["sheets"], 0);
    }
}
