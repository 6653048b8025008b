//! What stops a run, and what each side is told.

use super::parties::Parties;
use super::party::Party;
use crate::program::{assert_has, head};

#[test]
fn every_party_hears_that_no_ids_are_common() {
    let parties = Parties::new("linear");
    parties.edit("host.csv", |text| text.replace("\np", "\nP"));
    parties.start("", "").exit(1, "have no common IDs");
    assert!(!parties.folder.path("guest.part").exists());
}

#[test]
fn every_party_hears_which_settings_differ() {
    let parties = Parties::new("linear");
    parties.start("--epochs 3", "--epochs 4").exit(1, "has other settings (epochs is ");

    let mut parties = Parties::new("logistic");
    let guest = Party::start(&parties.folder, &parties.guest(""));
    parties.algorithm = "neural";
    let host = parties.host(&guest.address(), "");
    parties.folder.exits(1, &host, "algorithm is neural here and logistic there");
    guest.exits(1, "algorithm is logistic here and neural there");
}

#[test]
fn every_party_hears_of_an_overflow() {
    let flags = "--learning-rate 4";
    let guest = Parties::new("linear").start(flags, flags).exit(1, "fixed-point overflow");
    assert!(!guest.err.contains("--resume"), "{}", guest.err);
}

#[test]
fn batches_that_give_the_labels_away_are_a_warning_or_a_refusal() {
    let (parties, flags) = (Parties::new("linear"), "--epochs 1 --batch-size 10");
    parties.edit("guest.csv", |text| head(&text, 21));
    let message = "the host has 6 columns for batches of ";
    parties.start(&format!("{flags} --refuse-leaks"), flags).exit(1, message);
    assert_has(&parties.train(flags), &format!("warning: {message}"));
}

#[test]
fn parts_of_different_runs_do_not_predict() {
    let parties = Parties::new("neural");
    parties.train("--epochs 1");
    parties.copy("host.part", "first.part");
    parties.train_afresh("--epochs 1");
    parties.copy("first.part", "host.part");
    assert_eq!(parties.start_predicting("").exit(1, "from another run").out, "");
}

#[test]
fn wrong_usage_is_refused_before_anyone_is_met() {
    let parties = Parties::new("logistic");
    let (guest, host) = (parties.guest(""), parties.host("127.0.0.1:0", ""));
    for (arguments, message) in [
        (guest.replace("--label malignant", ""), "--label"),
        (guest.replace("logistic", "linear"), "--arbiter"),
        (guest.replace("malignant", "id"), "name one column"),
        (guest.replace("guest.part", "guest.csv"), "would destroy a file in use"),
        (guest.replace("127.0.0.1", "0.0.0.0"), "give --tls-cert and --tls-key"),
        (guest.replace("127.0.0.1", "0.0.0.0") + "--plaintext", "give --token-file"),
        (format!("{host} --label malignant"), "cannot be used with"),
        (format!("{host} --arbiter 127.0.0.1:0"), "has no arbiter"),
        (format!("{host} --bottom-units 3"), "has no layers"),
        (format!("{host} --epochs 0"), "--epochs must be at least 1"),
        (format!("{host} --learning-rate nan"), "--learning-rate must be"),
        (format!("{host} --wait 1e18"), "expected seconds"),
    ] {
        parties.folder.exits(2, &arguments, message);
    }
}
