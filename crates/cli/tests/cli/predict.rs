//! `predict`: its input, its output, and long runs.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::program::{Folder, assert_has, assert_results, head, table};
use crate::service::replica::{Replica, stats};

const PREDICT: &str = "predict rows.csv --model model.json";

/// Five rows with the identifiers `r1` to `r5`, of which the third has a bad cell.
fn with_a_bad_row() -> Folder {
    let folder = Folder::of("xgb_binary").first_rows(5);
    let mut rows = table(&folder.read("rows.csv"));
    rows[3][1] = "=oops".into();
    let mut lines =
        rows.iter().zip(0..).map(|(row, index)| format!("r{index},{}\n", row.join(",")));
    folder
        .write("rows.csv", lines.next().unwrap().replace("r0", "id") + &lines.collect::<String>());
    folder
}

#[test]
fn batches_change_the_cost_and_not_the_results() {
    let folder = Folder::of("xgb_binary").first_rows(9);
    let stats = |options| {
        let run = folder.succeeds(&format!("{PREDICT} --stats stats.json {options}"));
        assert_results(&run.out, &folder.read("expected.csv"));
        assert_eq!(run.err, "");
        serde_json::from_str::<Value>(&folder.read("stats.json")).unwrap()
    };
    let (packed, single) = (stats(""), stats("--batch 1 --threads 1"));
    assert_eq!([&single["rows"], &single["queries"], &single["round_trips"]], [9, 9, 3]);
    assert!(packed["bytes_per_row"].as_u64() < single["bytes_per_row"].as_u64());
    for name in ["setup_seconds", "seconds_per_row", "bytes_per_row", "key_bytes"] {
        assert!(packed[name].as_f64() > Some(0.0), "{name}");
    }
}

#[test]
fn a_spreadsheet_export_gives_the_same_results() {
    let folder = Folder::of("xgb_categorical").first_rows(4);
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().rev().map(|cell| cell.replace('.', ",")).collect();
        format!("{};extra\r\n", cells.join("; "))
    };
    let rows = table(&folder.read("rows.csv"));
    let (header, rows) = (line(&rows[0]).to_uppercase(), rows[1..].iter().map(line));
    folder.write(
        "rows.csv",
        format!("\u{feff}Customers\r\n\r\n{header}{}", rows.collect::<String>()),
    );
    let run = folder.exits(0, PREDICT, "the table, which starts on line 3");
    assert_results(&run.out, &folder.read("expected.csv"));
}

#[test]
fn identifiers_are_copied_and_stay_text() {
    let folder = Folder::of("xgb_no_names");
    let ids = ["007", "-123", "+4420", "\"a,\"\"b\"\"\nc\"", "=1+1"];
    let rows: String = ids.iter().map(|id| format!("1,{id},2,3,4\n")).collect();
    folder.write("rows.csv", format!("a,Key,b,c,d\n{rows}"));
    let run = folder.exits(0, &format!("{PREDICT} --id key"), "by position");
    let copied: Vec<_> = table(&run.out).into_iter().map(|mut row| row.remove(0)).collect();
    assert_eq!(copied, ["key", "007", "-123", "+4420", "a,\"b\"\nc", "'=1+1"]);
    folder.exits(1, &format!("{PREDICT} --id other"), "lacks \"other\"");
}

#[test]
fn a_bad_row_stops_the_run_after_the_rows_before_it() {
    let folder = with_a_bad_row();
    let run =
        folder.exits(1, PREDICT, "rows.csv, line 4, column 3 (\"balance\"): \"=oops\" is not");
    assert_results(&run.out, &head(&folder.read("expected.csv"), 3));
}

#[test]
fn a_header_alone_gives_a_header() {
    let folder = Folder::of("xgb_binary").first_rows(0);
    assert_eq!(folder.succeeds(PREDICT).out, folder.read("expected.csv"));
}

#[test]
fn rejected_rows_are_listed_and_keep_their_line() {
    let folder = with_a_bad_row();
    let run = folder.exits(0, &format!("{PREDICT} --rejects bad.csv"), "1 row could not be read");
    let mut expected: Vec<_> = folder.read("expected.csv").lines().map(str::to_owned).collect();
    expected[3] = ",,,".into();
    assert_results(&run.out, &expected.join("\n"));

    let [header, row] = &table(&folder.read("bad.csv"))[..] else { panic!("not one row") };
    assert_eq!(header[..4], ["rejected_line", "rejected_because", "id", "age"]);
    assert_eq!([&row[0], &row[2], &row[4]], ["4", "r3", "'=oops"]);
    assert_has(&row[1], "is not a number");
}

#[test]
fn a_dry_run_checks_every_row_and_writes_no_result() {
    let folder = with_a_bad_row();
    folder.write("rows.csv", folder.read("rows.csv") + "r6,1\n");
    let run = folder.exits(1, &format!("{PREDICT} --dry-run -o out.csv"), "2 of 6 rows cannot");
    assert_has(&run.err, "line 4,");
    assert_has(&run.err, "line 7,");
    assert!(run.out.is_empty() && !folder.path("out.csv").exists());
    folder.exits(1, &format!("{PREDICT} --dry-run --rejects bad.csv"), "see bad.csv");
    assert_eq!(folder.read("bad.csv").lines().count(), 3);
    folder.first_rows(2).exits(0, &format!("{PREDICT} --dry-run"), "2 rows can be scored");
}

