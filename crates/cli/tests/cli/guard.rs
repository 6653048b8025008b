//! `--guard`, and what a server says when it lacks the guard or a quota.

use std::fs;

use crate::program::{Folder, assert_has, assert_results, fixtures, label_column};
use crate::release::{command, release};
use crate::service::replica::Replica;
use crate::sheets::{long, stats};

#[test]
fn a_guarded_model_gives_its_scores_and_labels_in_every_kind_of_query() {
    for (case, reveal) in [("xgb_binary", "scores"), ("xgb_multiclass", "label")] {
        let (folder, mut expected) = long(case, 2000);
        if reveal == "label" {
            expected = label_column(&expected).unwrap();
        }
        folder.succeeds(&format!("compile model.json -o model.sw --guard --reveal {reveal}"));
        let server = Replica::start(&folder, "model.sw");
        for (flags, counted, count) in [("", "sheets", 1), ("--tickets", "ticket_rows", 2000)] {
            let run = folder.succeeds(&server.predict(&format!("--stats stats.json {flags}")));
            assert_results(&run.out, &expected);
            assert_eq!(stats(&folder)[counted], count);
        }
        let folder = folder.first_rows(5);
        assert_results(
            &folder.succeeds(&server.predict("")).out,
            &crate::program::head(&expected, 6),
        );
    }
}

#[test]
fn a_guarded_file_stays_readable_and_guarded() {
    let folder = Folder::of("xgb_binary").first_rows(3);
    folder.write("model.sw", fs::read(fixtures().join("guarded.sw")).unwrap());
    assert_has(&folder.succeeds("inspect model.sw --json").out, r#""guard": true"#);
    assert_results(
        &folder.succeeds("predict rows.csv --model model.sw").out,
        &folder.read("expected.csv"),
    );
    folder.succeeds("compile model.json -o next.sw --caps-from model.sw");
    assert_has(&folder.succeeds("inspect next.sw --json").out, r#""guard": true"#);
    folder.exits(2, "inspect model.json --guard --comparison range-cover", "compare blindly");
}

#[test]
fn the_release_is_told_to_upgrade() {
    let Some(release) = release() else { return };
    let folder = Folder::of("xgb_binary");
    folder.succeeds("compile model.json -o model.sw --guard");
    let server = Replica::start(&folder, "model.sw");
    for arguments in [&server.predict(""), "serve model.sw --listen 127.0.0.1:0"] {
        let output = command(&release, &folder, arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_has(&String::from_utf8_lossy(&output.stderr), "upgrade");
    }
}

#[cfg(unix)]
#[test]
fn neither_a_reload_nor_a_forgotten_flag_drops_a_defence() {
    let folder = Folder::of("xgb_binary");
    folder.succeeds("compile model.json -o guarded.sw --guard");
    let configure = |all: &str, file: &str, own: &str| {
        let model = format!("[models.loans]\nfile = '{file}'\nversion = '{file}'\n{own}");
        folder.write("service.toml", format!("format = 1\n{all}\n{model}\n[anonymous]\n"));
    };
    let serve = "serve --config service.toml --listen 127.0.0.1:0";
    configure("require = ['guard']", "model.json", "");
    folder.exits(1, serve, "requires --guard");
    configure("require = ['guard']", "guarded.sw", "require = ['label']");
    folder.exits(1, serve, "requires --reveal label");

    configure("", "model.json", "");
    let server = Replica::start(&folder, "--config service.toml");
    configure("require = ['guard']", "guarded.sw", "");
    assert_has(&server.reload(), "reloaded");
    folder.exits(1, &server.predict("--model-version model.json"), "guarded.sw");
    configure("", "model.json", "");
    assert_has(&server.reload(), "has no guard");
    assert_has(
        &folder.succeeds(&format!("inspect --server {}", server.address)).out,
        "rejects malformed",
    );
}

#[test]
fn a_model_that_is_open_beyond_loopback_is_said_to_lack_the_guard_or_a_quota() {
    let folder = Folder::of("xgb_binary");
    folder.write("token", "a token that nobody else has");
    let open = "--listen 0.0.0.0:0 --plaintext --token-file token";
    for (flags, lacks) in [
        (String::new(), [false, false]),
        (open.to_owned(), [true, true]),
        (format!("{open} --guard"), [false, true]),
        (format!("{open} --rows-per-hour 9"), [true, false]),
    ] {
        let server = Replica::start(&folder, &format!("model.json {flags}"));
        assert_eq!(
            ["no guard", "no quota for default"].map(|text| server.log().contains(text)),
            lacks
        );
        let address = server.address.replace("0.0.0.0", "127.0.0.1");
        let shown = folder.succeeds(&format!("inspect --server {address} --token-file token")).out;
        let lacks = lacks.map(|lacks| lacks || flags.is_empty());
        assert_eq!(["see --guard", "see --rows-per-hour"].map(|text| shown.contains(text)), lacks);
    }
}
