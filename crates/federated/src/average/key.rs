//! The key that all clients share.
//!
//! Its file holds the secret's residues, as little-endian words.

use std::fmt;

use sha2::{Digest, Sha256};
use silentwood_bfv::stored::{Envelope, Fault};
use silentwood_bfv::{SecretKey, WideRing};
use zeroize::Zeroizing;

use super::Error;

const FILE: Envelope = Envelope { magic: b"silentwood average key\n", version_bytes: 2, newest: 1 };

/// Decrypts every update, so the server must never have it. Wiped on drop.
pub struct Key {
    pub(super) ring: WideRing,
    pub(super) secret: SecretKey,
}

impl Key {
    /// Samples a key.
    pub fn generate() -> Result<Self, Error> {
        let ring = WideRing::new()?;
        Ok(Self { secret: SecretKey::generate(ring.ring())?, ring })
    }

    /// Reads a key file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let residues = FILE.open(bytes).map_err(|fault| match fault {
            Fault::Version { found, .. } => Error::Version { found: found as u16 },
            Fault::Foreign | Fault::Damaged => Error::KeyDamaged,
        })?;
        let words = residues.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let (residues, ring) = (Zeroizing::new(words.collect::<Vec<_>>()), WideRing::new()?);
        let secret = SecretKey::from_residues(ring.ring(), &residues);
        Ok(Self { secret: secret.map_err(|_| Error::KeyDamaged)?, ring })
    }

    /// The key's file.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let residues = self.secret.residues();
        FILE.seal(FILE.newest, size_of_val(residues), |file| {
            file.extend(residues.iter().flat_map(|residue| residue.to_le_bytes()));
        })
    }

    /// Lets the server tell keys apart, and no more.
    pub(super) fn digest(&self) -> [u8; 32] {
        Sha256::digest(&*self.to_bytes()).into()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Key").finish_non_exhaustive()
    }
}
