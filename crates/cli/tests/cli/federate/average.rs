//! Rounds of `federate average`.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::{io, thread};

use silentwood_federated::average::Tensors;

use super::party::Party;
use crate::program::{Folder, assert_has};
use crate::service::replica::is_installed;
use crate::service::tls::issue;

const WEIGHTS: [(&str, u64); 3] = [("a", 1), ("b", 20), ("c", 300)];
const HALF_STEP: f64 = 0.5 / (1 << 30) as f64;

fn serve(folder: &Folder, flags: &str) -> Party {
    Party::start(folder, &format!("federate average serve --listen 127.0.0.1:0 {flags}"))
}

/// The command of a client that sends `update`, and saves the mean as `NAME.out`.
fn send(address: &str, name: &str, update: &str) -> String {
    format!(
        "federate average send {update} -o {name}.out --key version1.key --name {name} \
         --server {address}"
    )
}

/// The three clients whose mean the fixtures have.
fn start_clients(folder: &Folder, address: &str, format: &str, flags: &str) -> [Party; 3] {
    WEIGHTS.map(|(name, weight)| {
        let command = send(address, name, &format!("{name}.{format}"));
        Party::start(folder, &format!("{command} --weight {weight} {flags}"))
    })
}

#[track_caller]
fn assert_mean(folder: &Folder, found: &str, expected: &str) {
    let [found, expected] = [found, expected].map(|name| {
        Tensors::from_file(fs::read(folder.path(name)).unwrap())
            .unwrap()
            .values()
            .collect::<Vec<_>>()
    });
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= HALF_STEP), "{found:?}");
}

/// What becomes of a client's connection, in the middle of its ciphertext.
#[derive(Clone, Copy)]
enum Fault {
    Breaks,
    Stalls,
    Garbles,
}

/// A proxy for one client. Its receiver hears when the fault has struck.
fn proxy(server: &str, fault: Fault) -> (String, mpsc::Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, server) = (listener.local_addr().unwrap().to_string(), server.to_owned());
    let (struck, hears) = mpsc::channel();
    thread::spawn(move || {
        let (near, far) = (listener.accept()?.0, TcpStream::connect(server)?);
        thread::scope(|scope| {
            scope.spawn(|| (io::copy(&mut &far, &mut &near), near.shutdown(Shutdown::Both)));
            io::copy(&mut (&near).take(50_000), &mut &far)?;
            match fault {
                Fault::Breaks => far.shutdown(Shutdown::Both)?,
                Fault::Stalls => {}
                Fault::Garbles => (&far).write_all(&[0x55; 60_000])?,
            }
            struck.send(()).map_err(io::Error::other)
        })
    });
    (address, hears)
}

#[test]
fn clients_get_numpys_mean_over_tls_with_a_new_private_key() {
    if !is_installed("openssl", "version") {
        return;
    }
    let folder = Folder::of("average");
    issue(&folder, "ca", None);
    issue(&folder, "server", Some("ca"));
    folder.write("token", "hunter2");
    folder.exits(2, "federate average keygen -o version1.key", "exists");
    fs::remove_file(folder.path("version1.key")).unwrap();
    folder.succeeds("federate average keygen -o version1.key");
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = fs::metadata(folder.path("version1.key")).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }

    let flags = "--clients 3 --tls-cert server.pem --tls-key server.key --token-file token";
    let server = serve(&folder, flags);
    let address = server.address();
    let stranger = send(&address, "stranger", "a.safetensors");
    folder.exits(1, &format!("{stranger} --tls-ca ca.pem"), "must show a token");
    let flags = "--tls-ca ca.pem --token-file token";
    for client in start_clients(&folder, &address, "safetensors", flags) {
        client.exits(0, "the mean of a, b, c, with a total weight of 321 and a step of 2^-30");
    }
    server.exits(0, "averaged 3 updates: a, b, c");
    for (name, _) in WEIGHTS {
        assert_mean(&folder, &format!("{name}.out"), "mean.safetensors");
    }
}

