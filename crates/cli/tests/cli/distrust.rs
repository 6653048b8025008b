//! Whatever a server puts in its manifest, it learns no cell and controls no terminal.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::program::{Folder, assert_has, assert_results, fixtures, head, table};
use crate::service::replica::{Replica, Streaming, is_installed};

/// Five rows, of which the first and fourth have a colour that the server's model does not list.
fn with_unlisted_colours() -> (Folder, Replica) {
    let folder = Folder::of("xgb_categorical").first_rows(5);
    let mut rows = table(&folder.read("rows.csv"));
    (rows[1][4], rows[4][4]) = ("mauve".into(), "teal".into());
    folder.write("rows.csv", rows.iter().map(|row| row.join(",") + "\n").collect::<String>());
    let replica = Replica::start(&folder, "model.json");
    (folder, replica)
}

#[test]
fn an_unreadable_row_is_sent_like_any_other_and_fails_the_run_at_its_end() {
    let (folder, replica) = with_unlisted_colours();
    let mut expected: Vec<_> = folder.read("expected.csv").lines().map(str::to_owned).collect();
    (expected[1], expected[4]) = (",,,".into(), ",,,".into());

    let run = folder.exits(1, &replica.predict(""), "2 rows could not be read, and got no result");
    assert_has(&run.err, "the first is rows.csv, line 2, column 5 (\"colour\"): \"mauve\" is not");
    assert_has(&run.err, "line 5, column 5");
    assert_results(&run.out, &expected.join("\n"));
    assert_eq!(replica.total("rows"), 5);

    let run = folder.exits(0, &replica.predict("--rejects bad.csv"), "see bad.csv");
    assert_results(&run.out, &expected.join("\n"));
    assert_eq!(replica.total("rows"), 10);

    folder.exits(1, &replica.predict("--dry-run"), "2 of 5 rows cannot be read");
    assert_eq!(replica.total("rows"), 10);
    let verify = format!("verify model.json rows.csv --server {}", replica.address);
    folder.exits(1, &verify, "\"mauve\" is not among");
    assert_eq!(replica.total("rows"), 15);
}

#[test]
fn a_resumed_run_sends_the_same_whichever_rows_are_readable() {
    let (folder, replica) = with_unlisted_colours();
    let expected = folder.read("expected.csv");
    for (first_line, message, kept) in [
        (head(&expected, 2), "row 1 differs", 2),
        (head(&expected, 1) + ",,,\n", "2 rows could", 6),
    ] {
        let before = replica.total("rows");
        folder.write("out.csv", first_line);
        folder.exits(1, &replica.predict("-o out.csv --resume"), message);
        assert_eq!(
            (replica.total("rows") - before, folder.read("out.csv").lines().count()),
            (5, kept)
        );
    }
}

#[test]
fn a_name_that_is_a_cells_value_does_not_find_the_cell() {
    let folder = Folder::of("xgb_binary");
    let names = [("age", "41"), ("balance", "42"), ("ratio", "43"), ("visits", "44")];
    let renamed = names.iter().fold(folder.read("model.json"), |model, (name, value)| {
        model.replace(&format!("\"{name}\""), &format!("\"{value}\""))
    });
    folder.write("model.json", renamed);
    let replica = Replica::start(&folder, "model.json");
    for (header, sent) in [("age,balance,ratio,visits\n", 0), ("", 3)] {
        for second_row in ["41,42,43,44", "1,2,3,4"] {
            let before = replica.total("rows");
            folder.write("rows.csv", format!("{header}5,6,7,8\n{second_row}\n5,6,7,8\n"));
            folder.run(&replica.predict(""));
            assert_eq!(replica.total("rows") - before, sent, "{header} {second_row}");
        }
    }
}

#[test]
fn an_ambiguous_number_on_an_open_pipe_holds_back_no_row() {
    let folder = Folder::of("xgb_binary");
    let replica = Replica::start(&folder, "model.json");
    let mut run =
        Streaming::start(&folder, &format!("--server {} --rejects bad.csv", replica.address));
    run.send("age;balance;ratio;visits\n60;1,234;1;3\n");
    run.await_lines(2);
    run.send("60;-32,29;0,976;3\n");
    run.await_lines(1);
    assert_results(&run.finish().replace("\n,,,", ""), &head(&folder.read("expected.csv"), 2));
}

#[test]
fn a_pinned_manifest_is_the_only_one_that_gets_keys() {
    let folder = Folder::of("xgb_binary").first_rows(1);
    let replica = Replica::start(&folder, "model.json");
    let json = |arguments: &str| -> Value {
        serde_json::from_str(&folder.succeeds(&format!("inspect --json {arguments}")).out).unwrap()
    };
    let server = format!("--server {}", replica.address);
    let (hash, other) = (json("model.json"), json("model.json --missing 0"));
    assert_eq!(json(&server)["models"][0]["manifest_hash"], hash["manifest_hash"]);
    let [hash, other] = [&hash, &other].map(|json| json["manifest_hash"].as_str().unwrap());
    assert_has(&folder.succeeds(&format!("inspect {server}")).out, hash);

    for command in ["predict rows.csv", "verify model.json rows.csv", "inspect"] {
        folder.exits(1, &format!("{command} {server} --manifest-hash {other}"), hash);
    }
    assert!(!replica.get("/metrics").contains("key_uploads_total{"));
    folder.exits(2, &replica.predict("--manifest-hash 12ab"), "64 hexadecimal digits");
    folder.succeeds(&replica.predict(&format!("--manifest-hash {hash}")));
}

#[test]
fn control_characters_stay_in_pipes_and_never_reach_a_terminal() {
    let folder = Folder::of("xgb_binary");
    let model = fs::read_to_string(fixtures().join("cat_binary/model.json")).unwrap();
    folder.write(
        "model.json",
        model.replace("\"yes\"", r#""\u001b[2J\u009b""#).replace("\"no\"", r#""\u0007""#),
    );
    let rows = fs::read_to_string(fixtures().join("cat_binary/rows.csv")).unwrap();
    let mut lines = rows.lines();
    folder.write(
        "rows.csv",
        format!("id,{}\n\x1b]0;x,{}\n", lines.next().unwrap(), lines.next().unwrap()),
    );

    let predict = "predict rows.csv --model model.json --id id";
    let piped = table(&folder.succeeds(predict).out).remove(1);
    assert_eq!(piped[0], "\x1b]0;x");
    assert!(["\x1b[2J\u{9b}", "\x07"].contains(&piped.last().unwrap().as_str()));
    assert!(!folder.exits(1, "inspect absent\x1b[2J", "absent").err.contains('\x1b'));

    // The options are those of util-linux.
    if cfg!(target_os = "linux") && is_installed("script", "--version") {
        for arguments in [predict, "inspect model.json --json", "inspect model.json"] {
            let line = format!("'{}' {arguments} 2>/dev/null", env!("CARGO_BIN_EXE_silentwood"));
            let mut script = Command::new("script");
            let output = script
                .args(["-qec", &line, "/dev/null"])
                .current_dir(folder.path(""))
                .output()
                .unwrap();
            let shown = String::from_utf8(output.stdout).unwrap();
            assert!(output.status.success() && shown.contains("1b"), "{shown:?}");
            assert!(!shown.contains(['\x1b', '\x07', '\u{9b}']), "{shown:?}");
        }
    }
}
