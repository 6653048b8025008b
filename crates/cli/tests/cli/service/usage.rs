//! `--usage-log`.

use std::fs;

use serde_json::{Value, json};

use super::replica::Replica;
use crate::columnar::gzip;
use crate::program::{Folder, assert_has};

const SERVE: &str = "model.json --model-version 7 --rows-per-hour 5 --usage-log usage.log";

fn lines(folder: &Folder, name: &str) -> Vec<Value> {
    folder.read(name).lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[test]
fn a_quota_outlasts_rotation_and_a_crash_that_cuts_a_line() {
    let folder = Folder::of("xgb_binary").first_rows(2);
    let replica = Replica::start(&folder, SERVE);
    folder.succeeds(&replica.predict(""));
    fs::rename(folder.path("usage.log"), folder.path("usage.log.1")).unwrap();
    folder.succeeds(&replica.predict(""));
    drop(replica);

    let [first, second] = ["usage.log.1", "usage.log"].map(|name| lines(&folder, name));
    assert_eq!([first.len(), second.len()], [1, 1]);
    let fields =
        ["client", "model", "version", "rows", "outcome"].map(|name| first[0][name].clone());
    assert_eq!(json!(fields), json!(["anonymous", "model", "7", 2, "answered"]));
    assert!(first[0]["time"].as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().is_ok());

    folder.write("usage.log-2.gz", gzip(folder.read("usage.log").as_bytes()));
    folder.write("usage.log", "{\"format_version\":1,\"ti");
    let replica = Replica::start(&folder, SERVE);
    assert_has(&replica.log(), "damaged or cut short");
    folder.exits(1, &replica.predict(""), "5 rows an hour and has 0 left");
    let outcomes =
        lines(&folder, "usage.log").into_iter().map(|line| json!([line["outcome"], line["rows"]]));
    assert_eq!(
        Value::from_iter(outcomes),
        json!([["over_quota", 2], ["answered", 1], ["over_quota", 1]])
    );
}

#[test]
fn lines_of_an_earlier_hour_count_for_nothing_and_a_later_format_is_refused() {
    let folder = Folder::of("xgb_binary").first_rows(5);
    let mut line = json!({
        "format_version": 1, "time": chrono::Utc::now() - std::time::Duration::from_secs(1800),
        "client": "anonymous", "explanation": false, "hour": {"seconds": 1801, "charged": 5, "forgiven": 0},
    });
    folder.write("usage.log", format!("{line}\n"));
    folder.succeeds(&Replica::start(&folder, SERVE).predict(""));

    line["format_version"] = 2.into();
    folder.write("usage.log", format!("{line}\n"));
    folder.exits(1, &format!("serve {SERVE}"), "it has format 2");
    folder.exits(1, "serve model.json --usage-log absent/usage.log", "choose another --usage-log");
}

#[test]
fn lines_wait_while_the_log_cannot_be_written() {
    let folder = Folder::of("xgb_binary").first_rows(1);
    let replica = Replica::start(&folder, SERVE);
    fs::remove_file(folder.path("usage.log")).unwrap();
    fs::create_dir(folder.path("usage.log")).unwrap();
    folder.succeeds(&replica.predict(""));
    assert_has(&replica.log(), "its lines wait in memory");
    fs::remove_dir(folder.path("usage.log")).unwrap();
    folder.succeeds(&replica.predict(""));
    assert_eq!(lines(&folder, "usage.log").len(), 2);
}
