//! The guard of an ordinary query. `tests/guard.rs` tries far more messages, in clear text.

use rayon::prelude::*;
use silentwood_bfv::instruments::{deviation, noise, with_noise};
use silentwood_bfv::linear::MODULUS;
use silentwood_bfv::{Ciphertext, Seed, rng};
use silentwood_core::layout::{Round, Slots, lay_out_rows};
use silentwood_core::plan::lock_maps;

use super::pair::{Pair, classifier_with, pairs, sharded_pairs_with};
use super::statistics::{assert_uniform, assert_uniform_values};
use crate::server::Server;
use crate::server::states::Computed;
use crate::wire::Kind;
use crate::{Client, Comparison, Error, Model, Options};

/// The demo model, under the guard.
pub fn demo() -> Pair {
    let (file, mut options) =
        (include_bytes!("../../../../../fixtures/demo/model.json"), Options::default());
    options.guard = true;
    Pair::of(Model::load(file, &options).unwrap(), vec![14.5, 28.46, 0.1118, f64::NAN, 0.2687])
}

impl Pair {
    fn round(&self, number: usize) -> Round {
        self.session.agreement().layout().rounds().nth(number).unwrap()
    }

    /// A round of one row, whose message is `message`.
    fn computed(&self, round: usize, message: &[u8]) -> Computed {
        self.after(round, 1).1.compute(message).unwrap()
    }

    /// A well-formed message of a round, after `change`.
    fn message(&self, round: usize, change: impl FnOnce(&mut Slots)) -> Vec<u8> {
        let (holder, kind) = (&self.client.0, Kind::upload(self.round(round)));
        let mut slots = match kind {
            Kind::Query => lay_out_rows(self.model.manifest(), std::slice::from_ref(&self.row)),
            _ => vec![vec![1; holder.agreement.ring.degree()]; holder.agreement.count(kind, 1)],
        };
        change(&mut slots);
        if kind == Kind::Query {
            holder.send_query(1, || slots)
        } else {
            holder.send_slots(kind, 1, &slots)
        }
    }

    /// The share of a round's results that the client reads right.
    fn share_read(&self, Computed { results, locked, kind, .. }: Computed) -> f64 {
        let (keyed, holder) = (&self.session.0, &self.client.0);
        let unguarded = Vec::from_iter(results.iter().map(|result| self.decrypted(result)));
        let reply = keyed.reply((kind, 1), locked, results);
        let (read, unguarded) =
            (holder.open_slots(kind, 1, &reply).unwrap().concat(), unguarded.concat());
        read.iter().zip(&unguarded).filter(|(a, b)| a == b).count() as f64 / read.len() as f64
    }

    fn decrypted(&self, result: &Ciphertext) -> Vec<u32> {
        let hidden = self.session.0.hide(Kind::Paths, vec![result.clone()]);
        let bytes: Vec<_> = hidden.map(|hidden| hidden.to_bytes(self.client.ring())).collect();
        self.client.0.decrypt(&bytes).unwrap().remove(0)
    }

    /// The most that a ciphertext's noise moves its flood, in statistical distance.
    fn distance(&self, ciphertext: &Ciphertext) -> f64 {
        let noise = self.noise_in_floods(&self.client.ring().export(ciphertext));
        deviation(&noise) * noise.len() as f64 / 2.0
    }

    /// A ciphertext's noise, in units of the flood's half width.
    fn noise_in_floods(&self, exported: &[u64]) -> Vec<f64> {
        let flood = 2f64.powi(self.session.agreement().slot_format().flood_bits as i32);
        let noise = noise(self.client.ring(), &self.client.0.secret, exported, MODULUS.into());
        noise.into_iter().map(|noise| noise / flood).collect()
    }
}

#[test]
fn a_reply_opens_only_after_a_well_formed_message() {
    let ([sharded, _], labelled) =
        (sharded_pairs_with(true), classifier_with(3, Comparison::Blind, true));
    for (pair, round) in [(&sharded, 0), (&sharded, 1), (&labelled, 3), (&labelled, 4)] {
        let read = |change: &dyn Fn(&mut Slots)| {
            pair.share_read(pair.computed(round, &pair.message(round, change)))
        };
        assert_eq!(read(&|_| {}), 1.0);
        // The last slot is in the last lane and shard, and a first one always has other copies.
        assert!(read(&|slots| *slots.last_mut().unwrap().last_mut().unwrap() = 2) < 0.01);
        assert!(read(&|slots| slots[0][usize::from(round == 4) * 128] ^= 1) < 0.01);
    }
}

