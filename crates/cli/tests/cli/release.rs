//! This program and the released one, which `SILENTWOOD_RELEASE` names, work together.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::program::{Folder, assert_results, fixtures, label_column};
use crate::service::replica::Replica;

#[test]
fn the_release_and_this_build_exchange_scores() {
    works_in_both_directions("xgb_binary", "", str::to_owned);
}

#[test]
fn the_release_and_this_build_exchange_labels() {
    works_in_both_directions("xgb_multiclass", "--reveal label", |all| label_column(all).unwrap());
}

#[test]
fn the_release_and_this_build_compare_by_range_cover() {
    works_in_both_directions("xgb_binary", "--comparison range-cover", str::to_owned);
}

#[test]
fn a_version_3_file_stays_readable() {
    let folder = Folder::of("cat_one_hot").first_rows(8);
    let recorded = fs::read(fixtures().join("version3.sw")).unwrap();
    assert_eq!(recorded[8], 3);
    folder.write("model.sw", recorded);
    let run = folder.succeeds("predict rows.csv --model model.sw");
    assert_results(&run.out, &folder.read("expected.csv"));
}

/// One program serves a model that the other compiled. The other scores rows there, with keys that
/// the first one made.
fn works_in_both_directions(case: &str, options: &str, revealed: fn(&str) -> String) {
    let Some(release) = release() else { return };
    let this = PathBuf::from(env!("CARGO_BIN_EXE_silentwood"));
    for (one, other) in [(&release, &this), (&this, &release)] {
        let folder = Folder::of(case).first_rows(2);
        let expected = revealed(&folder.read("expected.csv"));
        let run = |program: &Path, arguments: &str| {
            let output = command(program, &folder, arguments).output().unwrap();
            let complaint = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{} {arguments}: {complaint}", program.display());
            String::from_utf8(output.stdout).unwrap()
        };

        run(other, &format!("compile model.json -o model.sw {options}"));
        let server = Replica::from(&mut command(one, &folder, "serve model.sw"));
        let predict = server.predict("--key-file client.keys");
        assert_results(&run(one, &predict), &expected);

        // A new server has no keys in its cache, so the other program must send them.
        let server = Replica::from(&mut command(one, &folder, "serve model.sw"));
        let keys = fs::read(folder.path("client.keys")).unwrap();
        assert_results(&run(other, &server.predict("--key-file client.keys")), &expected);
        assert!(fs::read(folder.path("client.keys")).unwrap() == keys, "the keys were replaced");
    }
}

pub fn command(program: &Path, folder: &Folder, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(folder.path("")).stdin(Stdio::null());
    command
}

pub fn release() -> Option<PathBuf> {
    let Some(program) = env::var_os("SILENTWOOD_RELEASE") else {
        assert!(env::var_os("CI").is_none(), "CI needs SILENTWOOD_RELEASE");
        eprintln!("skipped: set SILENTWOOD_RELEASE to the program built from commit 3237b23");
        return None;
    };
    Some(fs::canonicalize(program).expect("SILENTWOOD_RELEASE names no file"))
}
