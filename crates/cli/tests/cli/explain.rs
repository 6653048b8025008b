//! `--explain`, as an owner uses it, and the flags with which a client asks why.

use std::fs;

use serde_json::Value;

use crate::program::{Folder, assert_has, assert_results, fixtures, head, table};
use crate::release::{command, release};
use crate::service::replica::Replica;

/// Each line of one table followed by that of another, as far as both go.
fn beside(left: &str, right: &str) -> String {
    left.lines().zip(right.lines()).map(|(left, right)| format!("{left},{right}\n")).collect()
}

/// A case whose rows are the recorded ones, over and over, and its library's contributions for them.
fn recorded(case: &str, method: &str, count: usize) -> (Folder, String) {
    let text = fs::read_to_string(fixtures().join(format!("contributions/{case}.{method}.csv")));
    let (folder, lines) = (Folder::of(case), table(&text.unwrap()));
    let cells = lines[0].iter().position(|name| name.starts_with("contribution_")).unwrap();
    let lines = lines[..1].iter().chain(lines[1..].iter().cycle().take(count));
    let [rows, contributions] = [0, 1].map(|half| {
        lines
            .clone()
            .map(|line| <[_; 2]>::from(line.split_at(cells))[half].join(",") + "\n")
            .collect()
    });
    folder.write("rows.csv", String::as_bytes(&rows));
    (folder, contributions)
}

