//! WebSocket on the usual port. web/tests has the browser's side.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::replica::{Replica, is_installed, until};
use super::tls::issue;
use crate::program::{Folder, assert_has, assert_results};

/// Asks for WebSocket with these further headers, and gives the status.
fn handshake(replica: &Replica, headers: &str) -> (String, TcpStream) {
    let (mut stream, mut status) = (TcpStream::connect(&replica.address).unwrap(), [0; 12]);
    let upgrade = "Host: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
        Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
    stream.write_all(format!("GET / HTTP/1.1\r\n{upgrade}{headers}\r\n").as_bytes()).unwrap();
    stream.read_exact(&mut status).unwrap();
    (String::from_utf8_lossy(&status[9..]).into(), stream)
}

#[test]
fn pages_connect_from_the_listed_origins_and_from_no_others() {
    let folder = Folder::of("xgb_binary");
    let closed = Replica::start(&folder, "model.json");
    let open = Replica::start(&folder, "model.json --allow-origin HTTPS://App.example/");
    let status = |replica, origin| handshake(replica, &format!("Origin: {origin}\r\n")).0;
    assert_eq!(
        [&open, &closed].map(|replica| status(replica, "https://app.example")),
        ["101", "403"]
    );
    for other in
        ["http://app.example", "https://app.example:8443", "https://app.example.org", "null", ""]
    {
        assert_eq!(status(&open, other), "403", "{other}");
    }
    until(|| open.log().contains("pages from \"null\" may not connect"));
    folder.exits(2, "serve model.json --allow-origin *", "an origin is a scheme and a host");
}

#[test]
fn a_message_beyond_the_limit_ends_its_connection_before_it_is_sent() {
    let replica = Replica::start(&Folder::of("xgb_binary"), "model.json --handshake-timeout 600");
    let (_, mut stream) = handshake(&replica, "");
    let header_of_a_gibibyte = [&[0x82, 0xff], &(1u64 << 30).to_be_bytes()[..], &[0; 4]].concat();
    stream.write_all(&header_of_a_gibibyte).unwrap();
    until(|| replica.log().contains("Message too long"));
}

#[test]
fn the_program_meets_the_same_tls_token_and_quota_inside_websocket() {
    if !is_installed("openssl", "version") {
        return;
    }
    let folder = Folder::of("xgb_binary").first_rows(3);
    issue(&folder, "ca", None);
    issue(&folder, "server", Some("ca"));
    folder.write("acme.token", "hunter2");
    let flags =
        "--tls-cert server.pem --tls-key server.key --token-file acme.token --rows-per-hour 3";
    let replica = Replica::start(&folder, &format!("model.json {flags}"));
    let predict = format!("predict rows.csv --server wss://{}/loans", replica.address);

    folder.exits(1, &predict, "is not trusted");
    folder.exits(1, &format!("{predict} --tls-ca ca.pem"), "needs a token");
    let admitted = format!("{predict} --tls-ca ca.pem --token-file acme.token");
    assert_results(&folder.succeeds(&admitted).out, &folder.read("expected.csv"));
    folder.exits(1, &admitted, "3 rows an hour and has 0 left");

    let run = folder.exits(2, &format!("{predict}?token=hunter2"), "give the token apart");
    assert!(!run.err.contains("hunter2"));
    folder.exits(1, "predict rows.csv --server ws://scores.invalid", "write wss://");
    assert_has(&replica.log(), "answered");
}
