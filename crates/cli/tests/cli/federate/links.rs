//! How the parties meet.

use std::net::TcpListener;

use super::parties::Parties;
use super::party::Party;
use crate::service::replica::is_installed;
use crate::service::tls::issue;

#[test]
fn parties_prove_who_they_are_in_both_directions() {
    if !is_installed("openssl", "version") {
        return;
    }
    let parties = Parties::new("linear");
    let folder = &parties.folder;
    ["ca", "other-ca"].into_iter().for_each(|name| issue(folder, name, None));
    ["guest", "arbiter"].into_iter().for_each(|name| issue(folder, name, Some("ca")));
    for name in ["pair", "guest", "host"] {
        folder.write(format!("{name}.token"), format!("the secret of {name}"));
    }
    let flags = "--tls-cert arbiter.pem --tls-key arbiter.key \
                 --guest-token-file guest.token --host-token-file host.token";
    let both = "--epochs 1 --tls-ca ca.pem --token-file pair.token --arbiter-token-file";
    let guest = format!("{both} guest.token --tls-cert guest.pem --tls-key guest.key");
    let host = format!("{both} host.token");

    let start = |arguments: String| Party::start(folder, &arguments);
    let arbiter = start(format!("federate arbiter --listen 127.0.0.1:0 {flags}"));
    let guest = parties.guest(&format!("{guest} --arbiter {}", arbiter.address()));
    let impostor = guest.replace("guest.token", "host.token");
    folder.exits(1, &impostor, "the token is not that of an arbiter's guest");
    let guest = start(guest);
    let host = parties.host(&guest.address(), &format!("{host} --arbiter {}", arbiter.address()));
    for (from, to, message) in [
        ("ca.pem", "other-ca.pem", "certificate is not trusted"),
        ("--tls-ca ca.pem", "", "(see --tls or --tls-ca)"),
        ("pair.token", "host.token", "the token is not that of a host"),
        ("--token-file pair.token", "", "must show a token"),
    ] {
        folder.exits(1, &host.replace(from, to), message);
    }
    folder.succeeds(&host);
    guest.exits(0, "saved the guest's part");
    arbiter.exits(0, "turned away");
}

#[test]
fn the_host_may_start_first_and_a_stranger_changes_nothing() {
    let parties = Parties::new("logistic");
    let folder = &parties.folder;
    folder.write("pair.token", "right");
    folder.write("other.token", "wrong");
    let flags = "--epochs 1 --token-file pair.token";
    // Held until the host's first attempt, so that nothing else takes the port meanwhile.
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = port.local_addr().unwrap().to_string();
    let host = Party::start(folder, &parties.host(&address, flags));
    drop(port.accept().unwrap());
    folder.exits(1, &parties.host(&address, flags), "give each party a file of its own");
    drop(port);
    let guest = Party::start(folder, &parties.guest(flags).replace("127.0.0.1:0", &address));
    host.exits(0, "saved the host's part");
    guest.exits(0, "saved the guest's part");

    let predict = "federate predict --id id --token-file pair.token";
    let guest =
        Party::start(folder, &format!("{predict} new.csv --model guest.part --listen 127.0.0.1:0"));
    let host = format!("{predict} host.csv --model host.part --guest {}", guest.address());
    folder.exits(1, &host.replace("pair.token", "other.token"), "the token is not that of a host");
    let trains = parties.host(&guest.address(), &format!("{flags} --resume"));
    folder.exits(1, &trains, "this port is for a host that predicts");
    folder.succeeds(&host);
    guest.exits(0, "turned away");
}

#[test]
fn a_party_that_never_comes_is_named() {
    let parties = Parties::new("linear");
    let arbiter = Party::start(&parties.folder, "federate arbiter --listen 127.0.0.1:0");
    let guest = parties.guest(&format!("--wait 1 --arbiter {}", arbiter.address()));
    parties.folder.exits(1, &guest, "the host did not join in 1s");
    arbiter.exits(1, "the guest stopped: the host did not join");
}

#[test]
fn a_guest_that_waits_for_the_host_notices_that_the_arbiter_has_died() {
    let parties = Parties::new("linear");
    let arbiter = Party::start(&parties.folder, "federate arbiter --listen 127.0.0.1:0");
    let guest = parties.guest(&format!("--arbiter {}", arbiter.address()));
    let guest = Party::start(&parties.folder, &guest);
    arbiter.await_line("the guest has joined");
    arbiter.kill();
    guest.exits(1, "the arbiter is gone");
}
