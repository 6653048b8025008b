//! A party's file: its checkpoints, and its part of the model once training is done.
//!
//! It holds a [`Stored`] in bincode. The checkpoints stay to the end, as the other party may yet die.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bincode::config::{Config, standard};
use serde::{Deserialize, Serialize};
use silentwood_bfv::stored::{Envelope, Fault};
use silentwood_federated::{Part, State};
use zeroize::Zeroizing;

use crate::{files, secrets};

const FILE: Envelope = Envelope { magic: b"silentwood model part\n", version_bytes: 2, newest: 1 };

/// It is the party's secret, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    /// The party's columns.
    pub names: Vec<String>,
    /// What stands in for a missing value in each.
    pub means: Vec<f64>,
    /// Of the rows that were trained on. It never leaves this party.
    pub data_digest: [u8; 32],
    /// The state after the last epoch.
    pub latest: State,
    /// The one before, which is the other party's latest if it died before it could save.
    pub previous: State,
    pub part: Option<Part>,
}

/// The file of a run in progress. It exists from the start, empty and locked, so that a wrong
/// path or a second party with the same one fails at once.
pub struct Claim<'a> {
    path: &'a Path,
    /// Until the first save.
    lock: Option<File>,
}

impl Stored {
    pub fn read(path: &Path) -> Result<Self> {
        Self::decode(&secrets::read(path)?).with_context(|| path.display().to_string())
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let stored = match FILE.open(bytes) {
            Ok(body) => bincode::serde::decode_from_slice::<Self, _>(body, format()).ok(),
            Err(Fault::Damaged) => None,
            Err(Fault::Version { found, .. }) => {
                bail!("its format is version {found}; upgrade silentwood")
            }
            Err(Fault::Foreign) => {
                bail!("not a part of a model; name a file that `silentwood federate train` wrote")
            }
        };
        let fits = |(stored, _): &(Self, _)| stored.names.len() == stored.means.len();
        Ok(stored.filter(fits).context("the file is damaged; restore a copy, or train afresh")?.0)
    }

    fn encode(&self) -> Zeroizing<Vec<u8>> {
        FILE.seal(FILE.newest, 0, |file| {
            let written = bincode::serde::encode_into_std_write(self, file, format());
            written.expect("plain structs always encode");
        })
    }
}

impl<'a> Claim<'a> {
    /// Also returns what the file holds, which only a run that resumes may replace.
    pub fn new(path: &'a Path, resumes: bool) -> Result<(Self, Option<Stored>)> {
        let name = path.display();
        ensure!(!path.exists() || path.is_file(), "{name} is not a file; name another with -o");
        let mut options = File::options();
        // On Windows a file takes the access list of its folder.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let lock = options.create(true).read(true).append(true).open(path);
        let mut lock = lock.with_context(|| files::cannot_write(path))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another process is about to write {name}; give each party a file of its own");
        }
        let mut earlier = None;
        if lock.metadata()?.len() > 0 {
            ensure!(
                resumes,
                "{name} exists; continue it with --resume, remove it, or name another"
            );
            // Windows lets only the holder of a lock read the file.
            let mut bytes = Zeroizing::new(Vec::new());
            lock.read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
            earlier = Some(Stored::decode(&bytes).with_context(|| name.to_string())?);
        }
        Ok((Self { path, lock: Some(lock) }, earlier))
    }

    /// Returns once a power failure can no longer undo it, which keeps the parties within an epoch.
    pub fn save(&mut self, stored: &Stored) -> Result<()> {
        // The lock would stay with the old file, and Windows replaces none that is open.
        self.lock = None;
        files::write_atomically(self.path, &stored.encode())?;
        sync_name(self.path).with_context(|| files::cannot_write(self.path))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.path.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(self.path);
        }
    }
}

/// Makes a file's new name last.
fn sync_name(path: &Path) -> io::Result<()> {
    if cfg!(windows) {
        // A folder cannot be opened there. Flushing a file flushes its metadata too.
        File::options().write(true).open(path)?.sync_all()
    } else {
        File::open(files::folder(path))?.sync_all()
    }
}

fn format() -> impl Config {
    standard().with_fixed_int_encoding().with_limit::<{ 1 << 31 }>()
}
