//! The largest model that is accepted.
//!
//! The limits admit a forest of [`LEAVES`] leaves in every format. Together they bound the time and
//! memory that any file can take before it is refused.

/// The bytes in a model file.
pub const FILE_BYTES: usize = 512 << 20;
/// The nesting of arrays and objects in JSON and UBJSON.
pub const NESTING: usize = 100;
/// The numbers in a model file. A string, list or object counts as several.
pub const FILE_VALUES: usize = 50_000_000;
/// The bytes in a string of JSON or UBJSON.
pub const STRING_BYTES: usize = 8 << 20;
/// The operators and constants in an ONNX graph.
pub const OPERATORS: usize = 200_000;
/// The input columns. The time to plan grows with their square.
pub const FEATURES: usize = 16_384;
/// The trees.
pub const TREES: usize = 100_000;
/// The leaves of all trees.
pub const LEAVES: usize = 2_000_000;
/// The amounts in all leaves; a leaf with a vector holds several.
pub const LEAF_VALUES: usize = 10_000_000;
/// The interval ends in all splits; a categorical split holds several.
pub const CUTS: usize = 10_000_000;
/// The splits between a root and a leaf.
pub const DEPTH: usize = 256;
/// The classes, or the targets of a regression.
pub const CLASSES: usize = 1_000;
/// The classes of a model that reveals only its label. The cost grows with their square.
pub const LABEL_CLASSES: usize = 128;
/// The contributions and baselines that explain one row.
pub const CONTRIBUTIONS: usize = 65_536;
/// The category names of all features.
pub const CATEGORIES: usize = 250_000;
/// The bytes in the name of a feature, category or class.
pub const NAME_BYTES: usize = 4_096;

/// Why a forest or a schema cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Invalid {
    /// A limit is passed.
    #[error("the model has more than {limit} {what}, which is the limit; {}", remedy(what))]
    TooLarge {
        /// What there is too much of.
        what: &'static str,
        /// The most that is accepted.
        limit: usize,
    },
    /// A limit is passed, by a count that is known. Only `Model::load_or_explain` gives this.
    #[error("the model has {count} {what}, and the limit is {limit}; {}", remedy(what))]
    #[non_exhaustive]
    TooMany {
        /// What there is too much of.
        what: &'static str,
        /// How many the model has.
        count: usize,
        /// The most that is accepted.
        limit: usize,
    },
    /// The parts contradict each other.
    #[error("the model is damaged: {0}; save or copy it again")]
    Damaged(String),
}

/// Refuses a `count` of `what` above `limit`.
pub(crate) fn at_most(count: usize, limit: usize, what: &'static str) -> Result<(), Invalid> {
    if count <= limit { Ok(()) } else { Err(Invalid::TooLarge { what, limit }) }
}

/// Like [`at_most`], for an importer that has the model's whole count and not just the part so far.
pub(crate) fn counted(count: usize, limit: usize, what: &'static str) -> Result<(), Invalid> {
    if count <= limit { Ok(()) } else { Err(Invalid::TooMany { what, count, limit }) }
}

/// How to get a model with less of `what`.
fn remedy(what: &str) -> &'static str {
    match what {
        "features" => "train without the least useful columns, and with no one-hot encoding",
        "trees" => "train for fewer rounds (n_estimators), with a higher learning rate",
        "levels in a tree" => "train with a lower max_depth",
        "bytes in a name" => "shorten the names of its columns, categories and classes",
        _ if what.contains("classes") => "merge rare classes, or train several models",
        _ if what.contains("categor") => {
            "merge rare categories, or train fewer or smaller trees (n_estimators, max_depth)"
        }
        _ => "train fewer trees (n_estimators) or smaller ones (max_depth, min_samples_leaf)",
    }
}

/// Reports `damage` unless `sound` holds.
pub(crate) fn require(sound: bool, damage: &str) -> Result<(), Invalid> {
    if sound { Ok(()) } else { Err(Invalid::Damaged(damage.to_owned())) }
}
