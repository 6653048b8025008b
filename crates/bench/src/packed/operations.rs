//! Tables 1 and 2: single operations, on one thread.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use rand::RngExt;
use silentwood_phe::{KeySize, Packed, PackedSecret, Value, dgk, gm, paillier};

use super::{median, table};
use crate::table::{Cell, Table};

const RUNS: usize = 101;
/// The paper's slots are above this, for comparing 64 bits.
const SLOT_BOUND: u32 = 3 * 64;

/// Microseconds per slot.
struct Times {
    encrypt: Cell,
    decrypt: Cell,
    add: Cell,
    multiply: Cell,
    hide: Cell,
    is_zero: Cell,
}

/// Table 1, with 3,072 bits and re-randomisation added.
pub fn schemes() -> Result<Table> {
    let (rng, mut rows) = (&mut rand::rng(), Vec::new());
    for &size in KeySize::ALL {
        let dgk = dgk::SecretKey::generate(size, dgk::Slots::above(SLOT_BOUND, 1)?, rng)?;
        for (name, times) in [
            ("GM", measure(&gm::SecretKey::generate(size, rng), 1)?),
            ("Paillier", measure(&paillier::SecretKey::generate(size, rng), 1)?),
            ("DGK", measure(&dgk, 1)?),
        ] {
            let Times { encrypt, decrypt, add, multiply, hide, .. } = times;
            rows.push((
                format!("{name} {}", size.bits()),
                vec![encrypt, decrypt, add, multiply, hide],
            ));
        }
    }
    Ok(table("table1", "Microseconds per operation", &["Enc", "Dec", "Add", "Mul", "Hide"], rows))
}

/// Table 2.
pub fn packing() -> Result<Table> {
    let row = |slots: usize| {
        let primes = dgk::Slots::above(SLOT_BOUND, slots)?;
        let key = dgk::SecretKey::generate(KeySize::Insecure1024, primes, &mut rand::rng())?;
        let [one, all] = [measure(&key, 1)?, measure(&key, slots)?]
            .map(|times| [times.encrypt, times.add, times.multiply, times.is_zero]);
        let cells = one.into_iter().zip(all).flat_map(<[Cell; 2]>::from);
        Ok((format!("DGK, k = {slots}"), cells.collect()))
    };
    let columns = ["Enc 1", "Enc k", "Add 1", "Add k", "Mul 1", "Mul k", "IsZero 1", "IsZero k"];
    let rows = [1, 8, 16, 32].into_iter().map(row).collect::<Result<_>>()?;
    Ok(table("table2", "Microseconds per slot in use, at 1,024 bits", &columns, rows))
}

fn measure(key: &impl PackedSecret, count: usize) -> Result<Times> {
    let (public, rng) = (key.public(), &mut rand::rng());
    let mut random = || (0..count).map(|_| rng.random::<i64>()).collect::<Vec<_>>();
    let (numbers, multipliers) = (random(), random());
    let [values, factors]: [Vec<Value>; 2] =
        [&numbers, &multipliers].map(|list| list.iter().map(|&number| number.into()).collect());
    let fresh = public.read(&key.encrypt(&values, rng), count)?;
    let reply =
        public.hide(&public.add(&public.multiply(&fresh, &factors, 63), &fresh), count, rng)?;
    for (slot, found) in key.decrypt(&reply, count)?.into_iter().enumerate() {
        let exact = Value::from(i128::from(numbers[slot]) * (i128::from(multipliers[slot]) + 1));
        let expected = public.modulus(slot).map_or(exact, |prime| exact.residue(prime).into());
        ensure!(found == expected, "a ciphertext decrypted to the wrong value");
    }
    Ok(Times {
        encrypt: time(count, || key.encrypt(&values, rng))?,
        decrypt: time(count, || key.decrypt(&reply, count))?,
        add: time(count, || public.add(&fresh, &fresh))?,
        multiply: time(count, || public.multiply(&fresh, &factors, 63))?,
        hide: time(count, || public.hide(&fresh, count, rng))?,
        is_zero: time(count, || key.zeros(&reply, count))?,
    })
}

fn time<T>(slots: usize, mut operation: impl FnMut() -> T) -> Result<Cell> {
    let time = median(RUNS, || {
        let start = Instant::now();
        black_box(operation());
        Ok(start.elapsed())
    })?;
    Ok(Cell::Number(time.as_secs_f64() * 1e6 / slots as f64))
}
