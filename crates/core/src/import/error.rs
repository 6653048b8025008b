//! Why a file gives no forest, and the checked steps that importers share.

use crate::limits::Invalid;

/// Why a file gives no forest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// The file is in no known format.
    #[error(
        "this is not a model in a known format; save it as XGBoost JSON or UBJSON, \
         LightGBM text, CatBoost .cbm or JSON, or ONNX"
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

pub(super) type Result<T, E = ImportError> = std::result::Result<T, E>;

impl ImportError {
    /// The same refusal, with [`Invalid::TooLarge`] for any limit that was passed.
    pub(crate) fn without_count(self) -> Self {
        match self {
            Self::Invalid(Invalid::TooMany { what, limit, .. }) => {
                Invalid::TooLarge { what, limit }.into()
            }
            other => other,
        }
    }
}

/// For a file that its own library can score with.
pub(super) fn unsupported(what: impl Into<String>, remedy: &'static str) -> ImportError {
    ImportError::Unsupported { what: what.into(), remedy }
}

/// Only for a file that its own library rejects, or would crash on.
pub(super) fn damaged(cause: impl Into<String>) -> ImportError {
    Invalid::Damaged(cause.into()).into()
}

/// The libraries take a name as any bytes.
pub(super) fn not_utf8() -> ImportError {
    unsupported(
        "a name in this model is not UTF-8",
        "save the model with its columns, categories and classes named in UTF-8",
    )
}

/// A name from the file, made short and safe to print.
pub(super) fn quoted(name: &str) -> String {
    format!("{:?}", name.chars().take(60).collect::<String>())
}

/// The entry of one of the file's lists.
pub(super) fn entry<T: Copy>(list: &[T], index: usize, name: &str) -> Result<T> {
    list.get(index).copied().ok_or_else(|| damaged(format!("{name} is too short")))
}

/// A number from the file as an index or a count.
pub(super) fn index(number: impl TryInto<usize>) -> Result<usize> {
    number.try_into().map_err(|_| damaged("an index is negative"))
}

/// A number that the file holds as text.
pub(super) fn number<T: std::str::FromStr>(text: &str, name: &str) -> Result<T> {
    text.trim().parse().map_err(|_| damaged(format!("{name} is not a valid number")))
}
