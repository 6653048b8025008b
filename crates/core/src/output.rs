//! From margins to the outputs that the training library reports.

use serde::{Deserialize, Serialize};

/// How margins become a prediction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Output {
    /// The number of margins that the forest sums.
    pub margins: usize,
}

/// The result for one row. A field is empty where the model has no such output.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The raw scores.
    pub margins: Vec<f64>,
    /// The probability of each class.
    pub probabilities: Vec<f64>,
    /// The final outputs of a model that is not a classifier.
    pub values: Vec<f64>,
    /// The predicted class.
    pub label: Option<String>,
}

impl Output {
    /// The outputs of a forest with `margins` margins and no link.
    #[doc(hidden)]
    pub fn identity(margins: usize) -> Self {
        Self { margins }
    }

    /// Applies the link and the label rule.
    #[doc(hidden)]
    pub fn predict(&self, margins: Vec<f64>) -> Prediction {
        Prediction { values: margins.clone(), margins, probabilities: Vec::new(), label: None }
    }
}
