//! A layout of the [`raw`] comparison for few comparisons and many slots of one modulus, as in BFV.
//!
//! A comparison takes a row of slots per level, and every row holds all the key holder's bits. The
//! evaluator shuffles and blinds in the clear, and multiplies once. It cannot add across slots, so
//! the key holder sums each row, under masks that hide everything but that sum.

use rand::{CryptoRng, RngExt};

use super::raw::{self, Test};
use super::turn::Turn;
use super::{Secrets, affine, secrets, shares};
use crate::{Packed, PackedSecret, Value};

/// The slots' modulus, if this layout takes fewer ciphertexts than the paper's.
pub fn modulus(key: &impl Packed, count: usize, bits: u32) -> Option<u32> {
    let cells = count * cells(bits);
    let is_smaller = cells.div_ceil(key.slots()) < bits as usize * count.div_ceil(key.slots());
    shares::common_modulus(key, cells).filter(|_| is_smaller)
}

fn cells(bits: u32) -> usize {
    (bits * (bits + 1)) as usize
}

pub fn holder<'k, S: PackedSecret>(
    key: &'k S,
    numbers: &[u128],
    bits: u32,
    modulus: u32,
    rng: &mut dyn CryptoRng,
) -> Turn<'k, Secrets<bool>> {
    let mut rows = Secrets::new(Vec::with_capacity(numbers.len() * cells(bits)));
    for number in numbers {
        let row = (0..bits).map(|bit| Value::from(number >> bit & 1 == 1));
        rows.extend(row.cycle().take(cells(bits)));
    }
    affine::holder(key, &[rows], rng).map(move |rows| {
        let level = |row: &[Value]| row.iter().fold(Value::ZERO, |sum, &cell| sum + cell);
        let has_zero = |rows: &[Value]| {
            let levels = rows.chunks(bits as usize).map(|row| level(row).residue(modulus));
            levels.fold(false, |found, level| found | (level == 0))
        };
        secrets(rows.chunks(cells(bits)).map(has_zero))
    })
}

pub fn evaluator<'k, P: Packed>(
    key: &'k P,
    tests: &[Test],
    bits: u32,
    modulus: u32,
    rng: &mut dyn CryptoRng,
) -> Turn<'k, ()> {
    let [mut factors, mut offsets] =
        [(); 2].map(|()| Secrets::new(Vec::with_capacity(tests.len() * cells(bits))));
    for test in tests {
        for &level in raw::shuffled_levels(bits, rng).iter() {
            let blind = i64::from(rng.random_range(1..modulus));
            factors.extend((0..bits).map(|bit| Value::from(blind * test.factor(level, bit))));
            let mut rest = blind * test.offset(level, bits);
            for _ in 1..bits {
                let mask = i64::from(rng.random_range(0..modulus));
                offsets.push(Value::from(mask));
                rest -= mask;
            }
            offsets.push(Value::from(rest));
        }
    }
    affine::evaluator(key, vec![factors], u32::BITS + 2, offsets)
}
