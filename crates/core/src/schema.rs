//! What a client must know to ask a question and to read the answer.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::addition;
use crate::grid::Grid;
use crate::key::{self, Key};
use crate::limits::{self, Invalid, at_most, require};
use crate::output::{Output, Reveal};

/// The highest [`format_version`].
pub const NEWEST_FORMAT: u16 = 4;

/// A model's columns and outputs. Clients see all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Schema {
    /// The inputs, in the order of a row's cells.
    pub features: Vec<Feature>,
    /// Whether the model file named its features. If not, columns go by position.
    pub named: bool,
    /// How a cell becomes a key.
    pub precision: Precision,
    /// A value that stands for a missing cell, such as -999.
    pub missing_value: Option<f64>,
    /// How margins become a prediction.
    pub output: Output,
    /// Whether a reply opens only if the message before it was well formed.
    #[serde(default, skip_serializing_if = "addition::is_default")]
    #[serde(deserialize_with = "addition::read")]
    pub guard: bool,
}

/// One input column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Feature {
    /// The column's name; `f0`, `f1` and so on where the model has none.
    pub name: String,
    /// Present if the column is categorical. A cell then holds a category's code.
    pub categories: Option<Categories>,
    /// Whether the owner's estimator refuses a row in which this cell is missing.
    #[serde(default, skip_serializing_if = "addition::is_default")]
    #[serde(deserialize_with = "addition::read")]
    pub required: bool,
}

/// The categories of one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Categories {
    /// The name of each code, from 0. Empty if the model file holds codes only.
    pub names: Vec<String>,
    /// What the training library does with any other name.
    pub unseen: Unseen,
}

/// The meaning of a category name that training never saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Unseen {
    /// The row is an error.
    Refused,
    /// The cell is missing.
    Missing,
    /// The cell takes the code after the last name's. There need be no names.
    Other,
    /// The model knows only hashes, so no names are listed and none is known to be unseen. Each
    /// name's code is its hash, and a missing cell is the empty name.
    Hashed,
}

/// The precision at which cells are compared with thresholds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Precision {
    /// Cells are rounded to float32.
    Float32,
    /// Cells are compared as they are.
    Float64,
    /// Cells become short keys by their place in each feature's range.
    Quantized(Grid),
}

/// The version of a model's compiled file and manifest: the lowest whose readers get it right.
///
/// | Version | Adds |
/// | --- | --- |
/// | 2 | Revealing only the label. An older build would serve the scores, or take masked ones for real |
/// | 3 | What a pipeline needs: required cells, a code for unseen names, calibration and more links. Hashed categories |
/// | 4 | The guard, which an older build would leave out. Explanations: a compiled file that holds one has its version, while the manifest that scores keeps its own |
pub fn format_version(schema: &Schema) -> u16 {
    let is_extended = |feature: &Feature| {
        let unseen = feature.categories.as_ref().map(|categories| categories.unseen);
        feature.required || matches!(unseen, Some(Unseen::Other | Unseen::Hashed))
    };
    if schema.guard || schema.output.explains.is_some() {
        4
    } else if schema.output.is_extended() || schema.features.iter().any(is_extended) {
        3
    } else if schema.output.reveal() == Reveal::Label {
        2
    } else {
        1
    }
}

impl Precision {
    /// The width of a key.
    pub fn bits(&self) -> u32 {
        match self {
            Self::Float32 => 32,
            Self::Float64 => 64,
            Self::Quantized(grid) => grid.bits,
        }
    }

    /// The value that a key stands for, or its step if quantised. NaN if there is none.
    pub(crate) fn value(&self, key: Key) -> f64 {
        match self {
            Self::Float32 => key::to_f32(key).into(),
            Self::Float64 => key::to_f64(key),
            Self::Quantized(_) if key == key::MISSING => f64::NAN,
            Self::Quantized(_) => key as f64,
        }
    }

