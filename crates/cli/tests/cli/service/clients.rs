//! `predict --server` and `inspect --server`.

use std::fs;
use std::net::TcpListener;

use serde_json::Value;

use super::replica::Replica;
use crate::program::{Folder, assert_has, assert_results, fixtures};

fn two_models() -> (Folder, Replica) {
    let folder = Folder::of("xgb_binary").first_rows(1);
    folder.write("paints.json", fs::read(fixtures().join("xgb_categorical/model.json")).unwrap());
    let config = r#"format = 1
        models.loans = { file = "model.json", version = "1" }
        models.paints = { file = "paints.json", version = "b" }
        [anonymous]"#;
    folder.write("service.toml", config);
    let replica = Replica::start(&folder, "--config service.toml");
    (folder, replica)
}

#[test]
fn inspect_shows_each_model_s_manifest_and_nothing_private() {
    let (folder, replica) = two_models();
    let inspect = format!("inspect --server {}", replica.address);
    let text = folder.succeeds(&inspect).out;
    for part in ["Model loans (version 1)", "Model paints (version b)", "balance", "\"white\""] {
        assert_has(&text, part);
    }
    let json =
        |arguments: &str| serde_json::from_str::<Value>(&folder.succeeds(arguments).out).unwrap();
    let served = json(&format!("{inspect} --json --name paints"))["models"].take();
    assert_eq!(served.as_array().unwrap().len(), 1);
    assert_eq!(served[0]["manifest"], json("inspect paints.json --json")["manifest"]);
    assert!(served[0].get("private").is_none());
}

#[test]
fn a_wrong_address_model_or_version_each_has_its_message() {
    let (folder, replica) = two_models();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let at = |address: &dyn ToString| format!("predict rows.csv --server {}", address.to_string());
    for (arguments, message) in [
        (at(&replica.monitor), "does not speak SilentWood"),
        (at(&silent.local_addr().unwrap()) + " --timeout 0.1", "did not answer in 100ms"),
        (replica.predict(""), "name one of loans (version 1), paints (version b) (see --name)"),
        (replica.predict("--name homes"), "no such model"),
        (replica.predict("--name loans --model-version 2"), "does not serve that version"),
    ] {
        assert_eq!(folder.exits(1, &arguments, message).out, "");
    }
    let pinned = replica.predict("--name loans --model-version 1");
    assert_results(&folder.succeeds(&pinned).out, &folder.read("expected.csv"));
    drop(replica);
    folder.exits(1, &pinned, "check the address and that the server is running");
}

#[test]
#[cfg(unix)]
fn a_key_file_is_private_and_saves_the_upload() {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    let (folder, replica) = two_models();
    let (predict, path) = (replica.predict("--name loans --key-file keys"), folder.path("keys"));
    for _ in 0..2 {
        assert_results(&folder.succeeds(&predict).out, &folder.read("expected.csv"));
        assert!(replica.has_metric("key_uploads_total{client=\"anonymous\",model=\"loans\"} 1"));
    }
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    folder.exits(2, &format!("{predict} -o keys"), "would destroy");

    folder.write("keys", "a letter");
    folder.exits(1, &predict, "keys: the stored keys are damaged");
    fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
    folder.exits(1, &predict, "chmod 600");
    assert_eq!(folder.read("keys"), "a letter");
}

#[test]
fn a_resumed_run_does_not_show_the_server_that_a_score_differs() {
    let folder = Folder::of("xgb_binary").first_rows(8);
    let replica = Replica::start(&folder, "model.json");
    let other_score = "margin_0,prob_0,prob_1,label\n9,0,1,1\n";
    folder.write("out.csv", other_score);
    folder.exits(1, &replica.predict("-o out.csv --resume --batch 1"), "row 1 differs");
    assert_eq!(folder.read("out.csv"), other_score);
    assert!(replica.has_metric("queries_total{client=\"anonymous\",model=\"model\"} 8"));
}
