//! Parties of the release and of this build, in one run.

use super::parties::{Parties, assert_close};
use crate::program::assert_has;
use crate::release::release;

#[test]
fn either_party_may_be_the_release() {
    let Some(program) = release() else { return };
    for algorithm in ["linear", "logistic", "neural"] {
        let mut parties = Parties::new(algorithm);
        let mut train = |released: &'static [&'static str], flags| {
            parties.released = Some((program.clone(), released));
            let log = parties.train(flags);
            (log, parties.scores())
        };
        // Each build resumes what the other has saved.
        let (log, _) = train(&["host"], "--epochs 2");
        let is_warned = log.contains("the host runs an older release");
        assert_eq!(is_warned, algorithm == "linear", "{log}");
        let (log, mixed) = train(&["guest", "arbiter"], "--resume --epochs 3");
        assert_has(&log, "resuming after epoch 2");

        parties.released = Some((program.clone(), &["guest", "host", "arbiter"]));
        if algorithm != "neural" {
            parties.train_afresh("--epochs 3");
        }
        assert_close(&mixed, &parties.scores(), 0.002);
    }
}

#[test]
fn a_guest_may_refuse_a_host_that_would_get_its_labels() {
    let Some(program) = release() else { return };
    let parties = Parties { released: Some((program, &["host"])), ..Parties::new("linear") };
    parties.start("--refuse-leaks", "").exit(1, "can work out the labels");
    assert!(!parties.folder.path("guest.part").exists());
}
