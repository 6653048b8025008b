//! Starts a service, and gives a handle to it.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use silentwood::net::{Catalog, Service};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::models::Models;
use super::monitor::Monitor;
use super::reload::Reloadable;
use super::settings::{Settings, bind};
use super::source::Source;
use super::usage_log;

/// A service that is running. Dropping it [drains](Self::drain) it.
pub struct Serving {
    service: Service,
    address: SocketAddr,
    monitor_address: Option<SocketAddr>,
    warnings: Vec<String>,
    runtime: Handle,
    /// Its sender is dropped when both ports are closed.
    running: watch::Receiver<()>,
}

/// Loads `source`, binds the ports and serves on `runtime`, which must have threads of its own.
///
/// It blocks until the service is ready, so call it outside the runtime. It leaves the process's
/// signals, limits and standard streams alone, and logs through `tracing`.
pub fn start(settings: Settings, source: Source, runtime: &Handle) -> Result<Serving> {
    start_reloadable(settings, source, runtime).map(|(serving, _)| serving)
}

pub(super) fn start_reloadable(
    settings: Settings,
    source: Source,
    runtime: &Handle,
) -> Result<(Serving, Reloadable)> {
    let listing = source.read(&settings)?;
    let service = Service::new(Catalog::new(), settings.limits.limits());
    if let Some(path) = &settings.usage_log {
        usage_log::attach(path, &service)?;
    }
    let mut models = Models::new(service.clone(), settings.backend);
    let loaded = models.load(&listing);
    models.serve(loaded)?;

    let tls = listing.tls;
    let listener = runtime.block_on(bind(&settings.listen, tls.clone(), settings.tls.plaintext))?;
    let listener = listener.allowing_origins(settings.allow_origin.clone());
    let monitor = settings.monitor.as_deref().map(|at| runtime.block_on(Monitor::bind(at)));
    let monitor = monitor.transpose()?;
    let (address, monitor_address) = (listener.address(), monitor.as_ref().map(Monitor::address));
    let (is_exposed, mut warnings) = (!address.ip().to_canonical().is_loopback(), Vec::new());
    if is_exposed {
        let open = "anyone who can reach this port may query the model; set --token-file";
        warnings.extend(listing.is_open_by_default.then(|| open.to_owned()));
        warnings.extend(service.exposures());
    }
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

    let (is_running, running) = watch::channel(());
    let served = service.clone();
    runtime.spawn(async move {
        match monitor {
            Some(monitor) => monitor.answer_during(&served, served.listen(listener)).await,
            None => served.listen(listener).await,
        }
        drop((served, is_running));
    });
    let runtime = runtime.clone();
    let serving =
        Serving { service: service.clone(), address, monitor_address, warnings, runtime, running };
    Ok((serving, Reloadable { settings, source, service, models, tls, is_exposed }))
}

impl Serving {
    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where `/health` and `/metrics` are, if the settings asked for them.
    pub fn monitor_address(&self) -> Option<SocketAddr> {
        self.monitor_address
    }

    /// What it lacked at the start, if other machines can reach it. These have been logged too.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Lets the queries under way finish, and refuses everything else. It returns at once.
    pub fn drain(&self) {
        self.service.drain();
    }

    /// Blocks until the service has drained and its ports are closed.
    pub fn wait(&self) {
        while !self.wait_for(Duration::from_secs(3600)) {}
    }

    /// Like [`wait`](Self::wait), for at most `time`. False if the service is still running.
    pub fn wait_for(&self, time: Duration) -> bool {
        let mut running = self.running.clone();
        self.runtime.block_on(async { tokio::time::timeout(time, running.changed()).await.is_ok() })
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.drain();
    }
}
