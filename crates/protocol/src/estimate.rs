//! What a model will cost, from its manifest and this machine's speed.

use std::time::Instant;

use serde::Serialize;
use silentwood_bfv::linear::{Groups, LinearMap};
use silentwood_bfv::{Backend, Cpu, Kernel, KeySet};
use silentwood_core::layout::{Manifest, SHEET_ROWS, cost, least_sheet_rows};

use crate::agreement::Agreement;
use crate::error::Error;
use crate::footprint::Footprint;
use crate::residues::{message_len, reply_len};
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
    /// The cost of many rows and of tickets. The range cover and very large models have neither.
    pub sheet: Option<SheetEstimate>,
}

/// The expected cost of a sheet: a query with one row or one ticket in each slot.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SheetEstimate {
    /// The rows or tickets in a full one. It costs the same with fewer.
    pub rows: usize,
    /// The fewest rows for which a client takes one.
    pub least_rows: usize,
    /// The ciphertexts in both directions; exact.
    pub bytes: usize,
    /// What a server holds while it computes one.
    pub server_memory_bytes: usize,
    /// Whether a book is small enough for a client to make one.
    pub has_tickets: bool,
    /// What a client holds for a book of tickets.
    pub book_memory_bytes: usize,
    /// The messages in both directions when a ticket is spent; exact.
    pub bytes_per_ticket: usize,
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
        sheet: agreement.sheet.as_ref().map(|sheet| SheetEstimate {
            rows: SHEET_ROWS,
            least_rows: least_sheet_rows(manifest, sheet),
            bytes: sheet.bytes(),
            server_memory_bytes: footprint.sheet,
            has_tickets: sheet.has_tickets(),
            book_memory_bytes: SHEET_ROWS * sheet.ticket_bytes(),
            bytes_per_ticket: sheet.rounds.iter().map(|r| message_len(r) + reply_len(r)).sum(),
        }),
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
