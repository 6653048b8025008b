//! The compiled model file: [`Contents`] as JSON, in an [`Envelope`].
//!
//! Every later build must read every earlier file. JSON names its fields, so one can be added with
//! `#[serde(default)]`; one that older builds must not ignore also needs a new version. It has no
//! length prefixes, so decoding takes memory in proportion to the file.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use silentwood_bfv::stored::{Envelope, Fault};

use crate::contributions::is_explanation_of;
use crate::forest::Forest;
use crate::layout::Caps;
use crate::limits::{self, Invalid, require};
use crate::output::Reveal;
use crate::report::Report;
use crate::schema;

/// The newest version. A file has the highest that [`schema::format_version`] gives its forests.
const VERSION: u32 = schema::NEWEST_FORMAT as u32;
/// Its magic starts with a byte that no text starts with.
const ENVELOPE: Envelope = Envelope { magic: b"\x89SILWOOD", version_bytes: 4, newest: VERSION };

/// The largest compiled file: room for a forest at all the [`limits`].
pub const MAX_BYTES: usize = limits::FILE_BYTES / 2 * 5;

/// What a compiled file fixes. The forest already has the other options applied.
#[derive(Serialize, Deserialize)]
pub(crate) struct Contents<'a> {
    pub caps: Caps,
    pub report: Report,
    pub forest: Cow<'a, Forest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Box<Contents<'a>>>,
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
    bytes.starts_with(ENVELOPE.magic)
}

pub(crate) fn write(contents: &Contents) -> Vec<u8> {
    let newest = contents.explanation.as_deref().unwrap_or(contents);
    let version = u32::from(schema::format_version(&newest.forest.schema));
    let mut file = ENVELOPE.seal(version, 0, |file| {
        serde_json::to_writer(file, contents).expect("the contents have no maps and no I/O")
    });
    std::mem::take(&mut *file)
}

/// Reads a file that [`is_compiled`].
pub(crate) fn read(bytes: &[u8]) -> Result<Contents<'static>, CompiledError> {
    let invalid = |cause: String| CompiledError::Invalid { cause };
    if bytes.len() > MAX_BYTES {
        return Err(invalid(format!("it is over {MAX_BYTES} bytes")));
    }
    let json = ENVELOPE.open(bytes).map_err(|fault| match fault {
        Fault::Version { found, is_intact: true } => {
            CompiledError::UnknownVersion { version: found }
        }
        _ => CompiledError::Damaged,
    })?;
    // The parser's own message could quote a threshold.
    let contents: Contents = serde_json::from_slice(json)
        .map_err(|error| invalid(format!("unexpected content at byte {}", error.column())))?;
    contents.validate().map_err(|error| invalid(error.to_string()))?;
    Ok(contents)
}

impl Contents<'_> {
    fn validate(&self) -> Result<(), Invalid> {
        self.forest.validate()?;
        let Some(explanation) = &self.explanation else { return Ok(()) };
        let (own, other) = (&self.forest.schema, &explanation.forest.schema);
        let fits = own.output.reveal() == Reveal::Scores
            && own.output.explains.is_none()
            && is_explanation_of(other, own);
        require(fits, "its explanation does not fit it")?;
        explanation.validate()
    }
}