#[test]
fn a_locks_replies_are_uniform_and_their_flood_hides_its_weights() {
    let pair = demo();
    let (keyed, agreement, ring) = (&pair.session.0, pair.session.agreement(), pair.client.ring());
    for round in 0..2 {
        let (message, kind) = (pair.message(round, |_| {}), Kind::upload(pair.round(round)));
        let outputs = pair.computed(round, &message).locked.unwrap().outputs;
        for output in &outputs {
            assert_uniform_values("a lock's slots", &pair.decrypted(output));
            assert!(pair.distance(output) < 2f64.powi(12 - 8), "its noise leaves room to decrypt");
        }
        for hidden in keyed.hide(Kind::Paths, outputs).collect::<Vec<_>>() {
            let noise =
                pair.noise_in_floods(&hidden.export()).into_iter().filter(|x| x.abs() < 1.0);
            assert_uniform("flooded noise", 64, noise.map(|x| ((x + 1.0) * 32.0) as usize));
        }

        // The part of that noise which depends on the lock.
        let lock = agreement.layout().lock(pair.round(round), 1).unwrap();
        let inputs = keyed.receive(kind, 1, &message).unwrap().ciphertexts;
        for map in lock_maps(agreement.layout(), &lock, &agreement.copies(&lock), &mut rng()) {
            let map = keyed.served.circuit.backend.load(map, ring.data_primes(), 0).unwrap();
            assert!(
                pair.distance(&map.apply(&inputs[..1], &keyed.keys).unwrap()[0]) < 2f64.powi(-40)
            );
        }
    }
}

/// With `--nocapture`, it prints the figures of docs/guard.md.
#[test]
fn oversized_noise_spoils_a_lock_while_the_flood_still_hides_it() {
    let pair = demo();
    let (agreement, ring) = (pair.session.agreement(), pair.client.ring());
    for round in 0..2 {
        let format = agreement.format(Kind::upload(pair.round(round)), 1);
        // Whether it opens, and how far the results' noise moves their flood.
        let attempt = |bits| {
            let message = pair.message(round, |_| {});
            let mut parts =
                Vec::from_iter(format.read(&message).unwrap().into_iter().map(Vec::from));
            parts[0] = with_noise(ring, &parts[0], bits);
            let computed = pair.computed(round, &format.write(&parts));
            let distance = pair.distance(&computed.results[0]);
            (pair.share_read(computed) > 0.99, distance.log2())
        };
        let bits = Vec::from_iter(8..40);
        let most = bits[bits.partition_point(|&bits| attempt(bits).0) - 1];
        let distance = attempt(most).1;
        println!("round {round} opens up to 2^{most}, at a distance of 2^{distance:.1}");
        assert!(distance < -30.0);
    }
}

#[test]
fn any_malformed_rotation_key_closes_the_lock() {
    let pair = demo();
    let (agreement, server) = (pair.session.agreement(), Server(pair.session.0.served.clone()));
    let opens = |keys: &[Vec<u8>]| {
        let session = server.session(&agreement.format(Kind::Keys, 0).write(keys)).unwrap();
        let locked =
            session.query(1).unwrap().compute(&pair.message(0, |_| {})).unwrap().locked.unwrap();
        let (lock, mut reply) = (agreement.lock(Kind::Comparisons, 1).unwrap(), [0; 32]);
        let outputs = Vec::from_iter(locked.outputs.iter().map(|output| pair.decrypted(output)));
        locked.combination.wrap(0, &mut reply);
        lock.combination(&agreement.copies(&lock), &outputs).wrap(0, &mut reply);
        reply == [0; 32]
    };
    let keys = agreement.format(Kind::Keys, 0).read(pair.client.evaluation_keys()).unwrap();
    let keys = Vec::from_iter(keys.into_iter().map(Vec::from));
    assert!(opens(&keys));
    for key in (0..keys.len()).step_by(agreement.parameters().primes) {
        let mut malformed = keys.clone();
        malformed[key][size_of::<Seed>()] ^= 1;
        assert!(!opens(&malformed), "ciphertext {key} of the keys");
    }
}

#[test]
fn the_guard_shows_nothing_of_the_forest_and_cannot_be_left_out() {
    let [large, stump] = sharded_pairs_with(true);
    let sizes = |pair: &Pair| Vec::from_iter(pair.messages(3).iter().map(Vec::len));
    assert_eq!(sizes(&large), sizes(&stump));

    let [unguarded, _] = pairs(Comparison::Blind);
    let client = Client::new(unguarded.model.manifest()).unwrap();
    let refusal = large.session.query(1).unwrap().step(&client.query(&[unguarded.row]).unwrap().1);
    assert_eq!(refusal.err(), Some(Error::GuardRequired));
}
