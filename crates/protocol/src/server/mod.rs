//! The server's side of a query, without I/O.

mod ahead;
#[cfg(feature = "net")]
mod bulk;
mod check;
mod circuit;
mod conversation;
#[cfg(feature = "net")]
mod fuses;
mod guard;
mod keyed;
mod memory;
#[cfg(test)]
mod privacy;
mod range_cover;
mod served;
#[cfg(feature = "net")]
mod sheet;
#[cfg(feature = "net")]
mod sheet_lock;
#[cfg(feature = "net")]
mod slots;
mod states;
#[cfg(feature = "net")]
mod tickets;

use std::fmt;
use std::sync::Arc;

use silentwood_bfv::{BackendKind, Kernel, open_backend};
use silentwood_core::layout::Manifest;
use silentwood_core::model::Model;

#[cfg(feature = "net")]
pub(crate) use self::bulk::SheetSession;
pub(crate) use self::conversation::converse;
use self::keyed::Keyed;
pub(crate) use self::memory::{prepared_blindings, session_bytes};
use self::served::Served;
#[cfg(feature = "net")]
pub(crate) use self::sheet::ServerSheet;
pub use self::states::{ServerQuery, ServerStep};
use crate::agreement::Agreement;
use crate::error::Error;
use crate::wire::Kind;

/// A model, ready to answer any number of clients. Clones share it.
///
/// The [crate's documentation](crate) has a whole query.
#[derive(Clone)]
pub struct Server(Arc<Served>);

/// A model with one client's evaluation keys. Clones share them.
#[derive(Clone)]
pub struct Session(Arc<Keyed>);

impl Server {
    /// Encodes the model's fixed maps, on the current rayon pool.
    pub fn new(model: &Model) -> Result<Self, Error> {
        Self::with_kernel(model, Kernel::chosen()?)
    }

    /// Like [`new`](Self::new), on a back end of your choice. Any but the CPU must first answer a
    /// known query as the CPU does. If it cannot serve, that is an error: nothing takes its place.
    pub fn with_backend(model: &Model, kind: BackendKind) -> Result<Self, Error> {
        let agreement = Agreement::new(model.manifest(), Kernel::chosen()?)?;
        let backend = open_backend(kind, &agreement.ring, &memory::workload(&agreement))?;
        let served = Served::new(model, agreement, backend)?;
        let Self(served) = Self::explaining(served, model, |own| Self::with_backend(own, kind))?;
        if kind != BackendKind::Cpu {
            check::against_cpu(&served, model, kind)?;
        }
        Ok(Self(served))
    }

    #[doc(hidden)]
    pub fn with_kernel(model: &Model, kernel: Kernel) -> Result<Self, Error> {
        Self::explaining(Served::on_cpu(model, kernel)?, model, |own| {
            Self::with_kernel(own, kernel)
        })
    }

    fn explaining(
        mut served: Served,
        model: &Model,
        serve: impl FnOnce(&Model) -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        served.explanation = model.explanation().map(serve).transpose()?.map(|server| server.0);
        Ok(Self(Arc::new(served)))
    }

    /// The server of the model's [explanation](Model::explanation), if it has one.
    pub fn explanation(&self) -> Option<Self> {
        self.0.explanation.clone().map(Self)
    }

    #[cfg(all(test, feature = "net"))]
    pub(crate) fn on_mock(
        model: &Model,
        mock: impl silentwood_bfv::Backend + 'static,
    ) -> Result<Self, Error> {
        let agreement = Agreement::new(model.manifest(), Kernel::chosen()?)?;
        Ok(Self(Arc::new(Served::new(model, agreement, Box::new(mock))?)))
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
        self.agreement().format(Kind::Keys, 0).bytes()
    }

    /// The same for a client that leaves out those that only save time.
    #[cfg(feature = "net")]
    pub(crate) fn fewest_key_bytes(&self) -> usize {
        self.agreement().key_format(&self.agreement().fewest_keys).bytes()
    }

    /// Checks and loads a client's [evaluation keys](crate::Client::evaluation_keys).
    pub fn session(&self, evaluation_keys: &[u8]) -> Result<Session, Error> {
        Ok(Session(Arc::new(Keyed::new(self.0.clone(), evaluation_keys)?)))
    }

    #[doc(hidden)]
    pub fn ring(&self) -> &silentwood_bfv::Ring {
        &self.agreement().ring
    }

    pub(crate) fn agreement(&self) -> &Agreement {
        &self.0.circuit.agreement
    }
}

impl Session {
    /// Starts a query of `rows` rows, which then waits for the client's first message.
    pub fn query(&self, rows: usize) -> Result<ServerQuery, Error> {
        self.agreement().check_rows(rows)?;
        Ok(ServerQuery::new(self.0.clone(), rows))
    }

    /// Does a share of the work that a later query would otherwise wait for. Call it while idle,
    /// until it returns `false`.
    pub fn prepare(&self) -> bool {
        self.fill_pools() || self.0.work_ahead()
    }

    /// The part of [`prepare`](Self::prepare) that is never in vain.
    pub(crate) fn fill_pools(&self) -> bool {
        self.0.fill_pools()
    }

    /// The most memory that this session holds, queries in progress aside.
    pub fn memory_bytes(&self) -> usize {
        session_bytes(self.agreement())
    }

    #[cfg(feature = "net")]
    pub(crate) fn sheets(&self) -> Option<SheetSession> {
        SheetSession::of(&self.0)
    }

    fn agreement(&self) -> &Agreement {
        self.0.agreement()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("caps", self.manifest().caps()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = Server(self.0.served.clone());
        f.debug_struct("Session").field("server", &server).finish_non_exhaustive()
    }
}
