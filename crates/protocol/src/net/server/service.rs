//! The owner's handle to a server.

use std::fmt;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};

use super::catalog::{Catalog, Grant};
use super::gate::Account;
use super::state::State;
use super::usage::Usage;
use super::{conversation, listener};
use crate::Manifest;
use crate::admission::{Limits, Standing};
use crate::footprint::Footprint;
use crate::net::error::Error;
use crate::net::lock::lock;
use crate::net::transport::Listener;

/// Serves a [`Catalog`] within [`Limits`]. Clones are handles to one service.
///
/// ```no_run
/// use silentwood::net::{Catalog, Limits, Listener, Service, Transport};
///
/// # async fn example(catalog: Catalog) -> Result<(), silentwood::net::Error> {
/// let listener = Listener::bind("127.0.0.1:7878", Transport::Loopback).await?;
/// Service::new(catalog, Limits::default()).listen(listener).await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Service(Arc<State>);

impl Service {
    /// A service that does nothing until it is given a stream or a listener.
    pub fn new(catalog: Catalog, limits: Limits) -> Self {
        Self(Arc::new(State::new(catalog, limits)))
    }

    /// Serves one client until it leaves. An error is already logged and counted, and concerns
    /// this connection only.
    pub async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), Error> {
        conversation::serve(&self.0, Box::new(stream), None).await.map_err(|error| match error {
            Error::Refused(refusal) => refusal.without_limit().into(),
            error => error,
        })
    }

    /// Serves every client that connects. Returns once the service has [drained](Self::drain).
    pub async fn listen(&self, listener: Listener) {
        listener::run(&self.0, listener).await;
    }

    /// Replaces the models and the grants without failing a query in flight.
    ///
    /// Grants apply from each connection's next query. New runs get the new versions, while a run
    /// that is connected keeps its own for up to [`Limits::old_version_timeout`]. Where name and
    /// version are unchanged, the model that is already being served stays. After an error nothing
    /// has changed.
    pub fn reload(&self, catalog: Catalog) -> Result<(), Error> {
        let mut current = lock(&self.0.catalog);
        *current = Arc::new(catalog.succeed(&current).inspect_err(|_| self.count_failed_reload())?);
        self.0.gate.update_models(current.hosted());
        self.0.metrics.last_reload_failed.set(0);
        Ok(())
    }

    /// Applies at once what `next` revokes, while the models of the next catalog are being loaded.
    ///
    /// A client that is admitted now gets its credentials in `next`, or none if it is not there.
    /// Nobody gains a model or another quota. Returns whether anything changed, which it does not
    /// if `next` contradicts itself.
    pub fn revoke(&self, next: &[Grant]) -> bool {
        let mut current = lock(&self.0.catalog);
        current.narrowed_to(next).map(|narrowed| *current = Arc::new(narrowed)).is_some()
    }

    /// Shows in the metrics that a reload failed before it had a catalog.
    pub fn count_failed_reload(&self) {
        self.0.metrics.reload_failures.inc();
        self.0.metrics.last_reload_failed.set(1);
    }

    /// Frees the memory for a [`Server`](crate::Server) with this manifest, and keeps it free until
    /// the result is dropped. Call it before making one for a [`reload`](Self::reload).
    pub fn reserve_memory_for(&self, manifest: &Manifest) -> Result<impl Send + use<>, Error> {
        let (footprint, gate) = (Footprint::of_manifest(manifest)?, &self.0.gate);
        let limit = gate.read(|ledgers| ledgers.memory.limit());
        let bytes = footprint.model;
        let reserved =
            gate.start_loading(bytes).map_err(|_| Error::ModelTooLarge { bytes, limit })?;
        if bytes + footprint.keys + footprint.largest_query() > limit {
            tracing::warn!(
                "{} MiB of memory do not hold this model, a client's keys and a full query; \
                 clients must send small batches",
                limit >> 20
            );
        }
        Ok(reserved)
    }

    /// A line for each model that lacks the guard or a quota. Show them to the owner of a service
    /// that other machines can reach.
    pub fn exposures(&self) -> Vec<String> {
        self.0.catalog().exposures(&self.0.limits)
    }

    /// Calls `record` as each query ends, before its last reply is sent. It must return quickly.
    pub fn record_usage(&self, record: impl Fn(&Usage) + Send + Sync + 'static) {
        self.0.gate.record_with(Arc::new(record));
    }

    /// Takes up a quota where an earlier service's [`Usage`] left it. Add the time that has passed
    /// since to `standing.elapsed`. Of several calls for one quota, the highest counts hold.
    pub fn restore_quota(&self, client: &str, is_explanation: bool, standing: Standing) {
        let account = Account { client: client.to_owned(), is_for_explanations: is_explanation };
        self.0.gate.restore(&account, standing);
    }

    /// Lets the queries under way finish, and refuses everything else from now on.
    pub fn drain(&self) {
        self.0.draining.send_replace(true);
    }

    /// Whether [`drain`](Self::drain) was called.
    pub fn is_draining(&self) -> bool {
        *self.0.draining.borrow()
    }

    /// For a health check: `draining`, or the fault of a back end that needs a restart.
    pub fn health(&self) -> Result<(), String> {
        if self.is_draining() {
            return Err("draining".to_owned());
        }
        let fault = self.0.catalog().hosted().find_map(|model| model.server.backend_fault());
        fault.map_or(Ok(()), |fault| Err(format!("failed: {fault}")))
    }

    /// Usage per client, failures and load, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        let State { metrics, gate, catalog, .. } = &*self.0;
        let set = |gauge: &prometheus::IntGauge, value: usize| {
            gauge.set(value.try_into().unwrap_or(i64::MAX));
        };
        gate.read(|ledgers| {
            set(&metrics.connections, ledgers.connections.admitted());
            set(&metrics.open_queries, ledgers.connections.queries());
            set(&metrics.key_memory, ledgers.memory.key_bytes());
            set(&metrics.memory, ledgers.memory.bytes());
            set(&metrics.memory_limit, ledgers.memory.limit());
        });
        let catalog = lock(catalog);
        metrics.models.reset();
        for model in catalog.models() {
            metrics.models.with_label_values(&[model.id.name(), model.id.version()]).set(1);
        }
        metrics.text()
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service")
            .field("catalog", &self.0.catalog())
            .field("limits", &self.0.limits)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use silentwood_bfv::linear::{LinearMap, Rotation};
    use silentwood_bfv::{self as bfv, Backend, Ciphertext, EvaluationKeys, LoadedMap};

    use super::*;
    use crate::net::model_id::ModelId;
    use crate::{Model, Options, Server};

    /// A device that computes nothing, and is lost when the test says so.
    #[derive(Clone, Default)]
    struct Device(Arc<AtomicBool>);

    fn lost() -> bfv::Error {
        bfv::Error::Backend { reason: "an illegal address".to_owned() }
    }

    impl Backend for Device {
        fn load(&self, _: LinearMap, _: usize, _: usize) -> Result<Box<dyn LoadedMap>, bfv::Error> {
            Ok(Box::new(self.clone()))
        }

        fn rotate(
            &self,
            _: &Ciphertext,
            _: Rotation,
            _: &EvaluationKeys,
        ) -> Result<Ciphertext, bfv::Error> {
            Err(lost())
        }

        fn multiply(
            &self,
            _: &Ciphertext,
            _: &Ciphertext,
            _: &EvaluationKeys,
        ) -> Result<Ciphertext, bfv::Error> {
            Err(lost())
        }

        fn fault(&self) -> Option<bfv::Error> {
            self.0.load(SeqCst).then(lost)
        }
    }

    impl LoadedMap for Device {
        fn apply(
            &self,
            _: &[Ciphertext],
            _: &EvaluationKeys,
        ) -> Result<Vec<Ciphertext>, bfv::Error> {
            Err(lost())
        }
    }

    #[test]
    fn a_back_end_that_is_lost_fails_the_health_check() {
        let file = include_bytes!("../../../../../fixtures/demo/model.json");
        let (model, device) = (Model::load(file, &Options::default()).unwrap(), Device::default());
        let server = Server::on_mock(&model, device.clone()).unwrap();
        let catalog = Catalog::new().model(ModelId::new("demo", "1").unwrap(), server).unwrap();
        let service = Service::new(catalog, Limits::default());
        assert_eq!(service.health(), Ok(()));
        device.0.store(true, SeqCst);
        assert!(service.health().unwrap_err().contains("an illegal address"));
    }
}
