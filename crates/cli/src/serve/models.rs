//! Loads the models of a listing, and keeps those that have not changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use silentwood::net::{Catalog, Grant, ModelId, Service};
use silentwood::{BackendKind, Server};

use super::source::{Listed, Listing, Origin};

/// A hash that never leaves this process: it would let clients test guesses of the model.
type Fingerprint = [u8; 32];

pub struct Models {
    service: Service,
    backend: BackendKind,
    served: BTreeMap<String, Entry>,
    /// Loaded, and not served yet.
    next: BTreeMap<String, Entry>,
    reserved_memory: Vec<Box<dyn Send>>,
}

#[derive(Clone)]
struct Entry {
    id: ModelId,
    files: Option<Fingerprint>,
    compiled: Fingerprint,
    server: Server,
}

impl Models {
    pub fn new(service: Service, backend: BackendKind) -> Self {
        let (served, next) = Default::default();
        Self { service, backend, served, next, reserved_memory: Vec::new() }
    }

    /// Loads what `listing` needs, which can take minutes, and gives its catalog.
    pub fn load(&mut self, listing: &Listing) -> Result<Catalog> {
        self.next.retain(|name, _| listing.models.iter().any(|listed| listed.name == *name));
        let mut catalog = Catalog::new();
        for listed in &listing.models {
            let entry = self.entry(listed)?;
            for defence in &listed.required {
                defence
                    .check(entry.server.manifest().schema())
                    .with_context(|| entry.id.to_string())?;
            }
            catalog = catalog.model(entry.id.clone(), entry.server.clone())?;
            self.next.insert(listed.name.clone(), entry);
        }
        let admit = |catalog: Catalog, grant: &Grant| catalog.admit(grant.clone());
        Ok(listing.grants.iter().try_fold(catalog, admit)?)
    }

    /// Serves the outcome of the last [`load`](Self::load), or drops all that it loaded.
    pub fn serve(&mut self, loaded: Result<Catalog>) -> Result<()> {
        self.reserved_memory.clear();
        let next = std::mem::take(&mut self.next);
        self.service.reload(loaded?)?;
        self.served = next;
        for Entry { id, server, .. } in self.served.values() {
            let schema = server.manifest().schema();
            let (reveal, guard) = (schema.output.reveal(), schema.guard);
            tracing::info!(model = id.name(), version = id.version(), ?reveal, guard, "serving");
        }
        Ok(())
    }

    fn entry(&mut self, Listed { name, version, origin, .. }: &Listed) -> Result<Entry> {
        let id = || -> Result<_> {
            let version = version.clone().map_or_else(|| default_version(origin), Ok)?;
            Ok(ModelId::new(name, &version)?)
        };
        let (served, files) = (self.served.get(name), fingerprint(origin));
        let mut known = served.into_iter().chain(self.next.get(name));
        let entry = match known.clone().find(|entry| files.is_some() && entry.files == files) {
            Some(same) => Entry { id: id()?, ..same.clone() },
            None => {
                let model = match origin {
                    Origin::Ready(model, _) => model.clone(),
                    Origin::File(path, args) => Arc::new(args.owner.load(path, &args.dialect)?),
                };
                let (id, compiled) = (id()?, Sha256::digest(model.compile()).into());
                let server = match known.find(|entry| entry.compiled == compiled) {
                    Some(same) => same.server.clone(),
                    None => {
                        for model in std::iter::once(&*model).chain(model.explanation()) {
                            let memory = self.service.reserve_memory_for(model.manifest());
                            self.reserved_memory
                                .push(Box::new(memory.with_context(|| id.to_string())?));
                        }
                        Server::with_backend(&model, self.backend)?
                    }
                };
                Entry { id, files, compiled, server }
            }
        };
        if let (Some(served), Origin::File(path, _)) = (served, origin) {
            ensure!(
                served.compiled == entry.compiled || served.id != entry.id,
                "{} has changed but is still {}; give it a new version",
                path.display(),
                entry.id
            );
        }
        Ok(entry)
    }
}

/// Of all the files that the model is made from. `None` unless they can be read twice.
fn fingerprint(origin: &Origin) -> Option<Fingerprint> {
    let Origin::File(model, args) = origin else { return None };
    let of_file = |path: &Path| {
        let (mut file, mut hash) = (path.is_file().then(|| File::open(path))?.ok()?, Sha256::new());
        io::copy(&mut file, &mut hash).ok().map(|_| hash.finalize())
    };
    let mut of_all = Sha256::new();
    for path in std::iter::once(model).chain(&args.owner.validation) {
        of_all.update(of_file(path)?);
    }
    Some(of_all.finalize().into())
}

/// When the model last changed, in milliseconds.
fn default_version(origin: &Origin) -> Result<String> {
    let time = match origin {
        Origin::Ready(_, time) => *time,
        Origin::File(path, _) => path
            .metadata()
            .and_then(|metadata| metadata.modified())
            .with_context(|| format!("cannot date {}; set its version", path.display()))?,
    };
    Ok(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().to_string())
}
