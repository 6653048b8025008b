//! Version 1 of the keys and messages, which every later build must read.

use std::fs;
use std::path::PathBuf;

use silentwood_phe::classify::{LinearModel, LinearShape};
use silentwood_phe::protocol::{ParSecureCompareRaw, State, Turn};
use silentwood_phe::{Packed, PackedSecret, dgk, gm, paillier};

use crate::keys::*;

const SHAPE: LinearShape =
    LinearShape { features: 1, classes: 2, largest_feature: 1, score_bits: 3 };
const RAW: ParSecureCompareRaw = ParSecureCompareRaw { count: 2, bits: 2 };

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/phe1").join(name)
}

fn model() -> LinearModel {
    LinearModel::new(SHAPE, vec![(vec![1], 0), (vec![-1], 0)]).unwrap()
}

/// Gives a party a stored run of messages to its end. It says how many bytes the party sent.
fn replay<T>(mut turn: Turn<T>, name: &str) -> usize {
    let (stored, mut sent) = (fs::read(path(name)).unwrap(), 0);
    let mut rest = &stored[..];
    loop {
        sent += turn.send.concat().len();
        let State::Waiting(waiting) = turn.state else { break };
        let message = rest.split_off(..waiting.message_len()).unwrap();
        turn = waiting.receive(message, &mut rand::rng()).unwrap();
    }
    assert!(rest.is_empty());
    sent
}

#[test]
fn version_1_is_read() {
    fn key<P: Packed, E: std::fmt::Debug>(name: &str, read: impl Fn(&[u8]) -> Result<P, E>) -> P {
        let bytes = fs::read(path(name)).unwrap();
        let key = read(&bytes).unwrap();
        assert!(key.to_bytes() == bytes);
        key
    }
    let slots = || dgk::Slots::above(210, 5).unwrap();
    let dgk = key("dgk.key", |bytes| dgk::PublicKey::from_bytes(bytes, SIZE, slots()));
    let paillier = key("paillier.key", |bytes| paillier::PublicKey::from_bytes(bytes, SIZE));
    let gm = key("gm.key", |bytes| gm::PublicKey::from_bytes(bytes, SIZE));
    key("bfv.key", silentwood::phe::PublicKey::from_bytes);

    // Two scores, five levels, a product and an index, each with two bytes of frame.
    let sent = replay(model().owner(&dgk, &paillier, 1).unwrap(), "linear.messages");
    assert_eq!(sent, 2 * 128 + 5 * 64 + 128 + 4 + 4 * 2);
    let evaluator = RAW.evaluator(&dgk, &gm, &[1, 2], &mut rand::rng()).unwrap();
    assert_eq!(replay(evaluator, "raw.messages"), 3 * 64 + 2);
}

#[test]
#[ignore = "it writes the fixtures, which are never made again once released"]
fn record_version_1() {
    let rng = &mut rand::rng();
    let write = |name, bytes: Vec<u8>| fs::write(path(name), bytes).unwrap();
    write("dgk.key", DGK.public().to_bytes());
    write("paillier.key", PAILLIER.public().to_bytes());
    write("gm.key", GM.public().to_bytes());
    write("bfv.key", BFV.public().to_bytes());
    let (model, client) = (model(), SHAPE.client(&*DGK, &*PAILLIER, &[vec![1]], rng).unwrap());
    let owner = model.owner(DGK.public(), PAILLIER.public(), 1).unwrap();
    write("linear.messages", received((client, owner)).concat());
    let holder = RAW.holder(&*DGK, &*GM, &[2, 1], rng).unwrap();
    let evaluator = RAW.evaluator(DGK.public(), GM.public(), &[1, 2], rng).unwrap();
    write("raw.messages", received((holder, evaluator)).concat());
}
