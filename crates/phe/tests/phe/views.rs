//! What each party sees.
//!
//! The key holder's view is whatever it could decrypt, so a [`Spy`] decrypts every slot in full.
//! Its counts are held to uniform ones so loosely that a sound protocol fails less than once in a
//! billion runs.

use std::sync::Mutex;

use rand::CryptoRng;
use silentwood_phe::protocol::{Argmax, ParSecureCompareRaw};
use silentwood_phe::{Error, Packed, PackedSecret, Value};

use crate::keys::*;

/// A key that keeps all that it encrypts and is sent.
struct Spy<'k, S> {
    key: &'k S,
    encrypted: Mutex<Vec<u8>>,
    seen: Mutex<Vec<Vec<Value>>>,
}

impl<'k, S> Spy<'k, S> {
    fn on(key: &'k S) -> Self {
        Self { key, encrypted: Mutex::default(), seen: Mutex::default() }
    }

    /// The slots of each ciphertext since the last call.
    fn take(&self) -> Vec<Vec<Value>> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

impl<S: PackedSecret> PackedSecret for Spy<'_, S> {
    type Public = S::Public;

    fn public(&self) -> &S::Public {
        self.key.public()
    }

    fn encrypt(&self, values: &[Value], rng: &mut dyn CryptoRng) -> Vec<u8> {
        let bytes = self.key.encrypt(values, rng);
        self.encrypted.lock().unwrap().extend(&bytes);
        bytes
    }

    fn decrypt(&self, reply: &[u8], count: usize) -> Result<Vec<Value>, Error> {
        let slots = self.key.decrypt(reply, count)?;
        self.seen.lock().unwrap().push(slots.clone());
        Ok(slots)
    }
}

/// Each of `0..outcomes` must be within seven deviations of its share.
#[track_caller]
fn assert_uniform(samples: impl Iterator<Item = usize>, outcomes: usize) {
    let mut counts = vec![0.0f64; outcomes];
    samples.for_each(|sample| counts[sample] += 1.0);
    let mean = counts.iter().sum::<f64>() / outcomes as f64;
    let bound = 7.0 * (mean * (1.0 - 1.0 / outcomes as f64)).sqrt();
    assert!(bound < mean, "too few samples to miss an outcome");
    assert!(counts.iter().all(|count| (count - mean).abs() < bound), "{counts:?}");
}

/// Which quarter of `0..modulus` a slot is in.
fn quarter(slot: Value, modulus: u32) -> usize {
    (slot.residue(modulus) * 4 / modulus) as usize
}

/// Compares one pair of three-bit numbers many times at once.
fn spy_on_raw(key: &impl Key, (r, c): (u64, u64), count: usize) -> Vec<Vec<Value>> {
    let (spy, rng) = (Spy::on(key), &mut rand::rng());
    let protocol = ParSecureCompareRaw { count, bits: 3 };
    let holder = protocol.holder(&spy, &*GM, &vec![c; count], rng).unwrap();
    run((holder, protocol.evaluator(key.public(), GM.public(), &vec![r; count], rng).unwrap()));
    spy.take()
}

/// There is a zero on a fair coin, at a uniform place. Neighbours are independent, which one
/// shuffle for all slots would not make them. The rest is uniform.
fn assert_levels_are_noise(comparisons: &[[u32; 4]], modulus: impl Fn(usize) -> u32) {
    let zero = |levels: &[u32; 4]| levels.iter().position(|&level| level == 0);
    assert!(comparisons.iter().all(|levels| levels.iter().filter(|&&x| x == 0).count() <= 1));
    assert_uniform(comparisons.iter().map(|levels| zero(levels).is_some().into()), 2);
    assert_uniform(comparisons.iter().filter_map(zero), 4);
    let distance = |pair: &[[u32; 4]]| Some((4 + zero(&pair[0])? - zero(&pair[1])?) % 4);
    assert_uniform(comparisons.chunks(2).filter_map(distance), 4);
    let others = comparisons.iter().enumerate().flat_map(|(n, levels)| {
        let modulus = modulus(n);
        levels.iter().filter(|&&x| x != 0).map(move |x| ((x - 1) * 2 / (modulus - 1)) as usize)
    });
    assert_uniform(others, 2);
}

/// Equal, apart in the last bit, and apart in the first.
const PAIRS: [(u64, u64); 3] = [(5, 5), (3, 2), (0, 7)];

