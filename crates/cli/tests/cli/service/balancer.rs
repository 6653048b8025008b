//! Two replicas behind HAProxy, with the configuration in `deploy/`.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use super::replica::{Process, Replica, Streaming, is_installed, stats, until};
use crate::program::{Folder, assert_results, fixtures, head};

#[test]
fn a_run_survives_the_death_of_a_replica() {
    if !is_installed("haproxy", "-v") {
        return;
    }
    let folder = Folder::of("xgb_binary");
    let replicas = [(); 2].map(|()| Replica::start(&folder, "model.json --model-version 1"));
    let front = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut config = fs::read_to_string(fixtures().join("../deploy/haproxy.cfg")).unwrap();
    let mut set = |example: &str, value: &str| {
        assert!(config.contains(example));
        config = config.replace(example, value);
    };
    set("bind :7878", &format!("bind {front}"));
    for (number, Replica { address, monitor, .. }) in (1..).zip(&replicas) {
        let port = monitor.rsplit_once(':').unwrap().1;
        set(&format!("replica-{number}.example:7878 port 9178"), &format!("{address} port {port}"));
    }
    folder.write("haproxy.cfg", config);
    let mut haproxy = Command::new("haproxy");
    let _haproxy =
        Process(haproxy.args(["-q", "-db", "-f"]).arg(folder.path("haproxy.cfg")).spawn().unwrap());
    until(|| TcpStream::connect(front).is_ok());

    let rows = folder.read("rows.csv");
    let (first, rest) = rows.split_at(head(&rows, 11).len());
    let flags = format!("--server {front} --batch 1 --in-flight 4 --stats stats.json");
    let mut client = Streaming::start(&folder, &flags);
    client.send(first);
    client.await_lines(3);
    until(|| !replicas.iter().any(|replica| replica.has_metric("connections 0")));
    replicas[0].signal("KILL");
    client.send(rest);

    assert_results(&client.finish(), &folder.read("expected.csv"));
    assert!(stats(&folder)["retries"].as_u64() > Some(0));
}
