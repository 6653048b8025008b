//! The key that all clients share.
//!
//! Its file is a magic string, a version, the secret's residues and a SHA-256 of all that, with
//! numbers in little-endian order.

use std::fmt;

use sha2::{Digest, Sha256};
use silentwood_bfv::{SecretKey, WideRing};
use zeroize::Zeroizing;

use super::Error;

const MAGIC: &[u8] = b"silentwood average key\n";
const VERSION: u16 = 1;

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
        let (body, digest) = bytes.split_last_chunk::<32>().ok_or(Error::KeyDamaged)?;
        let rest = body.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
        let (version, residues) = rest.ok_or(Error::KeyDamaged)?;
        match u16::from_le_bytes(*version) {
            VERSION if Sha256::digest(body)[..] == digest[..] => {}
            VERSION => return Err(Error::KeyDamaged),
            found => return Err(Error::Version { found }),
        }
        let words = residues.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let (residues, ring) = (Zeroizing::new(words.collect::<Vec<_>>()), WideRing::new()?);
        let secret = SecretKey::from_residues(ring.ring(), &residues);
        Ok(Self { secret: secret.map_err(|_| Error::KeyDamaged)?, ring })
    }

    /// The key's file.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let residues = self.secret.residues();
        // It gets its full size at once, since growing would leave copies behind.
        let mut bytes = Zeroizing::new(Vec::with_capacity(size_of_val(residues) + 64));
        bytes.extend(MAGIC.iter().chain(&VERSION.to_le_bytes()));
        bytes.extend(residues.iter().flat_map(|residue| residue.to_le_bytes()));
        let digest = Sha256::digest(&*bytes);
        bytes.extend(digest);
        bytes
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
