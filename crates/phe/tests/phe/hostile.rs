//! Bytes from a peer give an error or an answer, and never a panic.

use proptest::prelude::*;
use proptest::sample::Index;
use silentwood_phe::protocol::{Argmax, State, Turn};
use silentwood_phe::{Error, KeySize, Packed, PackedSecret, dgk, gm, paillier};

use crate::keys::*;

#[derive(Clone, Debug)]
enum Damage {
    Cut(Index),
    Extend,
    Version,
    Kind,
    Fill(u8),
    Flip(Index),
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        let fill = prop_oneof![Just(0), Just(0xff), any::<u8>()].prop_map(Self::Fill);
        let (cut, flip) = (any::<Index>().prop_map(Self::Cut), any::<Index>().prop_map(Self::Flip));
        prop_oneof![cut, Just(Self::Extend), Just(Self::Version), Just(Self::Kind), fill, flip]
    }

    fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Cut(index) => bytes.truncate(index.index(bytes.len())),
            Self::Extend => bytes.push(0),
            Self::Version => bytes[0] = 2,
            Self::Kind => bytes[1] ^= 1,
            Self::Fill(byte) => bytes[2..].fill(*byte),
            Self::Flip(index) => *index.get_mut(&mut bytes[2..]) ^= 0x80,
        }
    }

    /// A damaged body may still be a ciphertext, of something else.
    fn check<T>(&self, result: Result<T, Error>) {
        match (self, result.err()) {
            (Self::Cut(_) | Self::Extend, Some(Error::Length { .. }))
            | (Self::Version, Some(Error::Version { found: 2 }))
            | (Self::Kind, Some(Error::Unexpected))
            | (Self::Fill(_) | Self::Flip(_), None | Some(Error::Malformed { .. })) => {}
            (_, error) => panic!("{error:?}"),
        }
    }
}

/// Runs an argmax of two to its end, with one of its six messages changed.
fn tamper(
    (mut holder, mut evaluator): (Turn<Vec<usize>>, Turn<()>),
    target: usize,
    change: impl Fn(&mut Vec<u8>),
) -> Result<Vec<usize>, Error> {
    fn receive<'k, T>(turn: Turn<'k, T>, message: &[u8]) -> Result<Turn<'k, T>, Error> {
        let State::Waiting(waiting) = turn.state else { panic!("a message too many") };
        waiting.receive(message, &mut rand::rng())
    }
    for number in 0..6 {
        let to_holder = holder.send.is_empty();
        let mut message = if to_holder { &mut evaluator.send } else { &mut holder.send }.remove(0);
        if number == target {
            change(&mut message);
        }
        match to_holder {
            true => holder = receive(holder, &message)?,
            false => evaluator = receive(evaluator, &message)?,
        }
    }
    let State::Done(indices) = holder.state else { panic!("a message too few") };
    Ok(indices)
}

const PAIR: Argmax = Argmax { in_one_ciphertext: false, ..single(2, 4) };

#[test]
fn a_damaged_message_is_an_error_or_some_candidate() {
    fn check(comparing: &impl Key, values: &impl Key, cases: u32) {
        for_all(cases, (0..6usize, Damage::any()), |(target, damage)| {
            let turns = start(PAIR, comparing, values, &[3, 9]);
            let result = tamper(turns, target, |message| damage.apply(message));
            assert!(result.iter().flatten().all(|&index| index < 2));
            damage.check(result);
        });
    }
    check(&*DGK, &*PAILLIER, 128);
    check(&*PAILLIER, &*WIDE_DGK, 64);
    check(&*BFV, &*BFV, 32);
}

#[test]
fn numbers_out_of_range_are_named() {
    for (target, byte) in (0..5).flat_map(|target| [(target, 0), (target, 0xff)]) {
        let turns = start(PAIR, &*DGK, &*PAILLIER, &[3, 9]);
        let error = tamper(turns, target, |message| message[2..].fill(byte));
        assert_eq!(error, Err(Error::Malformed { fault: "a number is out of range" }));
    }
    let shift = |message: &mut Vec<u8>| message[4] ^= 1;
    let outcome = tamper(start(PAIR, &*DGK, &*WIDE_DGK, &[3, 9]), 5, shift);
    assert_eq!(outcome, Ok(vec![0]), "an error here would be a decryption oracle");

    let modulus = &PAILLIER.public().to_bytes()[2..];
    let error = PAILLIER.public().read(&[&[0; 64], modulus].concat(), 1).err();
    assert_eq!(
        error,
        Some(Error::Malformed { fault: "a number shares a factor with the modulus" })
    );
}

#[test]
fn a_damaged_key_is_an_error_or_a_key_that_computes() {
    fn check<P: Packed>(key: &P, read: impl Fn(&[u8], KeySize) -> Result<P, Error>) {
        let larger = read(&key.to_bytes(), KeySize::default());
        assert!(matches!(larger, Err(Error::Length { .. })));
        for_all(64, Damage::any(), |damage| {
            let mut bytes = key.to_bytes();
            damage.apply(&mut bytes);
            damage.check(read(&bytes, SIZE).and_then(|key| {
                let negated = key.negate(&key.constant(&values(&[1, -2])));
                key.hide(&key.multiply(&negated, &values(&[-3, 4]), 3), 2, &mut rand::rng())
            }));
        });
    }
    check(PAILLIER.public(), paillier::PublicKey::from_bytes);
    check(GM.public(), gm::PublicKey::from_bytes);
    let slots = || dgk::Slots::above(210, 5).unwrap();
    check(DGK.public(), |bytes, size| dgk::PublicKey::from_bytes(bytes, size, slots()));
    for damage in [Damage::Extend, Damage::Version, Damage::Kind, Damage::Fill(0xff)] {
        let mut bytes = BFV.public().to_bytes();
        damage.apply(&mut bytes);
        assert!(silentwood::phe::PublicKey::from_bytes(&bytes).is_err());
    }
}