#[test]
fn a_round_outlives_clients_that_break_off_stall_garble_die_or_differ() {
    let folder = Folder::of("average");
    folder.succeeds("federate average keygen -o other.key");
    let server = serve(&folder, "--clients 5");
    let address = server.address();
    let faulty = [Fault::Breaks, Fault::Stalls, Fault::Garbles].map(|fault| {
        let (address, struck) = proxy(&address, fault);
        let client = Party::start(&folder, &send(&address, "faulty", "a.npy"));
        struck.recv().unwrap();
        client
    });
    // It dies once its update is in, and must count once when it comes again.
    let dying = Party::start(&folder, &send(&address, "a", "c.npy"));
    server.await_line("received a");
    dying.kill();

    let clients = start_clients(&folder, &address, "npy", "");
    server.await_line("(3 of 5)");
    let other_key = send(&address, "key", "a.npy").replace("version1.key", "other.key");
    let other_key = Party::start(&folder, &other_key);
    folder.exits(1, &send(&address, "shape", "a.safetensors"), "the .npy array of the other");
    other_key.exits(1, "its key is not that of the other clients");
    for (client, (name, _)) in clients.into_iter().zip(WEIGHTS) {
        client.exits(0, "the mean of a, b, c,");
        assert_mean(&folder, &format!("{name}.out"), "mean.npy");
    }
    let [broken, stalled, garbled] = faulty;
    broken.exits(1, "the connection was lost");
    stalled.exits(1, "the round closed before this update was in");
    garbled.exits(1, "no mean for a.npy");
    assert_has(&server.exits(0, "averaged 3 updates").err, "wrong checksum");
    assert!(
        ["faulty", "key", "shape"].iter().all(|name| !folder.path(format!("{name}.out")).exists())
    );
}

#[test]
fn at_the_deadline_there_is_a_mean_if_enough_clients_came() {
    let folder = Folder::of("average");
    let servers = [3, 4]
        .map(|fewest| serve(&folder, &format!("--clients 9 --min-clients {fewest} --wait 10")));
    let [served, refused] =
        servers.each_ref().map(|server| start_clients(&folder, &server.address(), "npy", ""));
    for (served, refused) in served.into_iter().zip(refused) {
        served.exits(0, "the mean of a, b, c,");
        refused.exits(1, "needs 4 updates that match and has 3");
    }
    assert_mean(&folder, "a.out", "mean.npy");
    let [enough, too_few] = servers;
    enough.exits(0, "averaged 3 updates");
    too_few.exits(1, "needs 4 updates that match and has 3");
}

#[test]
fn a_client_is_told_what_is_wrong_with_its_files_and_the_server_is_not() {
    let folder = Folder::of("average");
    let server = serve(&folder, "--clients 2 --fraction-bits 40");
    let command = |update| send(&server.address(), "a", update);
    for (status, arguments, message) in [
        (1, command("nan.npy"), "nan.npy: value [1, 0] of the .npy array is NaN"),
        (1, command("archive.npz"), "zip archive"),
        (1, command("a.safetensors"), "of tensor \"norm.running_var\" is beyond ±1024"),
        (1, command("a.npy") + " --weight 3000000000", "a weight is from 1 to 2147483648"),
        (1, command("a.npy").replace("version1.key", "b.npy"), "not a key for averaging"),
        (1, command("a.npy").replace("a.out", "missing/a.out"), "cannot write missing/a.out"),
        (2, command("a.npy").replace("a.out", "version1.key"), "would destroy"),
        (2, "federate average serve --listen 127.0.0.1:0 --clients 1".into(), "--clients must be"),
    ] {
        folder.exits(status, &arguments, message);
    }
    assert!(server.await_line("dropped out").ends_with("it gave up; see its own log"));
}

#[test]
fn the_demo_matches_the_clear_mean() {
    let out = Folder::of("average").succeeds("federate demo average").out;
    let numbers = |name| out.split_once(name).unwrap().1.lines().next().unwrap();
    assert_eq!(numbers("encrypted mean"), numbers("in the clear"));
    assert_has(numbers("encrypted mean"), " 410 ");
}
