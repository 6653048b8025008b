//! What a reload does before, and without, loading models.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use super::operation::{deployment, edit};
use super::replica::{Replica, until};
use crate::program::{Folder, assert_has};

#[test]
fn a_revocation_does_not_wait_for_a_model_even_of_an_earlier_reload() {
    let folder = deployment();
    let replica = Replica::start(&folder, "--config service.toml");
    let inspect = format!("inspect --server {} --token-file", replica.address);
    folder.write("old.token", folder.read("acme.token"));

    // This model takes as long to load as the test likes.
    assert!(Command::new("mkfifo").arg(folder.path("slow.json")).status().unwrap().success());
    edit(&folder, "loans.json", "slow.json");
    replica.signal("HUP");
    let mut slow = File::options().write(true).open(folder.path("slow.json")).unwrap();

    folder.write("acme.token", "hunter3-of-acme");
    edit(&folder, "slow.json", "loans.json");
    replica.signal("HUP");
    until(|| replica.log().contains("changed the credentials"));
    folder.exits(1, &format!("{inspect} old.token"), "wrong or revoked");

    slow.write_all(folder.read("loans.json").as_bytes()).unwrap();
    drop(slow);
    until(|| replica.log().contains("reloaded"));
    folder.exits(1, &format!("{inspect} old.token"), "wrong or revoked");
    folder.succeeds(&format!("{inspect} acme.token"));
}

#[test]
fn a_model_is_planned_again_only_if_one_of_its_files_has_changed() {
    let folder = Folder::of("xgb_binary");
    let replica = Replica::start(&folder, "model.json --quantize 16 --validation rows.csv");
    let plans_after_reload = || {
        assert_has(&replica.reload(), "reloaded");
        replica.log().matches("quantising").count()
    };
    assert_eq!(plans_after_reload(), 1);
    folder.write("rows.csv", folder.read("rows.csv") + "\n");
    assert_eq!([plans_after_reload(), plans_after_reload()], [2, 2]);
}

#[test]
fn each_kind_of_failed_reload_shows_in_the_metrics() {
    let folder = deployment();
    let replica = Replica::start(&folder, "--config service.toml");
    let shown = || ["reload_failures_total", "last_reload_failed"].map(|name| replica.metric(name));
    assert_eq!(shown(), [0, 0]);

    fs::remove_file(folder.path("acme.token")).unwrap();
    assert_has(&replica.reload(), "nothing has changed");
    assert_eq!(shown(), [1, 1]);

    folder.write("acme.token", "hunter3-of-acme");
    folder.write("loans.json", "{");
    assert_has(&replica.reload(), "only the credentials have changed");
    assert_eq!(shown(), [2, 1]);

    folder.write("loans.json", folder.read("model.json"));
    assert_has(&replica.reload(), "reloaded");
    assert_eq!(shown(), [2, 0]);
}
