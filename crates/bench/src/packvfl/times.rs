//! Table 5: the time of one product by each method.

use std::time::Instant;

use anyhow::Result;
use silentwood_federated::internals::{Schedule, Scheme};
use silentwood_phe::KeySize;

use super::methods::{Method, Shape};
use super::paillier::{self, Run};
use super::trial::Trial;
use crate::table::{Cell, Table};

pub const SHAPES: [Shape; 12] = [
    (512, 64),
    (512, 256),
    (512, 1024),
    (512, 4096),
    (64, 512),
    (256, 512),
    (1024, 512),
    (4096, 512),
    (64, 64),
    (256, 256),
    (1024, 1024),
    (4096, 4096),
];

/// The methods take turns, so that a busy moment slows them all, for this long or three times.
const SECONDS: f64 = if cfg!(test) { 0.0 } else { 2.0 };
const FEWEST_TURNS: usize = 3;
const NAIVE_ROWS: usize = 8;
const COLUMN_ORDER_COLUMNS: usize = 64;

pub fn table5(scheme: &Scheme, shapes: &[Shape], size: KeySize) -> Result<Table> {
    let title = "Milliseconds for one product; * is scaled up from some rows or columns";
    let mut table = Table { rows_are: "matrix", ..Table::new("table5", title) };
    let is_part = |method| matches!(method, Method::Naive | Method::ColumnOrder);
    let heading =
        |method: Method| method.name().to_owned() + if is_part(method) { "*" } else { "" };
    table.columns.push("Paillier*".into());
    table.columns.extend(Method::ALL.map(heading));
    table.columns.extend(["GALA over hoisted", "GALA over baby-giant"].map(String::from));

    let key = paillier::key(size);
    for &shape @ (rows, columns) in shapes {
        let slow = medians(scheme, shape, Method::ALL.into_iter().filter(|&m| is_part(m)), 0.0)?;
        let fast =
            medians(scheme, shape, Method::ALL.into_iter().filter(|&m| !is_part(m)), SECONDS)?;
        let of = |wanted| {
            let mut all = slow.iter().chain(&fast);
            all.find(|(method, _)| *method == wanted).expect("every method was timed").1
        };
        let paillier = Run::sampled(2).seconds_of_a_product(&key, shape)?;
        let times = [paillier].into_iter().chain(Method::ALL.map(of)).map(|seconds| seconds * 1e3);
        let ratios = [Schedule::Hoisted, Schedule::BabyGiant]
            .map(|schedule| of(Method::Gala) / of(Method::PackVfl(schedule)));
        table
            .rows
            .push((format!("{rows} x {columns}"), times.chain(ratios).map(Cell::Number).collect()));
    }
    Ok(table)
}

/// The seconds of each method, once its product has been checked.
fn medians(
    scheme: &Scheme,
    (rows, columns): Shape,
    methods: impl Iterator<Item = Method>,
    seconds: f64,
) -> Result<Vec<(Method, f64)>> {
    let mut entries = Vec::new();
    for method in methods {
        let part = match method {
            Method::Naive => (rows.min(NAIVE_ROWS), columns),
            Method::ColumnOrder => (rows, columns.min(COLUMN_ORDER_COLUMNS)),
            _ => (rows, columns),
        };
        let trial = Trial::new(scheme, method, part)?;
        trial.check()?;
        entries.push((method, trial, (rows * columns / (part.0 * part.1)) as f64, Vec::new()));
    }
    let began = Instant::now();
    while entries[0].3.len() < FEWEST_TURNS || began.elapsed().as_secs_f64() < seconds {
        for (_, trial, parts, times) in &mut entries {
            // On one of the pool's threads, so that no method pays for waking them.
            let time = rayon::scope(|_| {
                let start = Instant::now();
                trial.multiply();
                start.elapsed().as_secs_f64()
            });
            times.push(time * *parts);
        }
    }
    let median = |(method, _, _, mut times): (_, _, _, Vec<f64>)| {
        times.sort_by(f64::total_cmp);
        (method, times[times.len() / 2])
    };
    Ok(entries.into_iter().map(median).collect())
}
