//! TLS in both directions, with certificates from `openssl`.

use std::process::Command;

use super::replica::{Replica, is_installed};
use crate::program::{Folder, assert_has, assert_results};

/// Writes `NAME.pem` and `NAME.key`, as docs/service.md does: an authority, or else its subject.
pub fn issue(folder: &Folder, name: &str, authority: Option<&str>) {
    let mut arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 \
         -subj /CN={name} -keyout {name}.key -out {name}.pem"
    );
    if let Some(authority) = authority {
        arguments += &format!(
            " -CA {authority}.pem -CAkey {authority}.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        );
    }
    openssl(folder, &arguments);
}

fn openssl(folder: &Folder, arguments: &str) {
    let mut openssl = Command::new("openssl");
    let output = openssl.args(arguments.split(' ')).current_dir(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn an_expired_certificate_is_refused_on_reload_and_at_start() {
    if !is_installed("openssl", "version") {
        return;
    }
    let folder = Folder::of("xgb_binary");
    issue(&folder, "ca", None);
    issue(&folder, "server", Some("ca"));
    let flags = "--tls-cert server.pem --tls-key server.key";
    let replica = Replica::start(&folder, &format!("model.json {flags}"));

    // Its last second is the present one.
    let request = "-subj /CN=server -addext subjectAltName=IP:127.0.0.1 -out server.csr";
    openssl(&folder, &format!("req -new -key server.key {request}"));
    let signing = "-CA ca.pem -CAkey ca.key -copy_extensions copy -days 0";
    openssl(&folder, &format!("x509 -req -in server.csr {signing} -out server.pem"));
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_has(&replica.reload(), "it has expired");
    let flags = format!("--listen 127.0.0.1:0 {flags}");
    folder.exits(1, &format!("serve model.json {flags}"), "it has expired");
    #[cfg(feature = "federated")]
    folder.exits(1, &format!("federate arbiter {flags}"), "it has expired");
}

#[test]
fn certificates_are_checked_renewed_and_revoked() {
    if !is_installed("openssl", "version") {
        return;
    }
    let folder = Folder::of("xgb_binary").first_rows(1);
    ["ca", "other-ca"].into_iter().for_each(|name| issue(&folder, name, None));
    ["server", "acme", "unlisted"].into_iter().for_each(|name| issue(&folder, name, Some("ca")));
    issue(&folder, "stranger", Some("other-ca"));
    folder.write("bolt.token", "hunter2");
    let bolt =
        "format = 1\nmodels.loans.file = 'model.json'\nclients.bolt.token_files = ['bolt.token']\n";
    folder.write("service.toml", format!("{bolt}clients.acme.certificate_files = ['acme.pem']"));
    let replica = Replica::start(
        &folder,
        "--config service.toml --tls-cert server.pem --tls-key server.key --client-ca ca.pem",
    );

    let showing = |name| {
        replica
            .predict(&format!("--tls-ca ca.pem --client-cert {name}.pem --client-key {name}.key"))
    };
    let with_token =
        |authority| replica.predict(&format!("--tls-ca {authority}.pem --token-file bolt.token"));
    for predict in [showing("acme"), with_token("ca")] {
        assert_results(&folder.succeeds(&predict).out, &folder.read("expected.csv"));
    }
    assert!(replica.has_metric("rows_total{client=\"acme\",model=\"loans\"} 1"));

    let plain = Replica::start(&folder, "model.json");
    for (arguments, message) in [
        (replica.predict(""), "uses TLS and this side does not"),
        (plain.predict("--tls-ca ca.pem"), "does not use TLS"),
        (with_token("other-ca"), "certificate is not trusted"),
        (with_token("ca").replace("127.0.0.1", "localhost"), "not valid for name"),
        (replica.predict("--tls-ca ca.pem"), "needs a token or a client certificate"),
        (showing("stranger"), "rejected this side's certificate"),
        (showing("unlisted"), "does not list this client certificate"),
        (showing("acme").replace("acme.key", "server.key"), "belong together"),
    ] {
        folder.exits(1, &arguments, message);
    }

    folder.write("service.toml", bolt);
    assert_has(&replica.reload(), "reloaded");
    folder.exits(1, &showing("acme"), "has revoked it");

    issue(&folder, "server", Some("other-ca"));
    assert_has(&replica.reload(), "reloaded");
    folder.write("server.key", "half written");
    assert_has(&replica.reload(), "nothing has changed");
    folder.succeeds(&with_token("other-ca"));
}
