//! A short name for one manifest, by which a client accepts no other.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};
use silentwood_core::layout::Manifest;

/// The SHA-256 of [`Manifest::to_bytes`], written as 64 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManifestHash(String);

/// Text that is not a [`ManifestHash`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a manifest's hash is 64 hexadecimal digits; `silentwood inspect` prints it")]
#[non_exhaustive]
pub struct InvalidManifestHash;

impl ManifestHash {
    /// The hash of this manifest.
    pub fn of(manifest: &Manifest) -> Self {
        Self(format!("{:x}", Sha256::digest(manifest.to_bytes())))
    }
}

impl FromStr for ManifestHash {
    type Err = InvalidManifestHash;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let fits = text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        fits.then(|| Self(text.to_ascii_lowercase())).ok_or(InvalidManifestHash)
    }
}

impl fmt::Display for ManifestHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
