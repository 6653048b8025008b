//! Checkpoints, with parties that are killed.

use super::parties::{Parties, Running, assert_close};
use crate::program::assert_has;

/// The epochs that a party's file has.
fn epochs(parties: &Parties, role: &str) -> u32 {
    let out = parties.folder.succeeds(&format!("federate inspect {role}.part")).out;
    out.split_once("after epoch ").unwrap().1.split_once('.').unwrap().0.parse().unwrap()
}

#[test]
fn a_run_resumes_after_any_party_is_killed() {
    for algorithm in ["linear", "logistic", "neural"] {
        let parties = Parties::new(algorithm);
        let roles = ["guest", "host", "arbiter"];
        let mut saved = 0;
        for victim in &roles[..if algorithm == "linear" { 3 } else { 2 }] {
            let endless = "--resume --epochs 1000000";
            let Running { guest, host, arbiter } = parties.start(endless, endless);
            for party in [&guest, &host] {
                party.await_line(&format!("epoch {} of", saved + 1));
            }
            let all = roles.iter().zip([guest, host].into_iter().chain(arbiter));
            let (dead, alive): (Vec<_>, Vec<_>) = all.partition(|(role, _)| *role == victim);
            dead.into_iter().for_each(|(_, party)| party.kill());
            for (_, party) in alive {
                let log = party.exits(1, &format!("the {victim} is gone")).err;
                assert!(saved == 0 || !log.contains("epoch 1 of"), "{log}");
            }
            saved = epochs(&parties, "guest").min(epochs(&parties, "host"));
        }
        let predict = "federate predict new.csv --id id --model guest.part --listen 127.0.0.1:0";
        parties.folder.exits(1, predict, "finish it with `federate train --resume`");

        let flags = format!("--resume --epochs {}", saved + 1);
        assert_has(&parties.train(&flags), &format!("resuming after epoch {saved}\n"));
        let resumed = parties.scores();
        if algorithm == "neural" {
            // Its first weights are random, so no other run is the same.
            assert!(parties.metric(&resumed) > 0.95);
        } else {
            parties.train_afresh(&flags);
            assert_close(&resumed, &parties.scores(), 0.002);
        }
    }
}

#[test]
fn parties_go_back_to_the_last_checkpoint_that_they_made_together() {
    let parties = Parties::new("logistic");
    let resume = |epochs| parties.train(&format!("--resume --epochs {epochs}"));
    resume(1);
    // The host died before its first checkpoint.
    std::fs::remove_file(parties.folder.path("host.part")).unwrap();
    assert!(!resume(1).contains("resuming"));
    parties.copy("host.part", "host.1");
    resume(2);
    let expected = parties.scores();
    parties.copy("guest.part", "guest.2");

    parties.copy("host.1", "host.part");
    assert_has(&resume(2), "resuming after epoch 1");
    // Now both have an epoch 2, but from different attempts, whose shares do not add up.
    parties.copy("guest.2", "guest.part");
    assert_has(&resume(2), "resuming after epoch 1");
    assert_close(&parties.scores(), &expected, 0.002);

    resume(3);
    parties.copy("host.1", "host.part");
    let flags = "--resume --epochs 4";
    parties.start(flags, flags).exit(1, "from another run or epoch");
    assert_eq!((epochs(&parties, "guest"), epochs(&parties, "host")), (3, 1));
}

#[test]
fn a_run_resumes_only_with_its_own_data_and_settings() {
    let parties = Parties::new("linear");
    parties.train("--epochs 1");
    let guest = |flags| parties.guest(&format!("--arbiter 127.0.0.1:0 {flags}"));
    parties.folder.exits(1, &guest(""), "guest.part exists; continue it with --resume");
    parties.folder.exits(1, &guest("--resume --seed 5"), "seed is 5 here and 0 there");
    parties.folder.exits(1, &guest("--resume").replace("guest.part", "host.part"), "is the host's");

    let flags = "--resume --epochs 2";
    for (role, from, to) in [("host", "p010,", "p010,1"), ("guest", ",101\n", ",102\n")] {
        let (name, original) = (format!("{role}.csv"), parties.folder.read(&format!("{role}.csv")));
        parties.edit(&name, |text| text.replacen(from, to, 1));
        let message = format!("the {role}'s data for the common IDs has changed");
        parties.start(flags, flags).exit(1, &message);
        parties.folder.write(name, original);
    }
    // Neither the file's form nor a row that the guest lacks is a change.
    parties.edit("host.csv", |text| {
        (text + "other,1,2,3,4,5,6\n").replace(',', ";").replace('.', ",")
    });
    assert_has(&parties.train(flags), "resuming after epoch 1");
}
