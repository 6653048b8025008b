//! The memory that a server takes for a model, for a client's keys and for a query.
//!
//! It follows from the manifest alone, so a refusal for lack of memory tells nothing of the model.

use silentwood_bfv::linear::Shape;
use silentwood_core::layout::{Round, cost};
use silentwood_core::plan::sheet::SheetMaps;

use crate::agreement::Agreement;
use crate::server::{prepared_blindings, session_bytes};
use crate::wire::Kind;

/// What each polynomial is given beyond its residues, so that it can start on any cache line.
const PAGE_BYTES: usize = 4096;
/// SEAL's tables for one model, in components for each prime.
const TABLE_COMPONENTS: usize = 48;
/// The forest and the plan, for each leaf that the caps allow.
const BYTES_PER_LEAF: usize = 256;
/// What a thread has in hand while it switches keys, floods or encodes diagonals, in polynomials.
const POLYS_PER_THREAD: usize = 24;
/// The maps, messages and results of a thread's share of one step of a sheet.
const SHEET_BYTES_PER_THREAD: usize = 20 << 20;

/// In bytes, with the current rayon pool's threads.
pub(crate) struct Footprint {
    /// The part of [`model`](Self::model) that is taken as soon as the model is loaded.
    #[cfg_attr(not(feature = "net"), expect(dead_code))]
    pub loaded: usize,
    /// With full pools, and with work going on while the server is idle.
    pub model: usize,
    /// With full pools, and with the work that is done ahead for them.
    pub keys: usize,
    /// A sheet's, or 0 if the model has none.
    pub sheet: usize,
    /// By the number of rows, from 1.
    queries: Vec<usize>,
}

impl Footprint {
    #[cfg(feature = "net")]
    pub fn of_manifest(
        manifest: &silentwood_core::layout::Manifest,
    ) -> Result<Self, crate::error::Error> {
        Ok(Self::of(&Agreement::new(manifest, silentwood_bfv::Kernel::chosen()?)?))
    }

    pub fn of(agreement: &Agreement) -> Self {
        let (layout, parameters) = (agreement.layout(), agreement.parameters());
        let size = Sizes { component: parameters.degree * size_of::<u64>() };
        let (select, route) = (layout.compare.select, layout.paths.route);

        let encoded = cost::encoded_diagonals(layout, parameters);
        let shard = encoded.select * size.poly(parameters.primes)
            + encoded.route * size.poly(parameters.path_primes)
            + size.weights(select)
            + size.weights(route);
        let loaded = layout.shards * shard
            + TABLE_COMPONENTS * parameters.primes * size.component
            + BYTES_PER_LEAF * agreement.manifest.caps().leaves();

        // A prepared blinding keeps its weights beside their encoding.
        let blindings = prepared_blindings(agreement);
        let blinding = blindings.each_bytes + blindings.each_bytes / parameters.path_primes;
        let idle_work = size.ciphertexts(select.inputs, parameters.primes)
            + size.baby_steps(select, parameters.primes);
        let sheet = agreement.sheet.as_deref();
        let sheet_work = SHEET_BYTES_PER_THREAD * rayon::current_num_threads();
        let rows = 1..=agreement.manifest.rows_per_query();
        Self {
            loaded,
            model: loaded
                + blindings.count * blinding
                + idle_work
                + sheet.map_or(0, SheetMaps::memory_bytes),
            sheet: sheet.map_or(0, |sheet| sheet.server_bytes() + sheet_work),
            keys: session_bytes(agreement),
            queries: rows.map(|rows| size.query(agreement, rows)).collect(),
        }
    }

    /// The peak of a query of this many rows, from 1 to the manifest's most.
    pub fn query(&self, rows: usize) -> usize {
        self.queries[rows - 1]
    }

    pub fn largest_query(&self) -> usize {
        self.query(self.queries.len())
    }
}

struct Sizes {
    component: usize,
}

impl Sizes {
    /// The largest round: its message as bytes and as ciphertexts, its maps, and its results before
    /// blinding, after it and as bytes.
    fn query(&self, agreement: &Agreement, rows: usize) -> usize {
        let (layout, parameters) = (agreement.layout(), agreement.parameters());
        let (count, bytes) =
            (|kind| agreement.count(kind, rows), |kind| agreement.format(kind, rows).bytes());
        let threads = rayon::current_num_threads();

        // A thread that waits for its share of one map starts on the next.
        let fixed_maps = |shape: Shape, primes| {
            let maps = layout.shards * rows.div_ceil(shape.lanes.count);
            maps.min(2 * threads) * self.baby_steps(shape, primes)
        };
        let compare = fixed_maps(layout.compare.select, parameters.primes)
            + count(Kind::Comparisons) * self.weights(layout.compare.groups.shape());
        let paths = fixed_maps(layout.paths.route, parameters.path_primes)
            + count(Kind::Paths) * self.weights(layout.paths.groups.shape());
        let peak = |round| {
            let (upload, reply) = (Kind::upload(round), Kind::reply(round));
            let maps = match round {
                Round::Compare => compare,
                Round::Paths => paths,
                Round::RangeCover => compare + paths,
                Round::Leaves => 0,
                Round::Duels(label) => threads * self.weights(label.duels.shape()),
                Round::Verdicts(label) => threads * self.weights(label.verdicts.shape()),
            };
            // It has a copy of the message.
            let lock = layout.lock(round, rows).map_or(0, |lock| {
                let weights: usize = lock.shapes().map(|shape| self.weights(shape)).sum();
                lock.inputs.min(2 * threads * lock.section) * 2 * weights
                    + threads * self.baby_steps(lock.window, parameters.primes)
                    + self.ciphertexts(lock.inputs, parameters.primes)
            });
            let ciphertexts = count(upload) + 2 * count(reply);
            maps + lock
                + self.ciphertexts(ciphertexts, agreement.primes(upload))
                + bytes(upload)
                + 2 * bytes(reply)
        };
        layout.rounds().map(peak).fold(0, usize::max)
            + threads * POLYS_PER_THREAD * self.poly(parameters.primes)
    }

    /// The rotated inputs that a map keeps while it is applied, and its outputs.
    fn baby_steps(&self, shape: Shape, primes: usize) -> usize {
        let rotated = (shape.distinct_sources() * shape.babies()).saturating_sub(shape.inputs);
        self.ciphertexts(rotated + shape.outputs, primes)
    }

    /// A weight and its slot take one word, and a slot has at most one source's worth of them.
    fn weights(&self, shape: Shape) -> usize {
        shape.outputs * shape.width * self.component
    }

    fn ciphertexts(&self, count: usize, primes: usize) -> usize {
        2 * count * self.poly(primes)
    }

    fn poly(&self, primes: usize) -> usize {
        primes * self.component + PAGE_BYTES
    }
}
