//! Whole queries through the library. Tests that drive the `silentwood` program are in
//! `crates/cli/tests`, and those of what a client can decrypt are beside the server.

mod exactness;
mod forests;
mod guard;
mod labels;
mod manifests;
mod range_cover;
mod sheets;
mod views;

use rand::SeedableRng;
use rand::rngs::StdRng;
use silentwood::internals::converse;
use silentwood::{Client, Comparison, Model, Options, Server};
use silentwood_bfv::Kernel;
use silentwood_core::model::plan_of;
use silentwood_core::plan::twin::Twin;

fn options(comparison: Comparison) -> Options {
    let mut options = Options::default();
    options.comparison = Some(comparison);
    options
}

/// The margins of each row, from the slot pipeline in clear text.
fn through_the_twin(model: &Model, rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let (twin, mut rng) = (Twin::new(plan_of(model)), StdRng::seed_from_u64(1));
    let keys: Vec<_> = rows.iter().map(|row| model.schema().keys(row)).collect();
    let queries = keys.chunks(model.manifest().rows_per_query());
    queries.flat_map(|keys| twin.query(keys, &mut rng).margins).collect()
}

/// The margins of each row, under encryption.
fn encrypted(model: &Model, rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
    encrypted_with([Kernel::chosen().unwrap(); 2], model, rows)
}

fn encrypted_with(
    [asking, answering]: [Kernel; 2],
    model: &Model,
    rows: &[Vec<f64>],
) -> Vec<Vec<f64>> {
    let client = Client::with_kernel(model.manifest(), asking).unwrap();
    let server = Server::with_kernel(model, answering).unwrap();
    let session = server.session(client.evaluation_keys()).unwrap();
    let queries = rows.chunks(model.manifest().rows_per_query());
    let predictions = queries.flat_map(|rows| converse(&client, &session, rows, |_| {}).unwrap());
    predictions.map(|prediction| prediction.margins).collect()
}

#[track_caller]
fn assert_margins(found: &[Vec<f64>], expected: &[Vec<f64>]) {
    let close =
        |(found, expected): (&f64, &f64)| (found - expected).abs() <= 1e-5 + 1e-5 * expected.abs();
    assert_eq!(found.len(), expected.len());
    for (row, (found, expected)) in found.iter().zip(expected).enumerate() {
        let agree = found.len() == expected.len() && found.iter().zip(expected).all(close);
        assert!(agree, "row {row}: {found:?} instead of {expected:?}");
    }
}
