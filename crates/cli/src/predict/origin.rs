//! The record, beside an output, of the model that wrote it.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use silentwood::net::Scorer;
use silentwood::{ManifestHash, Model};

use crate::console;

const FORMAT: u32 = 1;

/// Which model gives the results.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Origin {
    format_version: u32,
    /// A server's name for it.
    model: Option<String>,
    /// A server's version, or else the SHA-256 of the model as compiled.
    version: String,
    manifest_hash: Option<String>,
}

/// Read first, since a later format may have other fields.
#[derive(Deserialize)]
struct Preamble {
    format_version: u32,
}

impl Origin {
    pub fn of_model(model: &Model) -> Self {
        let version = format!("{:x}", Sha256::digest(model.compile()));
        Self { format_version: FORMAT, model: None, version, manifest_hash: None }
    }

    pub fn of_server(scorer: &Scorer) -> Self {
        Self {
            format_version: FORMAT,
            model: Some(scorer.model().name().to_owned()),
            version: scorer.model().version().to_owned(),
            manifest_hash: Some(ManifestHash::of(scorer.manifest()).to_string()),
        }
    }

    /// Where the record of `output` is. A pipe or a device has none.
    pub fn path(output: &Path) -> Option<PathBuf> {
        let mut path = match output.exists() {
            true => output.canonicalize().ok().filter(|file| file.is_file())?,
            false => output.to_owned(),
        };
        path.as_mut_os_string().push(".version");
        Some(path)
    }

    /// Refuses an `output` that another model wrote.
    pub fn check(&self, output: &Path) -> Result<()> {
        let Some(path) = Self::path(output) else { return Ok(()) };
        let name = path.display();
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                console::warn(format_args!(
                    "no record says which model wrote {}, so only its last row can be compared",
                    output.display()
                ));
                return Ok(());
            }
            bytes => bytes.with_context(|| format!("cannot read {name}"))?,
        };
        let damaged = || format!("{name} is damaged; remove it if the model is the same");
        let Preamble { format_version } = serde_json::from_slice(&bytes).with_context(damaged)?;
        ensure!(
            format_version == FORMAT,
            "{name} has format {format_version} and this build reads {FORMAT}; upgrade silentwood"
        );
        let recorded: Self = serde_json::from_slice(&bytes).with_context(damaged)?;
        ensure!(
            recorded == *self,
            "another model version wrote it: {recorded}, and this is {self}; use that one or another \
             --output, or remove {name} if you know that they are the same"
        );
        Ok(())
    }

    /// Records this as the origin of `output`. A run is worth more than its record.
    pub fn record(&self, output: &Path) {
        let Some(path) = Self::path(output) else { return };
        let json = serde_json::to_string_pretty(self).expect("plain data always encodes") + "\n";
        // Writing the same again could only lose it to an interruption.
        if fs::read_to_string(&path).is_ok_and(|old| old == json) {
            return;
        }
        if let Err(error) = fs::write(&path, json) {
            let path = path.display();
            console::warn(format_args!(
                "cannot write {path}, so --resume cannot check the model: {error}"
            ));
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.model, &self.manifest_hash) {
            (Some(model), Some(hash)) => {
                write!(f, "the server's {model} (version {}, manifest {hash:.12})", self.version)
            }
            _ => write!(f, "a model file whose forest and options hash to {:.12}", self.version),
        }
    }
}
