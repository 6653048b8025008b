//! What another build must agree on, as version 1 has it.

use super::*;

/// The host's greeting without its 16 random bytes: version, purpose, role; algorithm, epochs, batch
/// size, learning rate, seed, units; rows, inputs, and two states: one of no run and no epochs,
/// and the mark of a party that deals its batches once.
const GREETING: &[u8] = b"\x01\0\x01\
    \0\x01\x03\x9a\x99\x99\x99\x99\x99\xb9\x3f\0\x08\x08\
    \x05\x02\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0deals just once.\0";
/// Version, role; rows, batch size, both parties' inputs, epochs done and wanted.
const PLAN: &[u8] = &[1, 1, 5, 3, 4, 2, 0, 1];

fn case() -> Case {
    Case::new(Algorithm::Linear, 5, [3, 2], 1).with(|s| (s.batch_size, s.learning_rate) = (3, 0.1))
}

#[test]
fn first_messages_are_the_stored_ones() {
    let transcript = case().transcript();
    let first = |to| &transcript.iter().find(|(ends, _)| *ends == (Role::Host, to)).unwrap().1;
    assert_eq!(first(Role::Guest).split_last_chunk::<16>().unwrap().0, GREETING);
    assert_eq!(first(Role::Arbiter), PLAN);
}

#[test]
fn another_version_is_refused() {
    let ([guest, _], _) = case().run(&|ends, message| {
        if ends == (Role::Host, Role::Guest) {
            message[0] = 2;
        }
    });
    assert!(guest.err().unwrap().to_string().contains("run the same release"));
}

#[test]
fn batches_are_the_stored_ones() {
    let data = Data::guest(Array2::zeros((5, 0)), Array1::range(-2.0, 3.0, 1.0)).unwrap();
    let settings = &case().settings[0];
    let table = Table::new(&State::new(settings, &data).unwrap(), &data).unwrap();
    let rows = |batch: Batch| batch.labels.mapv(|x| (x * 2f64.sqrt() + 2.0).round() as u8).to_vec();
    let epochs =
        |deal| [0, 1].map(|done| table.batches(settings, deal, done).map(rows).collect::<Vec<_>>());
    // The rows in the order of their words in OpenSSL's ChaCha20 stream.
    let (first, second) = ([vec![2, 1, 4], vec![0, 3]], [vec![0, 2, 4], vec![1, 3]]);
    assert_eq!(epochs(Deal::EachEpoch), [first.clone(), second]);
    assert_eq!(epochs(Deal::Once), [first.clone(), first]);
}
