//! The server's side of a query, without I/O.

mod ahead;
mod check;
mod circuit;
#[cfg(test)]
mod privacy;
mod range_cover;
mod states;

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use silentwood_bfv::{
    Backend, BackendKind, Ciphertext, Cpu, EvaluationKeys, Flood, Hidden, Kernel, Pool,
    ReplyFormat, Seed, Workload, open_backend,
};
use silentwood_core::model::Model;
use silentwood_core::plan::{Manifest, cost};

use self::ahead::Ahead;
use self::circuit::{Blinding, Circuit, Upload};
pub use self::states::{ServerQuery, ServerStep};
use crate::Error;
use crate::agreement::Agreement;
use crate::wire::Kind;

/// Pools hold what this many queries of one row use, within the bounds below.
const PREPARED_QUERIES: usize = 2;
const MOST_PREPARED_BYTES: usize = 256 << 20;
const MOST_FLOODS: usize = 16;

/// A model, ready to answer any number of clients. Clones share it.
///
/// The [crate's documentation](crate) has a whole query.
#[derive(Clone)]
pub struct Server(Arc<Served>);

struct Served {
    circuit: Circuit,
    blindings: Pool<Blinding>,
}

/// A model with one client's evaluation keys. Clones share them.
#[derive(Clone)]
pub struct Session(Arc<Keyed>);

struct Keyed {
    server: Server,
    keys: EvaluationKeys,
    /// For replies of slots, then for each limb of the scores.
    floods: Vec<(ReplyFormat, Pool<Flood>)>,
    ahead: Ahead,
}

impl Server {
    /// Encodes the model's fixed maps, on the current rayon pool.
    pub fn new(model: &Model) -> Result<Self, Error> {
        Self::with_kernel(model, Kernel::chosen()?)
    }

    /// Like [`new`](Self::new), on a back end of your choice. Any but the CPU must first answer a
    /// known query as the CPU does. If it cannot serve, that is an error: nothing takes its place.
    pub fn with_backend(model: &Model, kind: BackendKind) -> Result<Self, Error> {
        let agreement = Agreement::new(model.manifest(), Kernel::chosen()?)?;
        let backend = open_backend(kind, &agreement.ring, &workload(model.manifest()))?;
        let server = Self::on(model, agreement, backend)?;
        if kind != BackendKind::Cpu {
            check::against_cpu(&server, model, kind)?;
        }
        Ok(server)
    }

    #[doc(hidden)]
    pub fn with_kernel(model: &Model, kernel: Kernel) -> Result<Self, Error> {
        let agreement = Agreement::new(model.manifest(), kernel)?;
        let backend = Box::new(Cpu(agreement.ring.clone()));
        Self::on(model, agreement, backend)
    }

    fn on(model: &Model, agreement: Agreement, backend: Box<dyn Backend>) -> Result<Self, Error> {
        let blindings = Pool::new(prepared_blindings(model.manifest()).0);
        Ok(Self(Arc::new(Served {
            circuit: Circuit::new(model.plan().clone(), agreement, backend)?,
            blindings,
        })))
    }

    /// What clients need to make keys and queries.
    pub fn manifest(&self) -> &Manifest {
        &self.agreement().manifest
    }

    /// The error that broke the back end for good, if one has: a GPU can fail so that only a new
    /// process can use it again. It never waits, so a health check may ask.
    pub fn backend_fault(&self) -> Option<Error> {
        self.0.circuit.backend.fault().map(Error::from)
    }

    /// The exact size of a client's evaluation keys.
    pub fn key_bytes(&self) -> usize {
        self.agreement().frame(Kind::Keys, 0).bytes()
    }

    /// Checks and loads a client's [evaluation keys](crate::Client::evaluation_keys).
    pub fn session(&self, evaluation_keys: &[u8]) -> Result<Session, Error> {
        let agreement = self.agreement();
        let mut keys = agreement
            .keys
            .read(&agreement.ring, &agreement.frame(Kind::Keys, 0).read(evaluation_keys)?)?;
        self.0.circuit.backend.load_keys(&mut keys)?;
        let floods = flood_pools(agreement)
            .map(|(format, capacity)| (format, Pool::new(capacity)))
            .collect();
        Ok(Session(Arc::new(Keyed { server: self.clone(), keys, floods, ahead: Ahead::default() })))
    }

    #[doc(hidden)]
    pub fn ring(&self) -> &silentwood_bfv::Ring {
        &self.agreement().ring
    }

    /// What [`Session::memory_bytes`] will be, so that room can be found before keys arrive.
    #[cfg(feature = "net")]
    pub(crate) fn session_bytes(&self) -> usize {
        session_bytes(self.agreement())
    }

    fn agreement(&self) -> &Agreement {
        &self.0.circuit.agreement
    }
}

impl Session {
    /// Starts a query of `rows` rows, which then waits for the client's first message.
    pub fn query(&self, rows: usize) -> Result<ServerQuery, Error> {
        self.agreement().check_rows(rows)?;
        Ok(ServerQuery::new(self.clone(), rows))
    }

    /// Does a share of the work that a later query would otherwise wait for. Call it while idle,
    /// until it returns `false`.
    pub fn prepare(&self) -> bool {
        let select = |seeds: &[u8], shard| {
            self.circuit().select_masks(seeds.as_chunks().0, shard, &self.0.keys)
        };
        self.fill_pools() || self.0.ahead.prepare(select)
    }

