//! Reads the file that a training library saved.
//!
//! Each format has one importer, and its conventions end there. What an importer does not know is
//! refused by name, never guessed at. No message quotes a threshold or a leaf.

mod arrays;
mod builder;
mod catboost;
mod choices;
mod error;
mod json;
mod lightgbm;
mod onnx;
mod refusals;
mod ubjson;
mod values;
mod xgboost;

pub use self::arrays::{Arrays, from_arrays};
pub use self::choices::ImportOptions;
pub(crate) use self::choices::Imported;
pub use self::error::ImportError;
use self::error::Result;
use self::json::Document;
use crate::forest::Forest;
use crate::limits::{self, counted};

/// Reads a model file, whose format is recognised by its content.
pub fn import(bytes: &[u8], options: &ImportOptions) -> Result<Forest> {
    Ok(read(bytes, options).map_err(ImportError::without_count)?.forest)
}

/// Like [`import`], with the warnings, and with the count that passed a limit.
pub(crate) fn read(bytes: &[u8], options: &ImportOptions) -> Result<Imported> {
    counted(bytes.len(), limits::FILE_BYTES, "bytes")?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    match text {
        [b'{', b'L' | b'l' | b'I' | b'U' | b'i', ..] => {
            xgboost::import(ubjson::parse(text)?, options)
        }
        [b'{' | b'[', ..] => import_json(Document::scan(text)?, options),
        _ if bytes.starts_with(catboost::MAGIC) => {
            catboost::import_binary(bytes).map(Imported::from)
        }
        _ if lightgbm::starts(text) => lightgbm::import(text, options),
        // Field 1, the version of the format.
        _ if matches!(bytes, [0x08, 1..0x80, ..]) => onnx::import(bytes, options),
        _ => Err(refusals::of_bytes(bytes, text)),
    }
}

fn import_json(document: Document, options: &ImportOptions) -> Result<Imported> {
    if let Some(refusal) = refusals::of_json(&document) {
        Err(refusal)
    } else if document.has_key("learner") {
        xgboost::import(document.parse()?, options)
    } else if document.has_key("features_info") {
        catboost::import_json(document).map(Imported::from)
    } else {
        document.parse::<serde::de::IgnoredAny>()?;
        Err(ImportError::Unrecognised)
    }
}
