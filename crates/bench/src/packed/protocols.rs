//! Runs a protocol on random numbers over a [`Link`], a thread per party, and checks its answer.

use std::time::Duration;

use anyhow::{Result, ensure};
use rand::RngExt;
use silentwood_phe::protocol::{Argmax, ParSecureCompare, ParSecureCompareRaw, State, Turn};
use silentwood_phe::{Blinding, Packed, PackedSecret, Value};

use crate::link::{Link, Network, exchange};

/// A key that the protocols take.
pub trait Key: PackedSecret<Public: Blinding> {}
impl<S: PackedSecret<Public: Blinding>> Key for S {}

type Ciphertext<S> = <<S as PackedSecret>::Public as Packed>::Ciphertext;

/// From the start until the last party has its output. Encrypting the inputs is not counted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub time: Duration,
    pub bytes: usize,
}

pub fn compare_raw(
    protocol: ParSecureCompareRaw,
    (comparing, results): (&impl Key, &impl Key),
    network: Option<Network>,
) -> Result<Cost> {
    let [r, c] = [(); 2].map(|()| numbers(protocol.count, protocol.bits));
    let evaluator =
        || protocol.evaluator(comparing.public(), results.public(), &r, &mut rand::rng());
    let holder = || protocol.holder(comparing, results, &c, &mut rand::rng());
    let (outcomes, cost) = converse(network, evaluator, holder)?;
    check(results, &outcomes, &r, &c).map(|()| cost)
}

pub fn compare(
    protocol: ParSecureCompare,
    (comparing, values, results): (&impl Key, &impl Key, &impl Key),
    network: Option<Network>,
) -> Result<Cost> {
    let [x, y] = [(); 2].map(|()| numbers(protocol.count, protocol.bits));
    let (inputs, rng) = ([&encrypt(values, &x)?, &encrypt(values, &y)?], &mut rand::rng());
    let evaluator =
        || protocol.evaluator(comparing.public(), values.public(), results.public(), inputs, rng);
    let holder = || protocol.holder(comparing, values, results);
    let (outcomes, cost) = converse(network, evaluator, holder)?;
    check(results, &outcomes, &x, &y).map(|()| cost)
}

pub fn argmax(
    protocol: Argmax,
    (comparing, values): (&impl Key, &impl Key),
    network: Option<Network>,
) -> Result<Cost> {
    let Argmax { candidates, batch, .. } = protocol;
    let scores = numbers(candidates * batch, protocol.bits);
    let inputs = scores.chunks(if protocol.in_one_ciphertext { scores.len() } else { batch });
    let inputs = inputs.map(|input| encrypt(values, input)).collect::<Result<Vec<_>>>()?;
    let evaluator =
        || protocol.evaluator(comparing.public(), values.public(), &inputs, &mut rand::rng());
    let (indices, cost) = converse(network, || protocol.holder(comparing, values), evaluator)?;
    let first_largest = |choice| (0..candidates).rev().max_by_key(|n| scores[n * batch + choice]);
    ensure!(indices.into_iter().eq((0..batch).filter_map(first_largest)), "an index was wrong");
    Ok(cost)
}

type Start<'k, T> = Result<Turn<'k, T>, silentwood_phe::Error>;

/// `last` is the party that receives the last message.
fn converse<'k, T>(
    network: Option<Network>,
    last: impl FnOnce() -> Start<'k, T>,
    other: impl FnOnce() -> Start<'k, ()> + Send,
) -> Result<(T, Cost)> {
    let done = exchange(network, |link| play(last()?, link), |link| play(other()?, link))?;
    Ok((done.client, Cost { time: done.time, bytes: done.bytes }))
}

fn play<T>(mut turn: Turn<T>, link: &mut Link) -> Result<T> {
    loop {
        turn.send.iter().try_for_each(|message| link.send(message))?;
        turn = match turn.state {
            State::Waiting(waiting) => waiting.receive(&link.receive()?, &mut rand::rng())?,
            State::Done(output) => return Ok(output),
        };
    }
}

fn numbers(count: usize, bits: u32) -> Vec<u64> {
    (0..count).map(|_| rand::rng().random::<u64>() >> (64 - bits)).collect()
}

fn encrypt<S: Key>(key: &S, numbers: &[u64]) -> Result<Ciphertext<S>> {
    let values: Vec<_> = numbers.iter().map(|&number| Value::from(number)).collect();
    Ok(key.public().read(&key.encrypt(&values, &mut rand::rng()), values.len())?)
}

fn check<S: Key>(key: &S, outcomes: &Ciphertext<S>, left: &[u64], right: &[u64]) -> Result<()> {
    let reply = key.public().hide(outcomes, left.len(), &mut rand::rng())?;
    let expected = left.iter().zip(right).map(|(left, right)| Value::from(left <= right));
    ensure!(expected.eq(key.decrypt(&reply, left.len())?), "a comparison was wrong");
    Ok(())
}

#[cfg(test)]
mod tests {
    use silentwood_phe::protocol::Bracket;
    use silentwood_phe::{KeySize, dgk, paillier};

    use super::*;

    #[test]
    fn packing_sends_less_for_the_same_answers() {
        let (size, rng) = (KeySize::Insecure512, &mut rand::rng());
        let mut dgk = |slots| dgk::SecretKey::generate(size, dgk::Slots::above(40, slots)?, rng);
        let keys = [dgk(1).unwrap(), dgk(4).unwrap()];
        let values = paillier::SecretKey::generate(size, rng);
        let (count, bits, bracket) = (4, 8, Bracket::Logarithmic);
        let halving = Argmax { bracket, candidates: 8, batch: 1, bits, in_one_ciphertext: true };
        let [unpacked, packed] = keys.map(|key| {
            let raw = compare_raw(ParSecureCompareRaw { count, bits }, (&key, &values), None);
            let encrypted =
                compare(ParSecureCompare { count, bits }, (&key, &values, &values), None);
            [raw, encrypted, argmax(halving, (&key, &values), None)].map(|cost| cost.unwrap().bytes)
        });
        assert!(packed.iter().zip(unpacked).all(|(&packed, unpacked)| packed < unpacked));
    }
}
