//! What all of a service's connections share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use silentwood_link::Lobby;
use tokio::sync::watch;

use super::catalog::Catalog;
use super::gate::Gate;
use super::host::{self, Sockets};
use super::metrics::{self, Metrics};
use crate::admission::{Limit, Limits};
use crate::net::compute::{Compute, Turns};
use crate::net::error::Error;
use crate::net::lock::lock;
use crate::net::refusal::Refusal;

/// The most freed memory that the arithmetic may keep for reuse, or a sixteenth of all if less.
const MOST_SPARE_BYTES: usize = 256 << 20;
/// Clients come back to a limit many times a second, so each one's refusals are logged this seldom.
const REFUSAL_LOG_PAUSE: Duration = Duration::from_secs(10);

pub(super) struct State {
    pub limits: Limits,
    pub most_sockets: usize,
    /// Whatever its limits say, a service takes no sheet that the machine has no room for.
    pub most_sheet_bytes: usize,
    pub gate: Gate,
    pub compute: Compute,
    pub lobby: Lobby,
    pub metrics: Metrics,
    pub catalog: Mutex<Arc<Catalog>>,
    pub draining: watch::Sender<bool>,
    turns: Mutex<HashMap<String, Turns>>,
    last_logged: Mutex<HashMap<(Option<String>, Limit), Instant>>,
}

impl State {
    pub fn new(catalog: Catalog, mut limits: Limits) -> Self {
        let Sockets { admitted, lobby, passing } = Sockets::for_connections(limits.connections);
        if admitted < limits.connections {
            tracing::warn!("the limit on open files allows only {admitted} connections; raise it");
            limits.connections = admitted;
        }
        // An eighth is left to the allocator, to TLS and to reading models.
        let loaded: usize = catalog.hosted().map(|model| model.footprint.loaded).sum();
        let free = host::free_memory();
        let by_default = free.map(|free| loaded.saturating_add(free - free / 8));
        let memory = limits.memory.or(by_default).unwrap_or(usize::MAX);
        let spare = MOST_SPARE_BYTES.min(memory / 16);
        silentwood_bfv::keep_spare_below(spare);

        let gate = Gate::new(&limits, memory, spare);
        gate.update_models(catalog.hosted());
        Self {
            limits,
            most_sockets: admitted.saturating_add(lobby + passing),
            most_sheet_bytes: free.map_or(usize::MAX, |free| free - free / 3),
            gate,
            compute: Compute::default(),
            lobby: Lobby::new(lobby),
            metrics: Metrics::new(),
            catalog: Mutex::new(Arc::new(catalog)),
            draining: watch::Sender::new(false),
            turns: Mutex::default(),
            last_logged: Mutex::default(),
        }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        lock(&self.catalog).clone()
    }

    /// A step takes one of its client's turns before it joins the common queue, so a client with
    /// many queries has no more steps there than the pool has threads.
    pub fn turns_of(&self, client: &str) -> Turns {
        lock(&self.turns).entry(client.to_owned()).or_default().clone()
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

    /// Counts and logs what ended a connection.
    pub fn record(&self, client: Option<&str>, error: &Error) {
        let reason = metrics::reason(error);
        self.metrics.failures.with_label_values(&[reason]).inc();
        let mut is_routine = matches!(reason, "draining" | "lost");
        if let Error::Refused(Refusal::Full(limit)) = *error {
            self.metrics.limits_reached.with_label_values(&[limit.flag()]).inc();
            let mut logged = lock(&self.last_logged);
            logged.retain(|_, when| when.elapsed() < REFUSAL_LOG_PAUSE);
            let refusal = (client.map(str::to_owned), limit);
            is_routine = logged.contains_key(&refusal);
            logged.entry(refusal).or_insert_with(Instant::now);
        }
        match reason {
            "fault" => tracing::error!(client, reason, "{error}"),
            _ if is_routine => tracing::debug!(client, reason, "{error}"),
            _ => tracing::warn!(client, reason, "{error}"),
        }
    }
}