    /// The key whose [`Precision::value`] is nearest.
    pub(crate) fn nearest_key(&self, value: f64) -> Key {
        match self {
            Self::Float32 => key::from_f32(value as f32),
            Self::Float64 => key::from_f64(value),
            Self::Quantized(_) => value.round() as Key,
        }
    }
}

impl Feature {
    /// A numeric column.
    #[doc(hidden)]
    pub fn numeric(name: impl Into<String>) -> Self {
        Self { name: name.into(), categories: None, required: false }
    }

    /// A categorical column.
    #[doc(hidden)]
    pub fn categorical(name: impl Into<String>, names: Vec<String>, unseen: Unseen) -> Self {
        Self { categories: Some(Categories { names, unseen }), ..Self::numeric(name) }
    }

    /// Whether a cell holds [`key::from_name`] of its name, which is its key at any precision.
    pub(crate) fn is_hashed(&self) -> bool {
        self.categories.as_ref().is_some_and(|categories| categories.unseen == Unseen::Hashed)
    }
}

impl Schema {
    /// Unnamed numeric columns at float32.
    #[doc(hidden)]
    pub fn numeric(features: usize, output: Output) -> Self {
        let features = (0..features).map(|index| Feature::numeric(format!("f{index}"))).collect();
        let precision = Precision::Float32;
        Self { features, named: false, precision, missing_value: None, output, guard: false }
    }

    /// Checks a schema from outside. After this, nothing done with it panics.
    #[doc(hidden)]
    pub fn validate(&self) -> Result<(), Invalid> {
        at_most(self.features.len(), limits::FEATURES, "features")?;
        require(!self.features.is_empty(), "it has no features")?;
        // NaN is always missing, and would make a schema differ from itself.
        require(!self.missing_value.is_some_and(f64::is_nan), "its missing value is NaN")?;
        self.output.validate()?;
        let has_all = self.output.margins.is_multiple_of(self.features.len() + 1);
        require(has_all || self.output.explains.is_none(), "some contributions are missing")?;
        if let Precision::Quantized(grid) = &self.precision {
            require(grid.is_valid(self.features.len()), "its quantised ranges are not valid")?;
        }

        let categories = || self.features.iter().flat_map(|feature| &feature.categories);
        let category_names = || categories().flat_map(|categories| &categories.names);
        at_most(category_names().count(), limits::CATEGORIES, "category names")?;
        let feature_names = self.features.iter().map(|feature| &feature.name);
        for name in feature_names.chain(category_names()).chain(&self.output.classes) {
            at_most(name.len(), limits::NAME_BYTES, "bytes in a name")?;
        }
        for Categories { names, unseen } in categories() {
            let holds_hashes = names.is_empty() && self.precision.bits() >= u32::BITS;
            require(holds_hashes || *unseen != Unseen::Hashed, "a feature cannot hold its hashes")?;
            let distinct: HashSet<_> = names.iter().collect();
            require(distinct.len() == names.len(), "two categories of a feature share a name")?;
        }
        Ok(())
    }

    /// The keys of a row that has one cell per feature, with NaN for a missing one.
    #[doc(hidden)]
    pub fn keys(&self, row: &[f64]) -> Vec<Key> {
        row.iter().enumerate().map(|(feature, &cell)| self.key(feature, cell)).collect()
    }

    pub(crate) fn key(&self, feature: usize, cell: f64) -> Key {
        if self.features.get(feature).is_some_and(Feature::is_hashed) {
            // The cast takes NaN to the missing key.
            return (cell as u32).into();
        }
        let (exact, grid) = match &self.precision {
            Precision::Quantized(grid) if grid.float32 => (&Precision::Float32, Some(grid)),
            Precision::Quantized(grid) => (&Precision::Float64, Some(grid)),
            exact => (exact, None),
        };
        let sentinel = self.missing_value.map(|value| exact.nearest_key(value));
        match (exact.nearest_key(cell), grid) {
            (key, _) if Some(key) == sentinel => key::MISSING,
            (key, Some(grid)) => grid.key(feature, exact.value(key)),
            (key, None) => key,
        }
    }
}
