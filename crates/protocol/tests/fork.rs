//! Both roles go on in a forked process. The test has this program to itself, since a fork while
//! another thread is inside SEAL could inherit SEAL's locks.

#![cfg(unix)]

use std::collections::HashSet;
use std::io::{Read, Write};

use fork::{Fork, fork, waitpid};
use silentwood::internals::converse;
use silentwood::{Client, Model, Options, Server};

/// Equal runs of this many bytes come from shared randomness: they are longer than any header.
const RUN: usize = 32;

#[test]
fn a_forked_process_scores_rightly_and_shares_no_randomness() {
    let file = include_bytes!("../../../fixtures/demo/model.json");
    let model = Model::load(file, &Options::default()).unwrap();
    let client = Client::new(model.manifest()).unwrap();
    let session = Server::new(&model).unwrap().session(client.evaluation_keys()).unwrap();
    let rows = [vec![1.5; model.schema().features.len()]];
    let query = || {
        let mut traffic = Vec::new();
        let found = converse(&client, &session, &rows, |message| traffic.extend(message)).unwrap();
        let (found, expected) = (found[0].label.clone(), model.predict(&rows[0]).label);
        if found == expected { traffic } else { Vec::new() }
    };
    query();
    while client.prepare() || session.prepare() {}

    let (mut reader, mut writer) = std::io::pipe().unwrap();
    let Fork::Parent(child) = fork().unwrap() else {
        // The threads of rayon's global pool did not come along.
        let traffic = rayon::ThreadPoolBuilder::new().build().unwrap().install(query);
        std::process::exit(writer.write_all(&traffic).is_err().into());
    };
    drop(writer);
    let mut theirs = Vec::new();
    reader.read_to_end(&mut theirs).unwrap();
    waitpid(child).unwrap();

    let ours = query();
    assert!(!ours.is_empty() && theirs.len() == ours.len(), "both get the right label");
    let runs: HashSet<_> = ours.chunks_exact(RUN).collect();
    assert_eq!(theirs.chunks_exact(RUN).filter(|run| runs.contains(run)).count(), 0);
}
