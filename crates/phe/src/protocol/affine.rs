//! One round trip that gives the key holder `offsets + sum(factors * operands)`, slot by slot.
//!
//! The operands are its own, and the rest is the evaluator's. The vectors may have any length.

use std::ops::Range;

use rand::CryptoRng;

use super::Secrets;
use super::turn::Turn;
use crate::wire::{Kind, Pieces};
use crate::{Packed, PackedSecret, Value};

/// Cuts a vector of `len` values into ciphertexts.
pub fn batches(key: &impl Packed, len: usize) -> impl Iterator<Item = Range<usize>> {
    let slots = key.slots();
    (0..len).step_by(slots).map(move |start| start..start + slots.min(len - start))
}

pub fn holder<'k, S: PackedSecret>(
    key: &'k S,
    operands: &[Secrets<Value>],
    rng: &mut dyn CryptoRng,
) -> Turn<'k, Secrets<Value>> {
    let (public, len) = (key.public(), operands[0].len());
    let mut sent = Vec::new();
    for batch in batches(public, len) {
        sent.extend(operands.iter().flat_map(|operand| key.encrypt(&operand[batch.clone()], rng)));
    }
    let reply_len = batches(public, len).map(|batch| public.reply_len(batch.len())).sum();
    let waiting = Turn::wait(Kind::Products, reply_len, move |reply, _| {
        let (mut reply, mut sums) = (Pieces(reply), Secrets::new(Vec::with_capacity(len)));
        for batch in batches(public, len) {
            let piece = reply.next(public.reply_len(batch.len()));
            sums.extend_from_slice(&Secrets::new(key.decrypt(piece, batch.len())?));
        }
        Ok(Turn::done(sums))
    });
    waiting.after_sending(Kind::Operands, &sent)
}

/// The factors have at most `bits` bits, as [`Packed::sum_of_products`] takes them.
pub fn evaluator<P: Packed>(
    key: &P,
    factors: Vec<Secrets<Value>>,
    bits: u32,
    offsets: Secrets<Value>,
) -> Turn<'_, ()> {
    let operand_len: usize = batches(key, offsets.len()).map(|b| key.fresh_len(b.len())).sum();
    Turn::wait(Kind::Operands, factors.len() * operand_len, move |operands, rng| {
        let (mut operands, mut reply) = (Pieces(operands), Vec::new());
        for batch in batches(key, offsets.len()) {
            let operands = operands.read(key, batch.len(), factors.len())?;
            let factors = factors.iter().map(|factors| &factors[batch.clone()]);
            let sum = key.sum_of_products(&operands.iter().zip(factors).collect::<Vec<_>>(), bits);
            let sum = key.add_plain(&sum, &offsets[batch.clone()]);
            reply.extend(key.hide(&sum, batch.len(), rng)?);
        }
        Ok(Turn::done(()).after_sending(Kind::Products, &reply))
    })
}