    /// The part of [`prepare`](Self::prepare) that is never in vain.
    pub(crate) fn fill_pools(&self) -> bool {
        let Served { circuit, blindings } = &*self.0.server.0;
        blindings.top_up(|| circuit.prepare().ok())
            || self.0.floods.iter().any(|(format, pool)| pool.top_up(|| Some(self.flood(*format))))
    }

    /// The most memory that this session holds, queries in progress aside.
    pub fn memory_bytes(&self) -> usize {
        session_bytes(self.agreement())
    }

    fn circuit(&self) -> &Circuit {
        &self.0.server.0.circuit
    }

    fn agreement(&self) -> &Agreement {
        self.0.server.agreement()
    }

    /// The server's randomness for a query: prepared if there is any, and never used before.
    fn blinding(&self, rows: usize) -> Blinding {
        let prepared = if rows == 1 { self.0.server.0.blindings.take() } else { None };
        prepared.unwrap_or_else(|| self.circuit().draw(rows))
    }

    fn receive(&self, kind: Kind, rows: usize, message: &[u8]) -> Result<Upload, Error> {
        let agreement = self.agreement();
        let parts = agreement.frame(kind, rows).read(message)?;
        let (uploads, announcement) = parts.split_at(agreement.count(kind, rows));
        let read = |bytes: &&[u8]| agreement.ring.read(bytes, agreement.primes(kind));
        let ciphertexts = uploads.par_iter().map(read).collect::<Result<_, _>>()?;

        let seeds: Vec<_> = uploads.iter().map(|bytes| &bytes[..size_of::<Seed>()]).collect();
        let of_masks = announcement.first().map(|next| self.0.ahead.advance(&seeds.concat(), next));
        Ok(Upload { ciphertexts, of_masks: of_masks.unwrap_or_default() })
    }

    /// Every reply passes through here.
    fn hide(
        &self,
        kind: Kind,
        results: Vec<Ciphertext>,
    ) -> impl IndexedParallelIterator<Item = Hidden> {
        let pools = if kind == Kind::Scores { &self.0.floods[1..] } else { &self.0.floods[..1] };
        let per_pool = results.len() / pools.len();
        results.into_par_iter().enumerate().map(move |(number, result)| {
            let (format, pool) = &pools[number / per_pool];
            pool.take().unwrap_or_else(|| self.flood(*format)).hide(&self.agreement().ring, result)
        })
    }

    fn reply(&self, kind: Kind, rows: usize, results: Vec<Ciphertext>) -> Vec<u8> {
        let agreement = self.agreement();
        let ciphertexts: Vec<_> =
            self.hide(kind, results).map(|hidden| hidden.to_bytes(&agreement.ring)).collect();
        agreement.frame(kind, rows).write(&ciphertexts)
    }

    fn flood(&self, format: ReplyFormat) -> Flood {
        Flood::new(&self.agreement().ring, &self.0.keys, format, &mut silentwood_bfv::rng())
    }
}

fn workload(manifest: &Manifest) -> Workload {
    let (layout, parameters) = (manifest.layout(), manifest.parameters());
    let poly = parameters.primes * parameters.degree * size_of::<u64>();
    let fixed: usize = cost::encoded_diagonals(layout, parameters).iter().sum();
    let (blindings, each_blinding) = prepared_blindings(manifest);
    let (compare, paths) = (&layout.compare, &layout.paths);
    Workload {
        encoded_bytes: layout.shards * fixed * poly + blindings * each_blinding,
        shapes: vec![compare.select, compare.groups.shape(), paths.route, paths.groups.shape()],
    }
}

/// How many blindings a server prepares, and the memory that each takes.
pub(crate) fn prepared_blindings(manifest: &Manifest) -> (usize, usize) {
    let (layout, parameters) = (manifest.layout(), manifest.parameters());
    let diagonals = layout.compare.select.outputs * layout.compare.groups.height
        + layout.paths.route.outputs * layout.paths.groups.height;
    let bytes =
        layout.shards * diagonals * parameters.path_primes * parameters.degree * size_of::<u64>();
    (PREPARED_QUERIES.min(MOST_PREPARED_BYTES / bytes), bytes)
}

pub(crate) fn session_bytes(agreement: &Agreement) -> usize {
    let floods = flood_pools(agreement)
        .map(|(format, count)| count * Flood::memory_bytes(&agreement.ring, format));
    let (layout, parameters) = (agreement.layout(), agreement.parameters());
    let of_masks = layout.shards * layout.compare.select.outputs;
    agreement.keys.memory_bytes(&agreement.ring)
        + floods.sum::<usize>()
        + of_masks * 2 * parameters.primes * parameters.degree * size_of::<u64>()
}

fn flood_pools(agreement: &Agreement) -> impl Iterator<Item = (ReplyFormat, usize)> {
    let slots = (agreement.slot_format(), agreement.total(&Kind::SLOT_REPLIES));
    let scores = agreement
        .score_formats()
        .into_iter()
        .map(|format| (format, agreement.layout().leaves.replies().len()));
    std::iter::once(slots)
        .chain(scores)
        .map(|(format, count)| (format, MOST_FLOODS.min(PREPARED_QUERIES * count)))
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("caps", self.manifest().caps()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("server", &self.0.server).finish_non_exhaustive()
    }
}
