//! Multiplies shared numbers by a public factor below 1, which also drops their surplus bits.
//!
//! Scaling each share alone is wrong whenever their sum wraps round the modulus, and a slot is too
//! narrow to make that rare. But once a number is moved into the lower half of the field, its
//! shares wrap exactly if one of them is in the upper half. The key holder encrypts that bit of its
//! share, and the other party uses it to choose between two scalings of its own.
//!
//! For numbers within a quarter of the modulus of zero, the result is always within one step.

use crate::Error;
use crate::link::Link;
use crate::product::Sums;
use crate::scheme::field::{self, MODULUS};
use crate::scheme::{Evaluator, KeyHolder, SLOTS};

const OFFSET: u64 = MODULUS / 4;

pub fn as_holder(
    holder: &KeyHolder,
    peer: &mut Link,
    shares: &[u64],
    factor: f64,
) -> Result<Vec<u64>, Error> {
    let bits = |shares: &[u64]| shares.iter().map(|&share| is_high(share)).collect();
    peer.send_all(&holder.encrypt_all(&shares.chunks(SLOTS).map(bits).collect::<Vec<_>>()))?;
    let chosen = peer.receive_totals(holder, &Sums::in_order(shares.len()))?;
    let scaled = shares.iter().map(|&share| field::encode(share as f64 * factor, 0));
    Ok(scaled.zip(chosen).map(|(scaled, chosen)| field::add(scaled, chosen)).collect())
}

pub fn as_evaluator(
    evaluator: &Evaluator,
    peer: &mut Link,
    shares: &[u64],
    factor: f64,
) -> Result<Vec<u64>, Error> {
    let scalings = |&share: &u64| {
        let moved = field::add(share, OFFSET);
        let scaled =
            |wraps| field::encode((moved as f64 - (OFFSET + wraps * MODULUS) as f64) * factor, 0);
        let if_low = scaled(is_high(moved));
        (if_low, field::subtract(scaled(1), if_low))
    };
    let (if_low, changes): (Vec<u64>, Vec<u64>) = shares.iter().map(scalings).unzip();
    let sums = Sums::in_order(shares.len());
    let bits = peer.receive_encrypted(evaluator, sums.ciphertexts())?;
    let pairs = bits.chunks(1).zip(changes.chunks(SLOTS));
    let products =
        pairs.flat_map(|(bits, changes)| evaluator.apply(bits, (1, 1), |_, _, _| changes.to_vec()));
    let (replies, kept) = evaluator.share(products.collect(), &sums, &if_low);
    peer.send_all(&replies)?;
    Ok(kept)
}

fn is_high(share: u64) -> u64 {
    u64::from(share > MODULUS / 2)
}
