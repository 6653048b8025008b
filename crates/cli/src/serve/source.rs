//! Reads the models and the clients, at the start and at each reload.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use silentwood::net::{Catalog, Grant, ModelId};
use silentwood::{BackendKind, Server};

use super::config::Config;
use crate::owner::OwnerArgs;
use crate::rows::Dialect;
use crate::secrets;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["model", "config"]))]
pub struct SourceArgs {
    /// The file that the training library saved, or a compiled one
    #[arg(env = "SILENTWOOD_MODEL")]
    model: Option<PathBuf>,
    /// Serve the models and admit the clients that this file lists
    #[arg(long, value_name = "FILE.toml", env = "SILENTWOOD_CONFIG")]
    #[arg(conflicts_with_all = ["name", "model_version", "token_file", "OwnerArgs", "Dialect"])]
    config: Option<PathBuf>,
    /// The name that clients see [default: the file's, without its extension]
    #[arg(long, env = "SILENTWOOD_NAME")]
    name: Option<String>,
    /// The version that clients see and pin [default: the file's modification time]
    #[arg(long, value_name = "VERSION", env = "SILENTWOOD_MODEL_VERSION")]
    model_version: Option<String>,
    /// Admit only clients with the token in this file [default: the one in $SILENTWOOD_TOKEN, if set]
    #[arg(long, value_name = "FILE", env = "SILENTWOOD_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// What computes on ciphertexts: cpu, or cuda in a build with that feature
    #[arg(long, env = "SILENTWOOD_BACKEND", default_value_t)]
    backend: BackendKind,
    #[command(flatten)]
    owner: OwnerArgs,
    #[command(flatten)]
    dialect: Dialect,
}

/// The models being served, by name.
#[derive(Default)]
pub struct Loaded(BTreeMap<String, Entry>);

#[derive(Clone)]
struct Entry {
    id: ModelId,
    /// Of the model as compiled. It never leaves this process.
    digest: [u8; 32],
    server: Server,
}

impl SourceArgs {
    /// Reads all files. Models that are the same as in `old` are shared with it.
    pub fn load(&self, old: &Loaded, verifies_certificates: bool) -> Result<(Catalog, Loaded)> {
        let (mut loaded, mut grants) = (Loaded::default(), Vec::new());
        if let Some(path) = &self.config {
            let config = Config::read(path)?;
            grants = config.grants(verifies_certificates)?;
            for (name, file, version) in config.models() {
                loaded.0.insert(name.to_owned(), self.entry(name, &file, version, old)?);
            }
        }
        if let Some(path) = &self.model {
            grants.push(match secrets::token(self.token_file.as_deref())? {
                Some(token) => Grant::client("default")?.token(&token),
                None => Grant::anyone(),
            });
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let name = self.name.as_deref().unwrap_or(&stem);
            loaded.0.insert(
                name.to_owned(),
                self.entry(name, path, self.model_version.as_deref(), old)?,
            );
        }
        let add =
            |catalog: Catalog, entry: &Entry| catalog.model(entry.id.clone(), entry.server.clone());
        let catalog = loaded.0.values().try_fold(Catalog::new(), add)?;
        Ok((grants.into_iter().try_fold(catalog, Catalog::admit)?, loaded))
    }

    /// Whether the model is open to all because no flag says otherwise.
    pub fn admits_anyone(&self) -> bool {
        self.config.is_none() && matches!(secrets::token(self.token_file.as_deref()), Ok(None))
    }

    fn entry(&self, name: &str, path: &Path, version: Option<&str>, old: &Loaded) -> Result<Entry> {
        let model = self.owner.load(path, &self.dialect)?;
        let version = version.map_or_else(|| modified(path), |version| Ok(version.to_owned()))?;
        let (id, digest) = (ModelId::new(name, &version)?, Sha256::digest(model.compile()).into());
        let server = match old.0.get(name) {
            Some(before) if before.digest == digest => before.server.clone(),
            before => {
                ensure!(
                    before.is_none_or(|before| before.id != id),
                    "{} has changed but is still {id}; give it a new version",
                    path.display()
                );
                Server::with_backend(&model, self.backend)?
            }
        };
        Ok(Entry { id, digest, server })
    }
}

impl Loaded {
    pub fn log(&self) {
        for Entry { id, server, .. } in self.0.values() {
            let reveal = server.manifest().schema().output.reveal();
            tracing::info!(model = id.name(), version = id.version(), ?reveal, "serving");
        }
    }
}

/// A version that changes with the file. A hash would let clients test guesses of the model.
fn modified(path: &Path) -> Result<String> {
    let time = path.metadata().and_then(|metadata| metadata.modified());
    let time = time.with_context(|| format!("cannot date {}; set its version", path.display()))?;
    Ok(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().to_string())
}
