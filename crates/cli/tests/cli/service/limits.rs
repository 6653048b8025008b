//! A server under the limits of its process and under its own.

use std::net::TcpStream;
use std::process::Command;

use super::replica::{Replica, Streaming, until};
use crate::program::{Folder, assert_has, assert_results, head};

/// `serve` after `ulimit` with these arguments.
fn under(ulimit: &str, folder: &Folder, arguments: &str) -> Command {
    let mut shell = Command::new("sh");
    let script = format!("ulimit {ulimit} && exec \"$0\" serve --threads 2 {arguments}");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_silentwood")]).current_dir(folder.path(""));
    shell
}

#[test]
fn more_silent_connections_than_open_files_stop_nothing() {
    let folder = Folder::of("xgb_binary").first_rows(1);
    let replica =
        Replica::from(&mut under("-n 128", &folder, "model.json --handshake-timeout 600"));
    assert_has(&replica.log(), "the limit on open files allows only 56 connections");
    let crowd = |address| [(); 200].map(|()| TcpStream::connect(address).unwrap());
    let _silent = [&replica.monitor, &replica.address].map(crowd);

    assert_has(&replica.get("/health"), "200 OK");
    assert_has(&replica.reload(), "reloaded");
    assert_results(&folder.succeeds(&replica.predict("")).out, &folder.read("expected.csv"));
    assert!(!replica.log().contains("cannot accept"));
}

/// The keys of all these runs together would pass the limit.
#[test]
#[cfg(target_os = "linux")]
fn the_cache_of_keys_stays_within_the_limits_on_data_and_on_addresses() {
    for (ulimit, mebibytes) in [("-d", 160), ("-v", 256)] {
        let folder = Folder::of("demo").first_rows(1);
        let limit = format!("{ulimit} {}", mebibytes << 10);
        let replica = Replica::from(&mut under(&limit, &folder, "model.json"));
        for _ in 0..mebibytes / 16 {
            let run = folder.succeeds(&replica.predict("--retry-for 0"));
            assert_results(&run.out, &folder.read("expected.csv"));
        }
        assert!(replica.metric("memory_limit_bytes") < mebibytes << 20);
    }
}

#[test]
fn a_model_that_memory_cannot_hold_is_refused_before_it_is_encoded() {
    Folder::of("demo").exits(1, "serve model.json --memory 8", "limit of 8 MiB has no room");
}

#[test]
fn runs_share_a_token_s_connections_and_the_one_too_many_learns_the_limit() {
    let folder = Folder::of("xgb_binary").first_rows(6);
    folder.write("acme.token", "hunter2");
    let replica =
        Replica::start(&folder, "model.json --token-file acme.token --max-client-connections 2");
    let flags = format!("--server {} --token-file acme.token", replica.address);
    let (rows, expected) = (folder.read("rows.csv"), folder.read("expected.csv"));
    let (early, late) = rows.split_at(head(&rows, 5).len());

    let mut runs = [(); 2].map(|()| {
        let mut run = Streaming::start(&folder, &format!("{flags} --batch 1 --in-flight 4"));
        run.send(early);
        run.await_lines(5);
        until(|| replica.has_metric("connections 2"));
        run
    });
    let limit = "limit of 2 connections per client (serve --max-client-connections)";
    folder.exits(1, &format!("predict rows.csv {flags} --retry-for 0"), limit);
    assert!(replica.log().lines().any(|line| line.contains("WARN") && line.contains(limit)));

    runs.iter_mut().for_each(|run| run.send(late));
    runs.into_iter().for_each(|run| assert_results(&run.finish(), &expected));
}

#[test]
fn a_quota_below_one_batch_gives_its_rows_and_then_the_reason() {
    let folder = Folder::of("xgb_binary").first_rows(5);
    let replica = Replica::start(&folder, "model.json --rows-per-hour 3");
    let run = folder.exits(1, &replica.predict(""), "3 rows an hour and has 0 left");
    assert_results(&run.out, &head(&folder.read("expected.csv"), 4));
    assert!(replica.has_metric("rows_total{client=\"anonymous\",model=\"model\"} 3"));
}
