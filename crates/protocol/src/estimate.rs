//! What a model will cost, from its manifest and this machine's speed.

use std::time::Instant;

use serde::Serialize;
use silentwood_bfv::linear::{Groups, LinearMap};
use silentwood_bfv::{Backend, Cpu, Kernel, KeySet};
use silentwood_core::layout::{Manifest, cost};

use crate::agreement::Agreement;
use crate::error::Error;
use crate::footprint::Footprint;
use crate::wire::Kind;

/// The program itself, and its threads.
const RESIDENT_BYTES: usize = 25_000_000;
const SAMPLES: usize = 20;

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
    /// The server's memory with one client, at the peak of a query with as many rows as it can take.
    pub server_memory_bytes: usize,
}

/// Predicts a model's cost. It times this machine's arithmetic, which takes a moment.
pub fn estimate(manifest: &Manifest) -> Result<Estimate, Error> {
    let agreement = Agreement::new(manifest, Kernel::chosen()?)?;
    let (layout, parameters) = (agreement.layout(), agreement.parameters());
    let passes = cost::one_row(layout, parameters).passes(parameters);
    let footprint = Footprint::of(&agreement);
    Ok(Estimate {
        seconds_per_row: passes as f64 * rayon::scope(|_| seconds_per_pass(&agreement))?,
        bytes_per_row: agreement.messages().map(|kind| agreement.format(kind, 1).bytes()).sum(),
        key_bytes: agreement.format(Kind::Keys, 0).bytes(),
        server_memory_bytes: RESIDENT_BYTES
            + footprint.model
            + footprint.keys
            + footprint.largest_query(),
    })
}

/// Times a small map on ciphertexts and keys of zeros, which take as long as any others.
fn seconds_per_pass(agreement: &Agreement) -> Result<f64, Error> {
    let (ring, parameters) = (&agreement.ring, agreement.parameters());
    let shape = Groups { height: 32, ..agreement.layout().paths.groups }.shape();
    let rotations = shape.rotations().map(|rotation| (rotation, parameters.primes)).collect();
    let set = KeySet { rotations, relinearizes: false };
    let zeros = vec![0; ring.seeded_len(parameters.primes + 1)];
    let keys: Vec<_> = set.lengths(ring).into_iter().map(|length| &zeros[..length]).collect();
    let inputs = [ring.read(keys[0], parameters.primes)?];
    let keys = set.read(ring, &keys)?;
    let map = Cpu(ring.clone()).load(LinearMap::new(shape), parameters.primes, 0)?;

    let time = |_| {
        let start = Instant::now();
        map.apply(&inputs, &keys).map(|_| start.elapsed())
    };
    let mut times = (0..SAMPLES).map(time).collect::<Result<Vec<_>, _>>()?;
    times.sort();
    let passes = cost::map(&shape, parameters.primes, 0).passes(parameters);
    // Other programs only ever add time, and in bursts.
    Ok(times[SAMPLES / 4].as_secs_f64() / passes as f64)
}
