//! What an explanation's margins mean.
//!
//! An explanation is a model with the columns of the one that it explains. For features `a` and
//! `b`, and a model with two margins, its own margins are:
//!
//! ```text
//! 0                 1                 2           3                 4                 5
//! contribution_0_a  contribution_0_b  baseline_0  contribution_1_a  contribution_1_b  baseline_1
//! ```

use std::fmt;

use crate::output::{Explain, Output, Prediction};
use crate::schema::Schema;

/// What each feature of one row adds to each margin.
///
/// A margin's contributions and its baseline add up to that margin, before any calibration.
#[derive(Clone, PartialEq)]
pub struct Contributions {
    features: usize,
    numbers: Vec<f64>,
}

impl Contributions {
    /// Reads a prediction of the explanation that has this schema. `None` if the schema is not an
    /// explanation's, or the prediction is not of its size.
    pub fn new(explanation: &Schema, prediction: Prediction) -> Option<Self> {
        let (output, numbers) = (&explanation.output, prediction.margins);
        let fits = output.explains.is_some() && numbers.len() == output.margins;
        fits.then_some(Self { features: explanation.features.len(), numbers })
    }

    /// The names of [`Contributions::numbers`]: for each margin `k`, `contribution_<k>_<feature>`
    /// for each feature and then `baseline_<k>`. None if the schema is not an explanation's.
    pub fn columns(explanation: &Schema) -> Vec<String> {
        let Schema { features, output, .. } = explanation;
        let margins = output.explains.map_or(0, |_| output.margins / (features.len() + 1));
        let of_margin = |k| {
            let named = features.iter().map(move |f| format!("contribution_{k}_{}", f.name));
            named.chain([format!("baseline_{k}")])
        };
        (0..margins).flat_map(of_margin).collect()
    }

    /// All contributions and baselines, in the order of [`Contributions::columns`].
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }

    /// For each margin of the explained model, its contributions by feature, and its baseline.
    pub fn margins(&self) -> impl ExactSizeIterator<Item = (&[f64], f64)> {
        let features = self.features;
        self.numbers.chunks_exact(features + 1).map(move |own| (&own[..features], own[features]))
    }
}

/// Results are the client's secret.
impl fmt::Debug for Contributions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contributions").finish_non_exhaustive()
    }
}

/// One row's contributions, from the [numbers](Contributions::numbers) of a model with this schema.
pub fn from_numbers(explained: &Schema, numbers: Vec<f64>) -> Contributions {
    Contributions { features: explained.features.len(), numbers }
}

impl Schema {
    /// The names of the columns that its predictions fill, also if it is an explanation's.
    pub fn output_columns(&self) -> Vec<String> {
        self.output.explains.map_or_else(|| self.output.columns(), |_| Contributions::columns(self))
    }
}

/// The schema that an explanation of a model must have.
pub fn explanation_schema(explained: &Schema, method: Explain) -> Schema {
    let margins = explained.output.margins * (explained.features.len() + 1);
    let output = Output { link: None, explains: Some(method), ..Output::identity(margins) };
    Schema { output, ..explained.clone() }
}

/// Whether a schema is that of an explanation of another.
pub fn is_explanation_of(explanation: &Schema, explained: &Schema) -> bool {
    let is_method = |method| *explanation == explanation_schema(explained, method);
    explanation.output.explains.is_some_and(is_method)
}

/// Which of an explanation's margins holds a contribution. The baseline follows the last feature.
pub(crate) fn position(features: usize, margin: usize, feature: usize) -> usize {
    margin * (features + 1) + feature
}
