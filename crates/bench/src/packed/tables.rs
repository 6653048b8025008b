//! Tables 3 and 4, and the race between the instances.

use anyhow::Result;
use silentwood_phe::protocol::{Argmax, Bracket, ParSecureCompare, ParSecureCompareRaw};
use silentwood_phe::{Error, KeySize, Packed, dgk, gm, paillier};

use super::protocols::{self, Cost, Key};
use super::{median, table};
use crate::link::Network;
use crate::table::{Cell, Table};

/// The paper's keys and numbers.
const SIZE: KeySize = KeySize::Insecure1024;
const BITS: u32 = 64;
const NETWORKS: [(&str, Option<Network>); 2] =
    [("local", None), ("40 ms", Some(Network { round_trip_ms: 40, megabits: 1000 }))];

/// Table 3.
pub fn comparisons(runs: usize) -> Result<Table> {
    let rng = &mut rand::rng();
    let (gm, paillier) =
        (gm::SecretKey::generate(SIZE, rng), paillier::SecretKey::generate(SIZE, rng));
    let [k1, k8, k16] = [1, 8, 16].map(|slots| dgk_key(SIZE, 3 * BITS, slots));
    let (k1, k8, k16) = (k1?, k8?, k16?);
    let setups = [(&k1, 1), (&k8, 1), (&k8, 8), (&k16, 1), (&k16, 16)];
    let raw = |count| ParSecureCompareRaw { count, bits: BITS };
    let encrypted = |count| ParSecureCompare { count, bits: BITS };

    type Run<'a> = &'a dyn Fn(&dgk::SecretKey, usize, Option<Network>) -> Result<Cost>;
    let experiments: [(&str, Run); 5] = [
        ("Raw, DGK, GM", &|dgk, r, link| protocols::compare_raw(raw(r), (dgk, &gm), link)),
        ("Raw, DGK, DGK", &|dgk, r, link| protocols::compare_raw(raw(r), (dgk, dgk), link)),
        ("Raw, Paillier, GM", &|_, r, link| protocols::compare_raw(raw(r), (&paillier, &gm), link)),
        ("Compare, DGK, GM", &|dgk, r, link| {
            protocols::compare(encrypted(r), (dgk, &paillier, &gm), link)
        }),
        ("Compare, DGK, DGK", &|dgk, r, link| {
            protocols::compare(encrypted(r), (dgk, &paillier, dgk), link)
        }),
    ];
    let mut rows = Vec::new();
    for (place, network) in NETWORKS {
        for (name, run) in experiments {
            let cell = |&(dgk, r): &_| milliseconds(median(runs, || run(dgk, r, network)), r);
            rows.push((
                format!("{name}, {place}"),
                setups.iter().map(cell).collect::<Result<_>>()?,
            ));
        }
    }
    let columns = ["k, r = 1", "k = 8, r = 1", "k, r = 8", "k = 16, r = 1", "k, r = 16"];
    Ok(table("table3", "Milliseconds per comparison, for r pairs and k slots", &columns, rows))
}

/// Table 4. The paper has each row twice, for two kinds of key that this argmax has no use for.
pub fn argmax(runs: usize) -> Result<Table> {
    let paillier = paillier::SecretKey::generate(SIZE, &mut rand::rng());
    let linear = [1, 8, 16].map(|k| (format!("ParArgmax, k = {k}"), Bracket::Linear, k));
    let experiments = [&linear[..], &[("LogArgmax".to_owned(), Bracket::Logarithmic, 1)]].concat();
    let mut rows = Vec::new();
    for (place, network) in NETWORKS {
        for &(ref name, bracket, batch) in &experiments {
            let cell = |candidates: usize| {
                let slots = if bracket == Bracket::Linear { batch } else { candidates / 2 };
                let dgk = dgk_key(SIZE, 3 * (BITS + candidates.ilog2()), slots)?;
                let argmax =
                    Argmax { bracket, candidates, batch, bits: BITS, in_one_ciphertext: false };
                let run = || protocols::argmax(argmax, (&dgk, &paillier), network);
                milliseconds(median(runs, run), batch)
            };
            let cells = [8, 16, 32].into_iter().map(cell).collect::<Result<_>>()?;
            rows.push((format!("{name}, {place}"), cells));
        }
    }
    let title = "Milliseconds per argmax of m values, for k at once";
    Ok(table("table4", title, &["m = 8", "m = 16", "m = 32"], rows))
}

/// Every pair of keys that can compare. Goldwasser-Micali and DFT packing cannot.
pub fn instances(runs: usize) -> Result<Table> {
    let size = KeySize::default();
    let bfv = silentwood::phe::SecretKey::generate()?;
    let paillier = paillier::SecretKey::generate(size, &mut rand::rng());
    // A slot for each match of the first round, and one that is as wide as BFV's.
    let (dgk, wide_dgk) = (dgk_key(size, 3 * (32 + 4), 5)?, dgk_key(size, 1 << 16, 1)?);
    let rows = vec![
        ("BFV, BFV".to_owned(), race(runs, &bfv, &bfv)?),
        ("DGK, DGK".to_owned(), race(runs, &dgk, &wide_dgk)?),
        ("BFV, Paillier".to_owned(), race(runs, &bfv, &paillier)?),
        ("DGK, Paillier".to_owned(), race(runs, &dgk, &paillier)?),
        ("Paillier, Paillier".to_owned(), race(runs, &paillier, &paillier)?),
    ];
    let columns = ["raw 32", "compare 15", "argmax 15", "argmax 15, kB", "argmax 32"];
    let title = "Milliseconds for one comparison, or one argmax of 10, by bits; 128-bit security";
    Ok(Table { rows_are: "keys for bits, values", ..table("instances", title, &columns, rows) })
}

fn race(runs: usize, comparing: &impl Key, values: &impl Key) -> Result<Vec<Cell>> {
    let raw = ParSecureCompareRaw { count: 1, bits: 32 };
    let raw = median(runs, || protocols::compare_raw(raw, (comparing, comparing), None));
    let encrypted = ParSecureCompare { count: 1, bits: 15 };
    let encrypted =
        median(runs, || protocols::compare(encrypted, (comparing, values, comparing), None));
    let [narrow, wide] = [15, 32].map(|bits| {
        let (bracket, in_one_ciphertext) = (Bracket::Logarithmic, values.public().slots() >= 10);
        let argmax = Argmax { bracket, candidates: 10, batch: 1, bits, in_one_ciphertext };
        median(runs, || protocols::argmax(argmax, (comparing, values), None))
    });
    let narrow = narrow?;
    let traffic = Ok(Cell::Number((narrow.bytes as f64 / 1e3).round()));
    let [raw, encrypted, narrow, wide] =
        [raw, encrypted, Ok(narrow), wide].map(|cost| milliseconds(cost, 1));
    [raw, encrypted, narrow, traffic, wide].into_iter().collect()
}

fn dgk_key(size: KeySize, bound: u32, slots: usize) -> Result<dgk::SecretKey> {
    Ok(dgk::SecretKey::generate(size, dgk::Slots::above(bound, slots)?, &mut rand::rng())?)
}

fn milliseconds(cost: Result<Cost>, answers: usize) -> Result<Cell> {
    match cost {
        Ok(cost) => Ok(Cell::Number(cost.time.as_secs_f64() * 1e3 / answers as f64)),
        Err(error) if matches!(error.downcast_ref(), Some(Error::NarrowSlot { .. })) => {
            Ok(Cell::Absent("too wide".to_owned()))
        }
        Err(error) => Err(error),
    }
}
