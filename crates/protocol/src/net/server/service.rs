//! The state that all of a server's connections share.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use silentwood_link::Lobby;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

use super::account::{Account, Tally};
use super::key_cache::KeyCache;
use super::metrics::Metrics;
use super::{Catalog, Limits, listener, visit};
use crate::net::compute::Compute;
use crate::net::{Error, Listener, Refusal, lock};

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

pub(super) struct State {
    pub limits: Limits,
    pub compute: Compute,
    pub keys: KeyCache,
    pub lobby: Lobby,
    pub connections: Tally,
    pub queries: Tally,
    pub metrics: Metrics,
    catalog: Mutex<Arc<Catalog>>,
    accounts: Mutex<HashMap<String, Arc<Account>>>,
    draining: watch::Sender<bool>,
}

impl Service {
    /// A service that does nothing until it is given a stream or a listener.
    pub fn new(catalog: Catalog, limits: Limits) -> Self {
        Self(Arc::new(State {
            compute: Compute::default(),
            keys: KeyCache::new(limits.key_memory),
            lobby: Lobby::default(),
            connections: Tally::default(),
            queries: Tally::default(),
            metrics: Metrics::new(),
            catalog: Mutex::new(Arc::new(catalog)),
            accounts: Mutex::default(),
            draining: watch::Sender::new(false),
            limits,
        }))
    }

    /// Serves one client until it leaves. An error is already logged and counted, and concerns
    /// this connection only.
    pub async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), Error> {
        visit::serve(&self.0, Box::new(stream), None).await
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
        *current = Arc::new(catalog.succeed(&current)?);
        self.0.keys.forget_old_models();
        Ok(())
    }

    /// Lets the queries under way finish, and refuses everything else from now on.
    pub fn drain(&self) {
        self.0.draining.send_replace(true);
    }

    /// Whether [`drain`](Self::drain) was called, for a health check.
    pub fn is_draining(&self) -> bool {
        *self.0.draining.borrow()
    }

    /// Usage per client, failures and load, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        let State { metrics, connections, queries, keys, catalog, .. } = &*self.0;
        metrics.connections.set(connections.get() as i64);
        metrics.open_queries.set(queries.get() as i64);
        metrics.key_memory.set(keys.bytes() as i64);
        let catalog = lock(catalog);
        metrics.models.reset();
        for model in catalog.ids() {
            metrics.models.with_label_values(&[model.name(), model.version()]).set(1);
        }
        metrics.text()
    }
}

impl State {
    pub fn catalog(&self) -> Arc<Catalog> {
        lock(&self.catalog).clone()
    }

    pub fn account(&self, client: &str) -> Arc<Account> {
        lock(&self.accounts).entry(client.to_owned()).or_default().clone()
    }

    /// Abandons `work` when the service drains.
    pub async fn unless_draining<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let mut draining = self.draining.subscribe();
        tokio::select! {
            biased;
            _ = draining.wait_for(|&draining| draining) => Err(Refusal::Draining.into()),
            outcome = work => outcome,
        }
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
