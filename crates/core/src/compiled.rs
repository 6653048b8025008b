//! The compiled model file.
//!
//! | Bytes | Content |
//! | --- | --- |
//! | 8 | [`MAGIC`] |
//! | 4 | the version, little-endian |
//! | any | [`Contents`] as JSON |
//! | 32 | SHA-256 of all that comes before |
//!
//! Every later build must read every earlier file. JSON names its fields, so one can be added with
//! `#[serde(default)]`; one that older builds must not ignore also needs a new version. It has no
//! length prefixes, so decoding takes memory in proportion to the file.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::forest::Forest;
use crate::limits;
use crate::plan::Caps;
use crate::report::Report;
use crate::schema;

/// Starts with a byte that no text starts with.
const MAGIC: &[u8; 8] = b"\x89SILWOOD";
/// The newest version. A file has the one that [`schema::format_version`] gives.
const VERSION: u32 = schema::NEWEST_FORMAT as u32;

/// The largest compiled file: room for a forest at all the [`limits`], yet a damaged one is
/// refused within 200 MB.
pub const MAX_BYTES: usize = limits::FILE_BYTES / 2 * 5;

/// What a compiled file fixes. The forest already has the other options applied.
#[derive(Serialize, Deserialize)]
pub(crate) struct Contents<'a> {
    pub caps: Caps,
    pub report: Report,
    pub forest: Cow<'a, Forest>,
}

/// Why a compiled model cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants and their fields")]
pub enum CompiledError {
    #[error(
        "the compiled model fails its checksum, so it was cut short or changed; \
         copy it again, or compile it again"
    )]
    Damaged,
    #[error(
        "the compiled model has format version {version}, and this build reads up to {VERSION}; \
         upgrade SilentWood, or compile the model again with this build"
    )]
    UnknownVersion { version: u32 },
    #[error("the compiled model is not valid ({cause}); compile the original model again")]
    Invalid { cause: String },
}

pub(crate) fn is_compiled(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

pub(crate) fn write(contents: &Contents) -> Vec<u8> {
    let version = u32::from(schema::format_version(&contents.forest.schema));
    let mut bytes = [&MAGIC[..], &version.to_le_bytes()].concat();
    serde_json::to_writer(&mut bytes, contents).expect("the contents have no maps and no I/O");
    bytes.extend(Sha256::digest(&bytes));
    bytes
}

/// Reads a file that [`is_compiled`].
pub(crate) fn read(bytes: &[u8]) -> Result<Contents<'static>, CompiledError> {
    let invalid = |cause: String| CompiledError::Invalid { cause };
    if bytes.len() > MAX_BYTES {
        return Err(invalid(format!("it is over {MAX_BYTES} bytes")));
    }
    let (checked, checksum) = bytes.split_last_chunk::<32>().ok_or(CompiledError::Damaged)?;
    let rest = checked.strip_prefix(MAGIC).filter(|_| Sha256::digest(checked)[..] == *checksum);
    let (version, json) = rest.and_then(<[u8]>::split_first_chunk).ok_or(CompiledError::Damaged)?;
    match u32::from_le_bytes(*version) {
        1..=VERSION => {}
        version => return Err(CompiledError::UnknownVersion { version }),
    }
    // The parser's own message could quote a threshold.
    let contents: Contents = serde_json::from_slice(json)
        .map_err(|error| invalid(format!("unexpected content at byte {}", error.column())))?;
    contents.forest.validate().map_err(|error| invalid(error.to_string()))?;
    Ok(contents)
}