/// The rows that have been charged: for scores, and for explanations.
fn charged(server: &Replica) -> [usize; 2] {
    let text = server.get("/metrics");
    ["silentwood_rows_total{", "silentwood_explained_rows_total{"].map(|start| {
        let line = text.lines().find(|line| line.starts_with(start));
        line.map_or(0, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
    })
}

#[test]
fn a_client_gets_the_librarys_own_contributions() {
    for (case, model, method, flags) in [
        ("xgb_missing", "model.json", "shap", "--guard"),
        ("xgb_multiclass", "model.json", "path", ""),
        ("lgb_multiclass_forest", "model.txt", "shap", ""),
        ("cat_binary", "model.json", "shap", ""),
    ] {
        let (folder, contributions) = recorded(case, method, 12);
        let server = Replica::start(&folder, &format!("{model} --explain {method} {flags}"));
        let found = folder.succeeds(&server.predict("--contributions")).out;
        assert_results(&found, &beside(&folder.succeeds(&server.predict("")).out, &contributions));
        assert_eq!(charged(&server), [24, 12]);
    }
}

#[test]
fn a_long_file_is_explained_with_its_unreadable_rows_and_resumes() {
    let (folder, contributions) = recorded("xgb_binary", "shap", 2000);
    folder.write("rows.csv", folder.read("rows.csv") + "what,is,this,row\n");
    let predict = "predict rows.csv --model model.json --explain shap --contributions --reasons 1 \
                   -o out.csv --resume --rejects bad.csv";
    folder.succeeds(predict);
    let whole = folder.read("out.csv");
    let numbers = table(&whole).into_iter().take(2001).map(|line| line[4..9].join(",") + "\n");
    assert_results(&numbers.collect::<String>(), &contributions);
    assert!(table(&whole)[2001].iter().all(String::is_empty));

    folder.write("out.csv", head(&whole, 1999));
    folder.succeeds(predict);
    assert_results(&folder.read("out.csv"), &whole);
}

#[test]
fn reasons_are_the_strongest_pushes_towards_or_away_from_a_class() {
    let (folder, contributions) = recorded("xgb_binary", "shap", 12);
    let (server, recorded) =
        (Replica::start(&folder, "model.json --explain shap"), table(&contributions));
    for (flags, sign) in [("--towards 1", Some(1.0)), ("--away-from 1", Some(-1.0)), ("", None)] {
        let found = table(&folder.succeeds(&server.predict(&format!("--reasons 2 {flags}"))).out);
        assert_eq!(found[0][4..], ["reason_1", "reason_2"]);
        for row in 1..found.len() {
            let sign = sign.unwrap_or(if found[row][3] == "1" { 1.0 } else { -1.0 });
            let push = |feature: usize| sign * recorded[row][feature].parse::<f64>().unwrap();
            let mut features = Vec::from_iter(0..recorded[0].len() - 1);
            features.sort_by(|&a, &b| push(b).total_cmp(&push(a)));
            let name = |&at: &usize| {
                if push(at) > 1e-5 { &recorded[0][at]["contribution_0_".len()..] } else { "" }
            };
            assert_eq!(found[row][4..], Vec::from_iter(features[..2].iter().map(name)));
        }
    }
    folder.exits(2, &server.predict("--reasons 2 --towards maybe"), r#"["0", "1"]"#);
    folder.exits(2, &server.predict("--reasons 2 --explain-only maybe"), r#"["0", "1"]"#);
}

#[test]
fn only_one_class_is_explained_and_a_count_hides_how_many_rows_it_has() {
    let folder = Folder::of("xgb_binary").first_rows(12);
    let declined =
        Vec::from_iter(table(&folder.read("expected.csv"))[1..].iter().map(|row| row[3] == "1"));
    let count = declined.iter().filter(|&&is| is).count();
    assert!((2..10).contains(&count));
    for (flags, sent, status) in
        [("", count, 0), ("--explain-count 11", 11, 0), ("--explain-count 1", 1, 1)]
    {
        let server = Replica::start(&folder, "model.json --explain path");
        let run = folder.exits(
            status,
            &server.predict(&format!("--contributions --explain-only 1 {flags}")),
            "",
        );
        let mut left = sent;
        for (line, &is_declined) in table(&run.out)[1..].iter().zip(&declined) {
            assert_eq!(
                (line[0].is_empty(), line[4].is_empty()),
                (false, !is_declined || left == 0)
            );
            left = left.saturating_sub(is_declined.into());
        }
        assert_eq!((run.out.lines().count(), charged(&server)[1]), (13, sent));
    }
}

#[test]
fn explanations_are_off_by_default_and_have_a_quota_of_their_own() {
    let folder = Folder::of("xgb_binary").first_rows(3);
    let plain = Replica::start(&folder, "model.json");
    folder.exits(1, &plain.predict("--contributions"), "with --explain");
    assert_eq!(charged(&plain), [0, 0]);

    for quotas in ["--explanations-per-hour 4", "--rows-per-hour 4"] {
        let server = Replica::start(&folder, &format!("model.json --explain shap {quotas}"));
        assert_has(
            &folder.succeeds(&format!("inspect --server {}", server.address)).out,
            "exact TreeSHAP",
        );
        folder.succeeds(&server.predict("--contributions"));
        folder.exits(1, &server.predict("--contributions"), "4 rows an hour");
        assert_eq!(
            folder.run(&server.predict("")).status == Some(0),
            quotas.contains("explanations")
        );
    }
}

#[cfg(unix)]
#[test]
fn a_reload_can_end_them() {
    let folder = Folder::of("xgb_binary").first_rows(1);
    folder.succeeds("compile model.json -o model.sw --explain path");
    let server = Replica::start(&folder, "model.sw");
    folder.succeeds(&server.predict("--contributions"));
    folder.succeeds("compile model.json -o model.sw");
    assert_has(&server.reload(), "reloaded");
    folder.exits(1, &server.predict("--contributions"), "with --explain");
}

#[test]
fn the_release_scores_with_an_explained_model_and_offers_no_explanation() {
    let Some(release) = release() else { return };
    let folder = Folder::of("xgb_binary").first_rows(2);
    let server = Replica::start(&folder, "model.json --explain shap");
    let scores = command(&release, &folder, &server.predict("")).output().unwrap().stdout;
    assert_results(&String::from_utf8(scores).unwrap(), &folder.read("expected.csv"));

    let server = Replica::from(&mut command(&release, &folder, "serve model.json"));
    folder.exits(1, &server.predict("--contributions"), "with --explain");
    folder.succeeds(&format!("inspect --server {}", server.address));
}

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
    Folder::of("xgb_binary").exits(2, hidden, "leave out --explain");
    Folder::of("skl_forest_binary").exits(1, "inspect model.onnx --explain shap", "its covers");
}
