//! What each role gets to see.

use std::collections::HashSet;

use super::*;
use crate::scheme::field::{self, MODULUS};
use crate::scheme::{PRIMES, SLOTS};

/// Whether residues are spread over the field, where any number in use would lie next to zero.
fn look_uniform(residues: &[u64]) -> bool {
    let in_the_middle = residues.iter().filter(|&&x| (MODULUS / 4..MODULUS / 4 * 3).contains(&x));
    in_the_middle.count().abs_diff(residues.len() / 2) < 3 * residues.len().isqrt()
}

#[test]
fn message_sizes_do_not_depend_on_the_data_and_no_ciphertext_repeats() {
    for algorithm in ALGORITHMS {
        let runs = [1, 1, 2].map(|seed| {
            Case::new(algorithm, 30, [2, 3], seed).with(|s| s.batch_size = 15).transcript()
        });
        let sizes = runs
            .each_ref()
            .map(|run| run.iter().map(|(ends, bytes)| (*ends, bytes.len())).collect::<Vec<_>>());
        assert!(sizes[0] == sizes[2], "{algorithm}");

        // The arbiter gives both parties the same keys.
        let long = runs
            .iter()
            .flatten()
            .filter(|(ends, bytes)| bytes.len() > SLOTS && *ends != (Role::Arbiter, Role::Host));
        let mut seen = HashSet::new();
        assert!(
            long.flat_map(|(_, bytes)| [&bytes[..32], &bytes[bytes.len() - 32..]])
                .all(|end| seen.insert(end))
        );
        assert!(seen.len() > 30);
    }
}

/// The messages one way that are not keys, ciphertexts or replies, the greeting or the one-byte verdict.
fn clear_messages(transcript: &[((Role, Role), Vec<u8>)], link: (Role, Role)) -> Vec<Vec<u64>> {
    let scheme = Scheme::new().unwrap();
    let shortest = Scheme::reply_format().len(SLOTS).min(scheme.ring().seeded_len(PRIMES));
    let messages = transcript.iter().filter(|(ends, _)| *ends == link).skip(1);
    let clear = messages.filter(|(_, bytes)| (2..shortest).contains(&bytes.len()));
    clear
        .map(|(_, bytes)| {
            bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
        })
        .collect()
}

fn lengths(messages: &[Vec<u64>]) -> Vec<usize> {
    messages.iter().map(Vec::len).collect()
}

#[test]
fn the_arbiter_sees_masked_totals_and_returns_nothing_else() {
    let transcript =
        Case::new(Algorithm::Linear, 16, [50, 60], 1).with(|s| s.batch_size = 8).transcript();
    // One for each coefficient, and one for the loss.
    for (party, totals) in [(Role::Guest, 52), (Role::Host, 61)] {
        let answers = clear_messages(&transcript, (Role::Arbiter, party));
        assert_eq!(lengths(&answers), [totals; 2]);
        assert!(look_uniform(&answers.concat()));
        assert!(clear_messages(&transcript, (party, Role::Arbiter)).is_empty());
    }
    assert_eq!(lengths(&clear_messages(&transcript, (Role::Host, Role::Guest))), [1]);
    assert!(clear_messages(&transcript, (Role::Guest, Role::Host)).is_empty());
}

#[test]
fn caesar_shows_only_the_loss_and_at_the_end_a_partys_own_coefficients() {
    let case = Case::new(Algorithm::Logistic, 16, [99, 101], 1).with(|s| s.batch_size = 8);
    let transcript = case.transcript();
    assert_eq!(lengths(&clear_messages(&transcript, (Role::Host, Role::Guest))), [2, 100]);
    assert_eq!(lengths(&clear_messages(&transcript, (Role::Guest, Role::Host))), [101]);
    for party in case.train() {
        let Weights::Shares { own, other } = &party.states[0].weights else { panic!() };
        assert!(look_uniform(own) && look_uniform(other));
    }
}

#[test]
fn the_errors_that_a_networks_host_gets_are_blurred() {
    let mut case = Case::new(Algorithm::Neural, 16, [2, 2], 1);
    // Without joint weights the host's errors are exactly zero, and its layer would not move.
    for states in &mut case.states {
        let (Weights::GuestNetwork { share, .. } | Weights::HostNetwork { share, .. }) =
            &mut states[0].weights
        else {
            panic!()
        };
        share.fill(0);
    }
    let activations = |state: &State| match &state.weights {
        Weights::HostNetwork { bottom, .. } => bottom.activations(&Array2::eye(3)),
        _ => panic!(),
    };
    assert_ne!(activations(&case.train()[1].states[0]), activations(&case.states[1][0]));
}

#[test]
fn a_networks_host_sees_its_term_masked_and_neither_party_has_the_joint_weights() {
    let case = Case::new(Algorithm::Neural, 16, [2, 2], 1)
        .with(|s| (s.batch_size, s.bottom_units) = (8, 16));
    let transcript = case.transcript();
    let terms = clear_messages(&transcript, (Role::Host, Role::Guest));
    assert_eq!(lengths(&terms), [8 * 8; 2]);
    assert!(look_uniform(&terms.concat()));
    assert!(clear_messages(&transcript, (Role::Guest, Role::Host)).is_empty());

    let [guest, host] = case.train().map(|party| match &party.states[0].weights {
        Weights::GuestNetwork { share, .. } | Weights::HostNetwork { share, .. } => {
            share.iter().copied().collect::<Vec<_>>()
        }
        _ => panic!(),
    });
    assert!(look_uniform(&guest) && look_uniform(&host));
    assert!(
        guest
            .iter()
            .zip(host)
            .all(|(&a, b)| field::decode(field::add(a, b), range::WEIGHT_BITS).abs() < 2.0)
    );
}