#[test]
fn the_key_holder_sees_noise_in_the_paper_s_layout() {
    fn check(key: &impl Key, count: usize) {
        let modulus = |n| key.public().modulus(n % key.public().slots()).unwrap();
        for pair in PAIRS {
            let seen = spy_on_raw(key, pair, count);
            let batch = |levels: &[Vec<Value>]| {
                let slot =
                    |n: usize| [0, 1, 2, 3].map(|level| levels[level][n].residue(modulus(n)));
                (0..levels[0].len()).map(slot).collect::<Vec<_>>()
            };
            assert_levels_are_noise(&seen.chunks(4).flat_map(batch).collect::<Vec<_>>(), modulus);
        }
    }
    check(&dgk_key(9, 8), 2000);
    check(&*BFV, 8192);
}

#[test]
fn the_key_holder_sees_noise_in_the_square_layout() {
    for pair in PAIRS {
        let cells = [(); 2].map(|()| spy_on_raw(&*BFV, pair, 1000).concat()).concat();
        assert_eq!(cells.len(), 2000 * 4 * 3);
        let sum = |row: &[Value]| (row[0] + row[1] + row[2]).residue(65_537);
        let levels = cells.chunks(12).map(|rows| [0, 3, 6, 9].map(|row| sum(&rows[row..])));
        assert_levels_are_noise(&levels.collect::<Vec<_>>(), |_| 65_537);
        for column in 0..3 {
            assert_uniform(cells[column..].iter().step_by(3).map(|&x| quarter(x, 65_537)), 4);
        }
    }
}

#[test]
fn paillier_blinds_a_level_beyond_any_small_number() {
    let seen = spy_on_raw(&*PAILLIER, (3, 2), 8).concat();
    assert!(seen.iter().all(|&level| level == Value::ZERO || level.to_i128().is_none()));
}

/// All have the same winner: in a tie, narrowly, and by the most. The runner-up differs.
const SCORES: [[i128; 3]; 3] = [[0, 0, 0], [2, 0, 1], [3, 0, 0]];

#[test]
fn in_an_argmax_the_key_holder_sees_uniform_values_and_fair_coins() {
    let (batch, key) = (400, dgk_key(12, 8));
    let argmax = Argmax { batch, ..single(3, 2) };
    for scores in SCORES.map(|scores| scores.map(|score| vec![score; batch]).concat()) {
        // Wide slots: three inputs and two products, each masked far beyond its five bits.
        let (comparing, values) = (Spy::on(&key), Spy::on(&*PAILLIER));
        assert_eq!(run(start(argmax, &comparing, &values, &scores)).0, vec![0; batch]);
        let seen = values.take().concat();
        assert_eq!(seen.len(), 5 * batch);
        for masked in seen.chunks(batch) {
            let masked = masked.iter().map(|slot| slot.to_i128().unwrap());
            assert_uniform(masked.clone().map(|slot| slot as usize % 4), 4);
            assert_uniform(masked.map(|slot| (slot >> 85) as usize), 4);
        }
        for round in comparing.take().chunks(5 * batch / 8) {
            let coins = round.chunks(5).flat_map(|levels| {
                (0..8).map(|slot| levels.iter().any(|level| level[slot] == Value::ZERO).into())
            });
            assert_uniform(coins, 2);
        }

        // Modular slots: the inputs, and each round's products of values and of tags.
        let values = Spy::on(&*BFV);
        assert_eq!(run(start(argmax, &*BFV, &values, &scores)).0, vec![0; batch]);
        let seen = values.take().concat();
        assert_eq!(seen.len(), 7 * batch);
        for masked in seen.chunks(batch) {
            assert_uniform(masked.iter().map(|&slot| quarter(slot, 65_537)), 4);
        }
    }
}

#[test]
fn the_evaluator_sees_only_fresh_ciphertexts_of_fixed_sizes() {
    fn check(key: &impl Key) {
        let sizes = [[0, 0, 0], [0, 9, 3], [1, 2, 15]].map(|scores| {
            let spy = Spy::on(key);
            let turns = start(single(3, 4), &spy, &spy, &scores);
            spy.encrypted.lock().unwrap().clear();
            let messages = received(turns);
            let bodies: Vec<_> = messages.iter().map(|message| &message[2..]).collect();
            assert!(bodies.concat() == *spy.encrypted.lock().unwrap());
            messages
                .iter()
                .map(|message| (message[..2].to_vec(), message.len()))
                .collect::<Vec<_>>()
        });
        assert_eq!(sizes[0].len(), 4);
        assert!(sizes.iter().all(|other| *other == sizes[0]));
    }
    check(&*PAILLIER);
    check(&*BFV);
}
