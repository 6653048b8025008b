//! Settings, reloads and shutdown.

use std::io::{self, Read};
use std::net::{TcpListener, TcpStream};
use std::{fs, thread};

use super::replica::{Replica, Streaming, stats, until};
use crate::program::{Folder, assert_has, assert_results, fixtures, head};

/// The example configuration, with the files that it names.
pub fn deployment() -> Folder {
    let folder = Folder::of("xgb_binary").first_rows(2);
    folder.write("service.toml", fs::read(fixtures().join("../deploy/service.toml")).unwrap());
    folder.write("loans.json", folder.read("model.json"));
    folder.write("acme.token", "hunter2-of-acme\n");
    folder
}

pub fn edit(folder: &Folder, from: &str, to: &str) {
    let config = folder.read("service.toml");
    assert_has(&config, from);
    folder.write("service.toml", config.replace(from, to));
}

fn retrained() -> Vec<u8> {
    fs::read(fixtures().join("xgb_dart/model.json")).unwrap()
}

#[test]
fn a_reload_swaps_the_model_for_new_runs_and_a_bad_one_changes_nothing() {
    let folder = deployment();
    let (rows, expected) = (folder.read("rows.csv"), folder.read("expected.csv"));
    let replica = Replica::start(&folder, "--config service.toml");
    let predict = replica.predict("--token-file acme.token --stats stats.json");
    let mut old_run =
        Streaming::start(&folder, &format!("--server {} --token-file acme.token", replica.address));
    old_run.send(&head(&rows, 2));
    old_run.await_lines(2);

    folder.write("loans.json", &retrained()[..900]);
    assert_has(&replica.reload(), "nothing has changed: loans.json");
    folder.write("loans.json", retrained());
    assert_has(&replica.reload(), "give it a new version");
    assert_results(&folder.succeeds(&predict).out, &expected);

    edit(&folder, "2025-03", "2025-04");
    assert_has(&replica.reload(), "reloaded");
    let new = folder.succeeds(&predict).out;
    assert_results(&new, &folder.succeeds("predict rows.csv --model loans.json").out);
    assert_eq!([&stats(&folder)["model"], &stats(&folder)["version"]], ["loans", "2025-04"]);
    old_run.send(&rows[head(&rows, 2).len()..]);
    assert_results(&old_run.finish(), &expected);

    folder.write("acme.token", "hunter3-of-acme");
    folder.exits(1, &predict, "wrong or revoked");
    replica.reload();
    folder.succeeds(&predict);
    assert!(replica.has_metric("rows_total{client=\"acme\",model=\"loans\"} 8"));
    assert!(replica.has_metric("failures_total{reason=\"credential\"} 1"));
    assert!(!replica.log().contains("hunter"));
}

#[test]
fn without_a_version_a_changed_file_gets_a_new_one() {
    let folder = deployment();
    let replica = Replica::start(&folder, "loans.json");
    let version = || {
        folder.succeeds(&replica.predict("--stats stats.json"));
        stats(&folder)["version"].clone()
    };
    let before = version();
    replica.reload();
    assert_eq!(version(), before);
    folder.write("loans.json", retrained());
    assert_has(&replica.reload(), "reloaded");
    assert_ne!(version(), before);
}

#[test]
fn sigterm_lets_a_query_finish() {
    let folder = deployment();
    let mut replica = Replica::start(&folder, "loans.json");
    folder.succeeds(&replica.predict("--key-file keys"));
    assert_has(&replica.get("/health"), "200 OK");

    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = format!("--server {} --key-file keys --retry-for 0", relay.local_addr().unwrap());
    let mut client = Streaming::start(&folder, &flags);
    client.send(&head(&folder.read("rows.csv"), 2));
    let (near, far) = (relay.accept().unwrap().0, TcpStream::connect(&replica.address).unwrap());
    let copy = |from: &TcpStream, to: &TcpStream| {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
    };
    copy(&far, &near);
    // The keys are cached, so this stops within the first ciphertext.
    io::copy(&mut (&near).take(10_000), &mut &far).unwrap();
    until(|| replica.has_metric("open_queries 1"));

    replica.signal("TERM");
    until(|| replica.get("/health").contains("503"));
    copy(&near, &far);
    assert_results(&client.finish(), &head(&folder.read("expected.csv"), 2));
    assert!(replica.process.0.wait().unwrap().success());
}

#[test]
fn the_environment_can_give_every_setting() {
    let folder = deployment();
    let help = folder.succeeds("serve --help").out;
    let limits = help.split_once("Limits").unwrap().1.split_once("Examples").unwrap().0;
    assert_eq!(limits.matches("[env: ").count(), limits.matches("[default: ").count());

    let mut serve = folder.command("serve");
    serve.envs([
        ("SILENTWOOD_MODEL", "loans.json"),
        ("SILENTWOOD_TOKEN", "hunter2-of-acme"),
        ("SILENTWOOD_ROWS_PER_HOUR", "2"),
    ]);
    let replica = Replica::from(&mut serve);
    folder.exits(1, &replica.predict(""), "needs a token");
    let mut predict = folder.command(&replica.predict(""));
    assert!(predict.env("SILENTWOOD_TOKEN", "hunter2-of-acme").output().unwrap().status.success());
    folder.exits(1, &replica.predict("--token-file acme.token"), "2 rows an hour and has 0 left");

    let empty = serve.env("SILENTWOOD_TOKEN", "").output().unwrap();
    assert_eq!(empty.status.code(), Some(1));
}

#[test]
fn wrong_settings_are_explained_without_their_secrets() {
    let folder = deployment();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let occupied = format!("loans.json --listen {}", taken.local_addr().unwrap());
    for (status, arguments, message) in [
        (2, "", "<MODEL|--config"),
        (2, "loans.json --listen 7878", "HOST:PORT"),
        (2, "loans.json --listen 0.0.0.0:0", "--plaintext"),
        (2, "loans.json --config service.toml", "cannot be used with"),
        (2, "--config service.toml --missing -999", "cannot be used with"),
        (2, "loans.json --tls-cert cert.pem", "--tls-key"),
        (2, "loans.json --idle-timeout 0", "above 0"),
        (1, "loans.json --token-file hunter2", "cannot read --token-file"),
        (1, "loans.json --tls-cert acme.token --tls-key hunter2", "cannot read --tls-key"),
        (1, "loans.json --tls-cert acme.token --tls-key acme.token", "BEGIN CERTIFICATE"),
        (1, &occupied, "choose another address"),
    ] {
        assert!(
            !folder.exits(status, &format!("serve {arguments}"), message).err.contains("hunter")
        );
    }

    let (intact, files) = (folder.read("service.toml"), "token_files = [\"acme.token\"]");
    for (from, to, message) in [
        ("format = 1", "format = 2\nnovelty = 1", "has format 2"),
        (files, "token = \"hunter2\"", "service.toml, line 11: unknown field `token`"),
        (files, "token_files = \"hunter2\"", "line 11: expected a sequence"),
        (files, "token_variables = [\"hunter2\"]", "client acme: one of its token_variables"),
        (files, "", "no token or certificate"),
        (files, "certificate_files = [\"acme.pem\"]", "--client-ca"),
        ("[\"loans\"]", "[\"homes\"]", "no model \"homes\""),
    ] {
        folder.write("service.toml", &intact);
        edit(&folder, from, to);
        assert!(!folder.exits(1, "serve --config service.toml", message).err.contains("hunter"));
    }
}