#[test]
fn a_run_resumes_wherever_it_was_cut() {
    let folder = with_a_bad_row();
    let resume = format!("{PREDICT} --id id --rejects bad.csv -o out.csv --resume --stats s.json");
    folder.succeeds(&resume);
    let (whole, rejects) = (folder.read("out.csv"), folder.read("bad.csv"));
    let after = |lines| head(&whole, lines).len();
    // The last finished row is scored again.
    for (length, scored) in [(5, 4), (after(4), 3), (after(5) - 1, 3), (whole.len(), 1)] {
        folder.write("out.csv", &whole[..length]);
        folder.succeeds(&resume);
        assert_results(&folder.read("out.csv"), &whole);
        assert_eq!(folder.read("bad.csv"), rejects);
        assert_has(&folder.read("s.json"), &format!("\"rows\": {scored},"));
    }
}

#[test]
fn another_run_is_not_resumed() {
    let folder = Folder::of("xgb_binary").first_rows(2);
    let (resume, expected) =
        (format!("{PREDICT} -o out.csv --resume"), folder.read("expected.csv"));
    for (old, message) in [
        ("notes".to_owned(), "its columns are not this run's"),
        (head(&expected, 1) + "9,0,1,1\n0.1", "its row 1 differs"),
        (expected.clone() + "9,0,1,1\n", "more rows than the input"),
    ] {
        folder.write("out.csv", &old);
        folder.exits(1, &resume, message);
        assert_eq!(folder.read("out.csv"), old);
    }
}

#[test]
fn another_version_is_not_resumed_even_if_its_last_row_agrees() {
    let folder = Folder::of("xgb_binary").first_rows(2);
    let (first, second) = (
        Replica::start(&folder, "model.json --model-version 1"),
        Replica::start(&folder, "model.json --model-version 2"),
    );
    let local = |options| format!("{PREDICT} {options}");
    for (began, other) in
        [(first.predict(""), second.predict("")), (local(""), local("--missing -999"))]
    {
        folder.succeeds(&format!("{began} -o out.csv"));
        let cut = head(&folder.read("out.csv"), 2);
        folder.write("out.csv", &cut);
        folder.exits(1, &format!("{other} -o out.csv --resume"), "another model version wrote it");
        assert_eq!(folder.read("out.csv"), cut);
        assert_eq!(folder.succeeds(&format!("{began} -o out.csv --resume")).err, "");
        assert_results(&folder.read("out.csv"), &folder.read("expected.csv"));
    }
    assert!(!second.get("/metrics").contains("queries_total{"));

    // The release wrote no record.
    std::fs::remove_file(folder.path("out.csv.version")).unwrap();
    folder.write("out.csv", head(&folder.read("expected.csv"), 2));
    folder.exits(0, &second.predict("-o out.csv --resume"), "only its last row can be compared");
    assert_results(&folder.read("out.csv"), &folder.read("expected.csv"));
    folder.exits(1, &first.predict("-o out.csv --resume"), "(version 2, manifest");
}

#[test]
fn the_statistics_count_only_keys_that_were_sent() {
    let folder = Folder::of("xgb_binary").first_rows(1);
    let replica = Replica::start(&folder, "model.json");
    let sent = [0, 1].map(|_| {
        folder.succeeds(&replica.predict("--key-file keys --stats stats.json"));
        stats(&folder)["key_bytes"].as_u64().unwrap()
    });
    assert!(sent[0] > 0 && sent[1] == 0, "{sent:?}");
}

#[test]
fn no_input_is_overwritten() {
    let folder = Folder::of("xgb_binary");
    let before = [folder.read("rows.csv"), folder.read("model.json")];
    for options in ["-o ./rows.csv", "--rejects rows.csv", "--stats model.json", "-o a --stats a"] {
        folder.exits(2, &format!("{PREDICT} {options}"), "would destroy");
    }
    folder.exits(2, "compile model.json -o model.json", "would destroy");
    assert_eq!([folder.read("rows.csv"), folder.read("model.json")], before);
}

#[test]
fn a_slow_pipe_is_answered_row_by_row_until_its_reader_leaves() {
    let folder = Folder::of("xgb_binary");
    let mut command = folder.command("predict - --model model.json");
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    let (rows, mut results) = (folder.read("rows.csv"), String::new());
    let mut lines = rows.lines();
    for line in lines.by_ref().take(3) {
        writeln!(input, "{line}").unwrap();
        output.read_line(&mut results).unwrap();
    }
    assert_results(&results, &head(&folder.read("expected.csv"), 3));

    drop(output);
    writeln!(input, "{}", lines.next().unwrap()).unwrap();
    let end = child.wait_with_output().unwrap();
    assert_eq!((end.status.code(), &end.stderr[..]), (Some(0), &b""[..]));
}
