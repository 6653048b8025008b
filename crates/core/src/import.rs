//! Reads the file that a training library saved.
//!
//! Each format has one importer, and its conventions end there. What an importer does not know is
//! refused by name, never guessed at. No message quotes a threshold or a leaf.

mod builder;
mod catboost;
mod json;
mod lightgbm;
mod onnx;
mod refusals;
mod ubjson;
mod values;
mod xgboost;

use std::collections::BTreeSet;

use self::json::Document;
use crate::forest::Forest;
use crate::limits::{self, Invalid, at_most};
use crate::warning::Warning;

/// Choices that a model file leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ImportOptions {
    /// Use every tree, even where early stopping recorded a best iteration.
    pub all_trees: bool,
    /// Categorical cells hold codes, even where the file has the categories' names.
    pub category_codes: bool,
}

/// Why a file gives no forest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// The file is in no known format.
    #[error(
        "this is not a model in a known format; save it as XGBoost JSON or UBJSON, \
         LightGBM text, CatBoost JSON or ONNX"
    )]
    Unrecognised,
    /// The file is known, but cannot be served as it is.
    #[error("{what}; {remedy}")]
    Unsupported {
        /// What the file is or holds.
        what: String,
        /// How to get a usable one.
        remedy: &'static str,
    },
    /// The file is damaged or passes a limit.
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

type Result<T, E = ImportError> = std::result::Result<T, E>;

/// A forest, and what its file leaves in doubt.
pub(crate) struct Imported {
    pub forest: Forest,
    pub warnings: Vec<Warning>,
}

impl From<Forest> for Imported {
    fn from(forest: Forest) -> Self {
        Self { forest, warnings: Vec::new() }
    }
}

impl Imported {
    /// A forest whose splits test the category codes of the features in `coded`.
    fn with_codes(forest: Forest, coded: BTreeSet<usize>, options: &ImportOptions) -> Self {
        let features = coded.into_iter().map(|feature| &forest.schema.features[feature]);
        let unnamed = features.filter(|f| f.categories.as_ref().is_none_or(|c| c.names.is_empty()));
        let columns: Vec<_> = unnamed.map(|feature| feature.name.clone()).collect();
        let in_doubt = !columns.is_empty() && !options.category_codes;
        let warning = in_doubt.then_some(Warning::UnnamedCategories { columns });
        Self { forest, warnings: Vec::from_iter(warning) }
    }
}

/// Reads a model file, whose format is recognised by its content.
pub fn import(bytes: &[u8], options: &ImportOptions) -> Result<Forest> {
    Ok(read(bytes, options)?.forest)
}

/// Like [`import`], with the warnings.
pub(crate) fn read(bytes: &[u8], options: &ImportOptions) -> Result<Imported> {
    at_most(bytes.len(), limits::FILE_BYTES, "bytes")?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    match text {
        [b'{', b'L' | b'l' | b'I' | b'U' | b'i', ..] => {
            xgboost::import(ubjson::parse(text)?, options)
        }
        [b'{' | b'[', ..] => import_json(Document::scan(text)?, options),
        [b't', b'r', b'e', b'e', rest @ ..] if rest.trim_ascii_start().starts_with(b"version=") => {
            lightgbm::import(text, options)
        }
        // Field 1, the version of the format.
        _ if matches!(bytes, [0x08, 1..0x80, ..]) => onnx::import(bytes).map(Imported::from),
        _ => Err(refusals::of_bytes(bytes, text)),
    }
}

fn import_json(document: Document, options: &ImportOptions) -> Result<Imported> {
    if let Some(refusal) = refusals::of_json(&document) {
        Err(refusal)
    } else if document.has_key("learner") {
        xgboost::import(document.parse()?, options)
    } else if document.has_key("features_info") {
        catboost::import(document.parse()?).map(Imported::from)
    } else {
        document.parse::<serde::de::IgnoredAny>()?;
        Err(ImportError::Unrecognised)
    }
}

fn unsupported(what: impl Into<String>, remedy: &'static str) -> ImportError {
    ImportError::Unsupported { what: what.into(), remedy }
}

fn damaged(cause: impl Into<String>) -> ImportError {
    Invalid::Damaged(cause.into()).into()
}

/// A name from the file, made short and safe to print.
fn quoted(name: &str) -> String {
    format!("{:?}", name.chars().take(60).collect::<String>())
}

/// The entry of one of the file's lists.
fn entry<T: Copy>(list: &[T], index: usize, name: &str) -> Result<T> {
    list.get(index).copied().ok_or_else(|| damaged(format!("{name} is too short")))
}

/// A number from the file as an index or a count.
fn index(number: impl TryInto<usize>) -> Result<usize> {
    number.try_into().map_err(|_| damaged("an index is negative"))
}

/// A number that the file holds as text.
fn number<T: std::str::FromStr>(text: &str, name: &str) -> Result<T> {
    text.trim().parse().map_err(|_| damaged(format!("{name} is not a valid number")))
}
