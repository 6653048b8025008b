//! The paper's layout of the [`raw`] comparison: a slot per comparison, a ciphertext per bit on the
//! way out, and one per level on the way back. Every slot is shuffled on its own.

use rand::CryptoRng;

use super::affine::batches;
use super::raw::{self, Test};
use super::turn::Turn;
use super::{Secrets, secrets};
use crate::wire::{Kind, Pieces};
use crate::{Blinding, Packed, PackedSecret, Value};

pub fn holder<'k, S: PackedSecret>(
    key: &'k S,
    numbers: &[u128],
    bits: u32,
    rng: &mut dyn CryptoRng,
) -> Turn<'k, Secrets<bool>> {
    let (public, count) = (key.public(), numbers.len());
    let mut sent = Vec::new();
    for batch in numbers.chunks(public.slots()) {
        for bit in 0..bits {
            let slots = secrets(batch.iter().map(|number| Value::from(number >> bit & 1 == 1)));
            sent.extend(key.encrypt(&slots, rng));
        }
    }
    let level_len: usize = batches(public, count).map(|batch| public.reply_len(batch.len())).sum();
    let waiting = Turn::wait(Kind::Levels, (bits as usize + 1) * level_len, move |levels, _| {
        let (mut levels, mut has_zero) = (Pieces(levels), Secrets::new(vec![false; count]));
        for batch in has_zero.chunks_mut(public.slots()) {
            for _ in 0..=bits {
                let level = levels.next(public.reply_len(batch.len()));
                let zeros = Secrets::new(key.zeros(level, batch.len())?);
                batch.iter_mut().zip(&*zeros).for_each(|(found, zero)| *found |= zero);
            }
        }
        Ok(Turn::done(has_zero))
    });
    waiting.after_sending(Kind::Bits, &sent)
}

pub fn evaluator<P: Blinding>(key: &P, tests: Secrets<Test>, bits: u32) -> Turn<'_, ()> {
    let bit_len: usize = batches(key, tests.len()).map(|batch| key.fresh_len(batch.len())).sum();
    Turn::wait(Kind::Bits, bits as usize * bit_len, move |message, rng| {
        let (mut message, mut reply) = (Pieces(message), Vec::new());
        for tests in tests.chunks(key.slots()) {
            let levels = levels(key, tests, &message.read(key, tests.len(), bits as usize)?);
            let orders: Vec<_> = tests.iter().map(|_| raw::shuffled_levels(bits, rng)).collect();
            let picks = |place| orders.iter().map(|order| order[place] as usize).collect();
            let picks: Secrets<Vec<usize>> = secrets((0..levels.len()).map(picks));
            for level in key.pick_blinded(&levels, &picks, rng) {
                reply.extend(key.hide(&level, tests.len(), rng)?);
            }
        }
        Ok(Turn::done(()).after_sending(Kind::Levels, &reply))
    })
}

/// All levels that lie below a bit give it one factor, so they share a running sum.
fn levels<P: Blinding>(key: &P, tests: &[Test], bits: &[P::Ciphertext]) -> Vec<P::Ciphertext> {
    let each = |term: &dyn Fn(Test) -> i64| secrets(tests.iter().map(|&test| term(test).into()));
    let offsets = |level| each(&|test| test.offset(level, bits.len() as u32));
    let (mut higher, mut levels) = (key.constant(&[]), Vec::new());
    for (bit, encrypted) in (0..bits.len() as u32).zip(bits).rev() {
        levels.push(key.add_plain(&key.add(&higher, encrypted), &offsets(bit + 1)));
        higher = key.add(&higher, &key.multiply(encrypted, &each(&|test| test.factor(0, bit)), 2));
    }
    levels.push(key.add_plain(&higher, &offsets(0)));
    levels
}
