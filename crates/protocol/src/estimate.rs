//! What a model will cost, from its manifest and this machine's speed.

use std::time::Instant;

use serde::Serialize;
use silentwood_core::linear::MODULUS;
use silentwood_core::plan::{Manifest, cost};

use crate::Error;
use crate::agreement::Agreement;
use crate::kernel::Kernel;
use crate::server::{prepared_blindings, session_bytes};
use crate::wire::Kind;

/// The expected cost of scoring one row at a time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Computation by both roles on this machine, with the current rayon pool's threads.
    pub seconds_per_row: f64,
    /// The messages in both directions; exact.
    pub bytes_per_row: usize,
    /// The evaluation keys, which are sent once; exact.
    pub key_bytes: usize,
    /// The server's memory with one client.
    pub server_memory_bytes: usize,
}

/// Predicts a model's cost. It times this machine's arithmetic, which takes a moment.
pub fn estimate(manifest: &Manifest) -> Result<Estimate, Error> {
    let agreement = Agreement::new(manifest, Kernel::chosen()?)?;
    let (layout, parameters) = (manifest.layout(), manifest.parameters());
    let work =
        cost::rounds(layout, parameters).into_iter().fold(cost::Work::default(), |a, b| a + b);

    let plaintext = agreement.ring.encode(&[]);
    let time = |_| {
        let start = Instant::now();
        std::hint::black_box(agreement.ring.lift(&plaintext, MODULUS.into(), 1));
        start.elapsed().as_secs_f64()
    };
    let transform = (0..200).map(time).fold(f64::INFINITY, f64::min);
    let passes =
        work.transforms + work.products / 4 + 250 * parameters.primes * work.ciphertext_products;

    let messages =
        [Kind::Query, Kind::Comparisons, Kind::Coins, Kind::Paths, Kind::Marks, Kind::Scores];
    let sent = messages.into_iter().filter(|&kind| agreement.count(kind, 1) > 0);
    let [select, route] = cost::encoded_diagonals(layout, parameters);
    let limbs = layout.shards * (select * parameters.primes + route * parameters.path_primes);
    let (blindings, blinding_bytes) = prepared_blindings(manifest);
    Ok(Estimate {
        seconds_per_row: passes as f64 * transform,
        bytes_per_row: sent.map(|kind| agreement.frame(kind, 1).bytes()).sum(),
        key_bytes: agreement.frame(Kind::Keys, 0).bytes(),
        server_memory_bytes: limbs * parameters.degree * 8
            + blindings * blinding_bytes
            + session_bytes(&agreement),
    })
}
