//! What a client must know to ask a question and to read the answer.

use serde::{Deserialize, Serialize};

use crate::key::{self, Key};
use crate::output::Output;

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
}

/// One input column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Feature {
    /// The column's name; `f0`, `f1` and so on where the model has none.
    pub name: String,
    /// Present if the column is categorical. A cell then holds a category's code.
    pub categories: Option<Categories>,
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
}

/// The precision at which cells are compared with thresholds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Precision {
    /// Cells are rounded to float32.
    Float32,
    /// Cells are compared as they are.
    Float64,
}

impl Precision {
    /// The width of a key.
    pub fn bits(&self) -> u32 {
        match self {
            Self::Float32 => 32,
            Self::Float64 => 64,
        }
    }
}

impl Schema {
    /// The keys of a row that has one cell per feature, with NaN for a missing one.
    #[doc(hidden)]
    pub fn keys(&self, row: &[f64]) -> Vec<Key> {
        let exact = |value: f64| match self.precision {
            Precision::Float32 => key::from_f32(value as f32),
            Precision::Float64 => key::from_f64(value),
        };
        let sentinel = self.missing_value.map(exact);
        let keys = row.iter().map(|&value| exact(value));
        keys.map(|key| if Some(key) == sentinel { key::MISSING } else { key }).collect()
    }
}
