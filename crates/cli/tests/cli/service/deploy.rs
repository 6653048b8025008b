//! The files in `deploy/`.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, thread};

use super::replica::{Process, Replica, Streaming, is_installed, stats, until};
use crate::program::{Folder, assert_has, assert_results, fixtures, head};

fn deployed(name: &str) -> String {
    fs::read_to_string(fixtures().join("../deploy").join(name)).unwrap()
}

/// A DNS server that knows no name at first, and later gives 127.0.0.1 for every one.
fn name_server(knows_names: Arc<AtomicBool>) -> SocketAddr {
    const HEADER: usize = 12;
    const TYPE_A: [u8; 2] = [0, 1];
    // The question's name, type A, class IN, one second to live, and four bytes of address.
    const ANSWER: [u8; 16] = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4, 127, 0, 0, 1];
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((_, peer)) = socket.recv_from(&mut query) {
            let name_end = HEADER + query[HEADER..].iter().position(|&byte| byte == 0).unwrap() + 1;
            let is_known = knows_names.load(SeqCst);
            let answers = usize::from(is_known && query[name_end..].starts_with(&TYPE_A));
            let status = if is_known { 0x80 } else { 0x83 };
            let header = [query[0], query[1], 0x81, status, 0, 1, 0, answers as u8, 0, 0, 0, 0];
            let reply = [&header, &query[HEADER..name_end + 4], &ANSWER.repeat(answers)].concat();
            socket.send_to(&reply, peer).unwrap();
        }
    });
    address
}

#[test]
fn haproxy_finds_replicas_that_get_their_names_later_and_a_run_survives_the_death_of_one() {
    if !is_installed("haproxy", "-v") {
        return;
    }
    let folder = Folder::of("xgb_binary");
    let replicas = [(); 2].map(|()| Replica::start(&folder, "model.json --model-version 1"));
    let front = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let knows_names = Arc::new(AtomicBool::new(false));
    let mut config = deployed("haproxy.cfg");
    let mut set = |example: &str, value: &str| {
        assert_has(&config, example);
        config = config.replace(example, value);
    };
    set("bind :7878", &format!("bind {front}"));
    set("parse-resolv-conf", &format!("nameserver test {}", name_server(knows_names.clone())));
    for (number, Replica { address, monitor, .. }) in (1..).zip(&replicas) {
        let [port, check] = [address, monitor].map(|address| address.rsplit_once(':').unwrap().1);
        set(
            &format!("{number}.example:7878 port 9178"),
            &format!("{number}.example:{port} port {check}"),
        );
    }
    folder.write("haproxy.cfg", config);
    let mut haproxy = Command::new("haproxy");
    let _haproxy =
        Process(haproxy.args(["-q", "-db", "-f"]).arg(folder.path("haproxy.cfg")).spawn().unwrap());
    until(|| TcpStream::connect(front).is_ok());
    knows_names.store(true, SeqCst);
    until(|| {
        let _ = TcpStream::connect(front).unwrap().write_all(b"a probe");
        replicas.iter().all(|replica| replica.log().contains("does not speak SilentWood"))
    });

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

#[test]
fn the_drop_in_for_a_gpu_lifts_what_the_unit_forbids_the_driver() {
    let units = deployed("silentwood.service") + &deployed("gpu.conf");
    let last_values: BTreeMap<_, _> =
        units.lines().filter_map(|line| line.split_once('=')).collect();
    assert_eq!([last_values["PrivateDevices"], last_values["MemoryDenyWriteExecute"]], ["no"; 2]);
    assert_has(&units, "\nEnvironment=SILENTWOOD_BACKEND=cuda\n");
}
