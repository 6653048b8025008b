//! Small keys that all tests share, and the ways in which they run a protocol.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use silentwood_phe::protocol::{Argmax, Bracket, State, Turn, converse};
use silentwood_phe::{Blinding, KeySize, Packed, PackedSecret, Value, dgk, gm, paillier};

pub const SIZE: KeySize = KeySize::Insecure512;

pub static PAILLIER: LazyLock<paillier::SecretKey> =
    LazyLock::new(|| paillier::SecretKey::generate(SIZE, &mut rand::rng()));
pub static GM: LazyLock<gm::SecretKey> =
    LazyLock::new(|| gm::SecretKey::generate(SIZE, &mut rand::rng()));
/// It compares 64 bits and an index.
pub static DGK: LazyLock<dgk::SecretKey> = LazyLock::new(|| dgk_key(210, 5));
/// Its one slot holds whole numbers of 8 bits.
pub static WIDE_DGK: LazyLock<dgk::SecretKey> = LazyLock::new(|| dgk_key(511, 1));
pub static BFV: LazyLock<silentwood::phe::SecretKey> =
    LazyLock::new(|| silentwood::phe::SecretKey::generate().unwrap());

/// A key that the protocols take.
pub trait Key: PackedSecret<Public: Blinding> {}
impl<S: PackedSecret<Public: Blinding>> Key for S {}

pub type Ciphertext<S> = <<S as PackedSecret>::Public as Packed>::Ciphertext;

pub fn dgk_key(bound: u32, count: usize) -> dgk::SecretKey {
    let slots = dgk::Slots::above(bound, count).unwrap();
    dgk::SecretKey::generate(SIZE, slots, &mut rand::rng()).unwrap()
}

pub fn for_all<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&inputs, |input| {
        test(input);
        Ok(())
    });
    result.unwrap();
}

/// Numbers of `bits` bits, among which the extremes, and so equal ones, are common.
pub fn number(bits: u32, signed: bool) -> impl Strategy<Value = i128> + Clone {
    let least = if signed { -(1 << (bits - 1)) } else { 0 };
    let most: i128 = least + (1 << bits) - 1;
    prop_oneof![least..=least + 1, most - 1..=most, Just(0), least..=most, least..=most]
}

pub fn values(numbers: &[i128]) -> Vec<Value> {
    numbers.iter().map(|&number| number.into()).collect()
}

pub fn encrypted<S: PackedSecret>(key: &S, numbers: &[i128]) -> Ciphertext<S> {
    key.public().read(&key.encrypt(&values(numbers), &mut rand::rng()), numbers.len()).unwrap()
}

pub fn decrypted<S: PackedSecret>(key: &S, ciphertext: &Ciphertext<S>, count: usize) -> Vec<i128> {
    let reply = key.public().hide(ciphertext, count, &mut rand::rng()).unwrap();
    assert_eq!(reply.len(), key.public().reply_len(count));
    key.decrypt(&reply, count).unwrap().iter().map(|slot| slot.to_i128().unwrap()).collect()
}

pub fn run<A, B>((holder, evaluator): (Turn<A>, Turn<B>)) -> (A, B) {
    converse(holder, evaluator, &mut rand::rng()).unwrap()
}

/// Runs both parties, and gives all that the second receives.
pub fn received<A, B>((mut first, mut second): (Turn<A>, Turn<B>)) -> Vec<Vec<u8>> {
    fn deliver<'k, T>(mut turn: Turn<'k, T>, messages: &[Vec<u8>]) -> Turn<'k, T> {
        for message in messages {
            let State::Waiting(waiting) = turn.state else { panic!("a message too many") };
            assert_eq!(waiting.message_len(), message.len());
            turn = waiting.receive(message, &mut rand::rng()).unwrap();
        }
        turn
    }
    let mut received = Vec::new();
    while !(first.send.is_empty() && second.send.is_empty()) {
        first = deliver(first, &std::mem::take(&mut second.send));
        received.extend(first.send.clone());
        second = deliver(second, &std::mem::take(&mut first.send));
    }
    assert!(matches!((first.state, second.state), (State::Done(_), State::Done(_))));
    received
}

/// One choice among these many values.
pub const fn single(candidates: usize, bits: u32) -> Argmax {
    Argmax { bracket: Bracket::Logarithmic, candidates, batch: 1, bits, in_one_ciphertext: true }
}

/// The first turns of an argmax. The scores go candidate by candidate.
pub fn start<'k>(
    argmax: Argmax,
    comparing: &'k impl Key,
    values: &'k impl Key,
    scores: &[i128],
) -> (Turn<'k, Vec<usize>>, Turn<'k, ()>) {
    let count = if argmax.in_one_ciphertext { scores.len() } else { argmax.batch };
    let scores: Vec<_> = scores.chunks(count).map(|scores| encrypted(values, scores)).collect();
    let evaluator =
        argmax.evaluator(comparing.public(), values.public(), &scores, &mut rand::rng());
    (argmax.holder(comparing, values).unwrap(), evaluator.unwrap())
}
