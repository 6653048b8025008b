//! Private inference over decision forests.
//!
//! An owner serves a [`Model`], a [`Client`] scores rows under homomorphic encryption, and neither
//! learns the other's secret. Both roles are state machines without I/O that turn byte strings into
//! byte strings, so any transport will do:
//!
//! ```
//! use silentwood::{Client, ClientStep, Model, Options, Server, ServerStep};
//!
//! # let file = include_bytes!("../../../fixtures/demo/model.json");
//! let model = Model::load(file, &Options::default())?;
//! let server = Server::new(&model)?;
//! let client = Client::new(server.manifest())?;
//! let session = server.session(client.evaluation_keys())?;
//!
//! let row = vec![1.5; model.schema().features.len()];
//! let (mut asking, mut message) = client.query(&[row.clone()])?;
//! let mut answering = Some(session.query(1)?);
//! let predictions = loop {
//!     let reply;
//!     (answering, reply) = match answering.expect("the client is done first").step(&message)? {
//!         ServerStep::Continue(next, reply) => (Some(next), reply),
//!         ServerStep::Done(reply) => (None, reply),
//!     };
//!     (asking, message) = match asking.step(&reply)? {
//!         ClientStep::Continue(next, message) => (next, message),
//!         ClientStep::Done(predictions) => break predictions,
//!     };
//! };
//! assert_eq!(predictions[0].label, model.predict(&row).label);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(target_arch = "wasm32", allow(dead_code, unused_imports, reason = "it has no service"))]

#[cfg(feature = "net")]
mod admission;
mod agreement;
mod client;
mod error;
mod estimate;
mod footprint;
mod key_file;
mod manifest_hash;
#[cfg(feature = "net")]
pub mod net;
#[cfg(feature = "phe")]
pub mod phe;
mod progress;
#[cfg_attr(not(feature = "net"), allow(dead_code))]
mod residues;
mod server;
#[cfg(feature = "net")]
mod streaming;
mod wire;

pub use silentwood_bfv::BackendKind;
pub use silentwood_core::advice::Advice;
pub use silentwood_core::class_type::ClassType;
pub use silentwood_core::compiled::CompiledError;
pub use silentwood_core::contributions::Contributions;
pub use silentwood_core::import::ImportError;
pub use silentwood_core::layout::{Caps, Comparison, Manifest, ManifestError};
pub use silentwood_core::model::{Model, ModelError};
pub use silentwood_core::options::{Options, OptionsError, Validation};
pub use silentwood_core::output::{Explain, LabelRule, Link, Output, Prediction, Reveal};
pub use silentwood_core::plan::{MinimumCaps, PlanError};
pub use silentwood_core::reasons::{Direction, Reasons, ReasonsError};
pub use silentwood_core::report::{Change, ClusterProgress, Metric, Report, Size};
pub use silentwood_core::schema::{Categories, Feature, Precision, Schema, Unseen};
pub use silentwood_core::warning::Warning;
pub use silentwood_core::{binding, limits};

pub use self::client::{Client, ClientQuery, ClientStep};
pub use self::error::Error;
pub use self::estimate::{Estimate, SheetEstimate, estimate};
pub use self::manifest_hash::{InvalidManifestHash, ManifestHash};
pub use self::server::{Server, ServerQuery, ServerStep, Session};

/// For this project's benchmarks and tests. It may change in any release.
#[doc(hidden)]
pub mod internals {
    #[cfg(feature = "net")]
    pub use crate::client::ticket::{Spending, Ticket};
    pub use crate::key_file::with_new_evaluation_keys;
    use crate::wire::Kind;
    use crate::{Client, Error, Prediction, ServerStep, Session};

    /// What a modified client decrypts after it has sent these slots in place of one row's.
    pub fn compare_anything(
        client: &Client,
        session: &Session,
        slots: Vec<Vec<u32>>,
    ) -> Result<Vec<Vec<u32>>, Error> {
        match session.query(1)?.step(&client.0.send_query(1, || slots))? {
            ServerStep::Continue(_, reply) => client.0.open_slots(Kind::Comparisons, 1, &reply),
            ServerStep::Done(_) => Err(Error::Unexpected),
        }
    }

    /// Runs one query between two roles in one process, and shows `observe` every message.
    pub fn converse(
        client: &Client,
        session: &Session,
        rows: &[Vec<f64>],
        observe: impl FnMut(&[u8]),
    ) -> Result<Vec<Prediction>, Error> {
        let (asking, message) = client.query(rows)?;
        crate::server::converse(asking, message, session.query(rows.len())?, observe)
    }
}
