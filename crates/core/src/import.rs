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

pub use self::arrays::{Arrays, covered_from_arrays, from_arrays};
pub use self::choices::ImportOptions;
pub(crate) use self::choices::Imported;
pub use self::error::ImportError;
use self::error::Result;
use self::json::Document;
pub use self::json::strict_json;
use crate::covered::Covered;
use crate::forest::Forest;
use crate::limits::{self, counted};

/// Reads a model file, whose format is recognised by its content.
pub fn import(bytes: &[u8], options: &ImportOptions) -> Result<Forest> {
    Ok(read(bytes, options).map_err(ImportError::without_count)?.forest)
}

/// Like [`import`], with the warnings, and with the count that passed a limit.
pub(crate) fn read(bytes: &[u8], options: &ImportOptions) -> Result<Imported> {
    match recognise(bytes)? {
        Format::XgBoostBinary(text) => xgboost::import(ubjson::parse(text)?, None, options),
        Format::XgBoostJson(document) => xgboost::import(document.parse()?, None, options),
        Format::CatBoostBinary => catboost::import_binary(bytes).map(Imported::from),
        Format::CatBoostJson(document) => catboost::import_json(document).map(Imported::from),
        Format::LightGbm(text) => lightgbm::import(text, false, options),
        Format::Onnx => onnx::import(bytes, options),
    }
}

/// Reads a model file for explaining. `None` if it has no covers.
pub fn covered(bytes: &[u8], options: &ImportOptions) -> Result<Option<Covered>> {
    let Imported { forest, covers, .. } = match recognise(bytes)? {
        Format::XgBoostBinary(text) => {
            xgboost::import(ubjson::parse(text)?, Some(ubjson::parse(text)?), options)?
        }
        Format::XgBoostJson(document) => {
            xgboost::import(document.peek()?, Some(document.parse()?), options)?
        }
        Format::CatBoostBinary => return catboost::covered_binary(bytes),
        Format::CatBoostJson(document) => return catboost::covered_json(document),
        Format::LightGbm(text) => lightgbm::import(text, true, options)?,
        Format::Onnx => return Ok(None),
    };
    Ok(Covered::new(forest, &covers))
}

enum Format<'a> {
    XgBoostBinary(&'a [u8]),
    XgBoostJson(Document<'a>),
    CatBoostBinary,
    CatBoostJson(Document<'a>),
    LightGbm(&'a [u8]),
    Onnx,
}

fn recognise(bytes: &[u8]) -> Result<Format<'_>> {
    counted(bytes.len(), limits::FILE_BYTES, "bytes")?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    match text {
        [b'{', b'L' | b'l' | b'I' | b'U' | b'i', ..] => Ok(Format::XgBoostBinary(text)),
        [b'{' | b'[', ..] => recognise_json(Document::scan(text)?),
        _ if bytes.starts_with(catboost::MAGIC) => Ok(Format::CatBoostBinary),
        _ if lightgbm::starts(text) => Ok(Format::LightGbm(text)),
        // Field 1, the version of the format.
        _ if matches!(bytes, [0x08, 1..0x80, ..]) => Ok(Format::Onnx),
        _ => Err(refusals::of_bytes(bytes, text)),
    }
}

fn recognise_json(document: Document) -> Result<Format> {
    if let Some(refusal) = refusals::of_json(&document) {
        Err(refusal)
    } else if document.has_key("learner") {
        Ok(Format::XgBoostJson(document))
    } else if document.has_key("features_info") {
        Ok(Format::CatBoostJson(document))
    } else {
        document.parse::<serde::de::IgnoredAny>()?;
        Err(ImportError::Unrecognised)
    }
}
