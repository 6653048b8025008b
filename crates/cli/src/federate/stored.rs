//! A party's file: its checkpoints, and its part of the model once training is done.
//!
//! It holds a magic line, a version as a little-endian `u16`, a [`Stored`] in bincode, and a
//! SHA-256 of all that. The checkpoints stay to the end, as the other party may yet die.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bincode::config::{Config, standard};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use silentwood_federated::{Part, State};
use zeroize::Zeroizing;

use crate::{files, secrets};

const MAGIC: &[u8] = b"silentwood model part\n";
const VERSION: u16 = 1;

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
    lock: File,
}

impl Stored {
    pub fn read(path: &Path) -> Result<Self> {
        Self::decode(&secrets::read(path)?).with_context(|| path.display().to_string())
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let Some((version, rest)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk)
        else {
            bail!("not a part of a model; name a file that `silentwood federate train` wrote");
        };
        let version = u16::from_le_bytes(*version);
        ensure!(version == VERSION, "its format is version {version}; upgrade silentwood");
        let intact = rest.split_last_chunk::<32>().filter(|(_, digest)| {
            Sha256::digest(&bytes[..bytes.len() - digest.len()])[..] == digest[..]
        });
        let stored = intact.and_then(|(body, _)| {
            bincode::serde::decode_from_slice::<Self, _>(body, format()).ok()
        });
        let fits = |(stored, _): &(Self, _)| stored.names.len() == stored.means.len();
        Ok(stored.filter(fits).context("the file is damaged; restore a copy, or train afresh")?.0)
    }

    fn encode(&self) -> Result<Zeroizing<Vec<u8>>> {
        let mut bytes = Zeroizing::new([MAGIC, &VERSION.to_le_bytes()].concat());
        bincode::serde::encode_into_std_write(self, &mut *bytes, format())?;
        let digest = Sha256::digest(&*bytes);
        bytes.extend(digest);
        Ok(bytes)
    }
}

impl<'a> Claim<'a> {
    /// Also returns what the file holds, which only a run that resumes may replace.
    pub fn new(path: &'a Path, resumes: bool) -> Result<(Self, Option<Stored>)> {
        let name = path.display();
        ensure!(!path.exists() || path.is_file(), "{name} is not a file; name another with -o");
        let lock = File::options().create(true).append(true).mode(0o600).open(path);
        let lock = lock.with_context(|| files::cannot_write(path))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another process is about to write {name}; give each party a file of its own");
        }
        let claim = Self { path, lock };
        if claim.lock.metadata()?.len() == 0 {
            return Ok((claim, None));
        }
        ensure!(resumes, "{name} exists; continue it with --resume, remove it, or name another");
        Ok((claim, Some(Stored::read(path)?)))
    }

    /// Returns once a power failure can no longer undo it, which keeps the parties within an epoch.
    pub fn save(&self, stored: &Stored) -> Result<()> {
        files::write_atomically(self.path, &stored.encode()?)?;
        let synced = File::open(files::folder(self.path)).and_then(|folder| folder.sync_all());
        synced.with_context(|| files::cannot_write(self.path))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.path.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(self.path);
        }
    }
}

fn format() -> impl Config {
    standard().with_fixed_int_encoding().with_limit::<{ 1 << 31 }>()
}
