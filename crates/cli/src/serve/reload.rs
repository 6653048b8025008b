//! Reads a service's files again. Credentials change at once, and the rest once the models are
//! loaded, which happens on a thread of its own.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use silentwood::net::{ServerTls, Service};

use super::models::Models;
use super::settings::Settings;
use super::source::{Listing, Source};

/// What is kept from the start of a service for its reloads.
pub struct Reloadable {
    pub settings: Settings,
    pub source: Source,
    pub service: Service,
    pub models: Models,
    pub tls: Option<ServerTls>,
    /// Whether other machines can reach it.
    pub is_exposed: bool,
}

/// Whether credentials have changed since the last outcome was logged. It is locked while a listing
/// takes effect, so that an older one cannot undo a revocation.
#[derive(Clone, Default)]
struct Revocations(Arc<Mutex<bool>>);

impl Reloadable {
    /// Reloads each time that `requests` gives an item.
    pub fn reload_on(self, requests: impl Iterator<Item = ()>) {
        let Self { settings, source, service, models, tls, is_exposed } = self;
        let (sender, listings): (Sender<Listing>, _) = mpsc::channel();
        let revocations = Revocations::default();
        let loader = Loader {
            service: service.clone(),
            models,
            tls,
            is_exposed,
            revocations: revocations.clone(),
        };
        thread::spawn(move || loader.run(&listings));

        for () in requests {
            match source.read(&settings) {
                Ok(listing) => {
                    let mut any = revocations.lock();
                    if service.revoke(&listing.grants) {
                        *any = true;
                        tracing::info!("changed the credentials");
                    }
                    if sender.send(listing).is_err() {
                        service.count_failed_reload();
                        tracing::error!(
                            "cannot reload the models after a panic; restart the server"
                        );
                    }
                }
                Err(error) => {
                    service.count_failed_reload();
                    tracing::error!("cannot reload, so nothing has changed: {error:#}");
                }
            }
        }
    }
}

struct Loader {
    service: Service,
    models: Models,
    tls: Option<ServerTls>,
    is_exposed: bool,
    revocations: Revocations,
}

impl Loader {
    fn run(mut self, listings: &Receiver<Listing>) {
        let mut newer = None;
        while let Some(listing) = newer.take().or_else(|| listings.recv().ok()) {
            let loaded = self.models.load(&listing);
            let mut any_revoked = self.revocations.lock();
            newer = listings.try_iter().last();
            if newer.is_some() {
                continue;
            }
            // The service counts the catalogs that it refuses itself.
            let loaded = loaded.inspect_err(|_| self.service.count_failed_reload());
            let changed = match std::mem::take(&mut *any_revoked) {
                true => "only the credentials have",
                false => "nothing has",
            };
            match self.models.serve(loaded) {
                Ok(()) => {
                    if let Some((tls, renewed)) = self.tls.as_ref().zip(listing.tls) {
                        tls.renew(&renewed);
                    }
                    if self.is_exposed {
                        self.service.exposures().iter().for_each(|line| tracing::warn!("{line}"));
                    }
                    tracing::info!("reloaded");
                }
                Err(error) => tracing::error!("cannot reload, so {changed} changed: {error:#}"),
            }
        }
    }
}

impl Revocations {
    fn lock(&self) -> MutexGuard<'_, bool> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
