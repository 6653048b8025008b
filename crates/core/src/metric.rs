//! Scores predictions against the validation labels: by accuracy, or by squared error.

use crate::options::{OptionsError, Validation};
use crate::output::Output;
use crate::report::Metric;

/// The most class names that a message lists.
const CLASSES_SHOWN: usize = 10;

/// See [`Judge::guards`].
pub(crate) type Guards = [f64; 2];

/// The validation rows and their true outputs.
pub(crate) struct Judge<'a> {
    pub rows: &'a [Vec<f64>],
    output: Output,
    truth: Truth,
}

enum Truth {
    /// Each row's class.
    Classes(Vec<usize>),
    /// Each row's targets, row after row.
    Values(Vec<f64>),
}

impl<'a> Judge<'a> {
    pub fn new(output: &Output, validation: &'a Validation) -> Result<Self, OptionsError> {
        let Validation { rows, labels } = validation;
        let per_row = if output.label.is_some() { 1 } else { output.margins };
        if labels.len() != rows.len() * per_row {
            let expected = rows.len() * per_row;
            return Err(OptionsError::LabelCount { found: labels.len(), expected });
        }
        let labels = labels.iter().enumerate().map(|(index, label)| (index / per_row + 1, label));
        let truth = match output.label {
            Some(_) => {
                let classes = labels.map(|(row, label)| class(&output.classes, label, row));
                Truth::Classes(classes.collect::<Result<_, _>>()?)
            }
            None => {
                let value = |(row, label): (_, &String)| {
                    number(label).ok_or(OptionsError::LabelNotNumber { row })
                };
                Truth::Values(labels.map(value).collect::<Result<_, _>>()?)
            }
        };
        Ok(Self { rows, output: output.clone(), truth })
    }

    /// What these margins cost on a row: 1 for a wrong class, or the mean squared error.
    pub fn loss(&self, row: usize, margins: &[f64]) -> f64 {
        match &self.truth {
            Truth::Classes(classes) => f64::from(self.output.class(margins) != Some(classes[row])),
            Truth::Values(values) => {
                let prediction = self.output.predict(margins.to_vec());
                let outputs = [prediction.margins, prediction.probabilities, prediction.values];
                // The most final outputs come last, and so does the second class's probability.
                let outputs = outputs.iter().flatten().rev();
                let targets = values[row * margins.len()..][..margins.len()].iter().rev();
                let errors = outputs.zip(targets).map(|(output, target)| (output - target).powi(2));
                // An overflowing link must not turn the sums, or the report, into NaN.
                (errors.sum::<f64>() / margins.len() as f64).min(1e200)
            }
        }
    }

    /// What a search must keep from growing: the loss, and a classifier's Brier score.
    ///
    /// Accuracy alone lets thousands of trials trade right rows for lucky ones, and unseen rows
    /// pay for that. The squared error of the probabilities notices every row that gets worse.
    pub fn guards(&self, row: usize, margins: &[f64]) -> Guards {
        let Truth::Classes(classes) = &self.truth else { return [self.loss(row, margins), 0.0] };
        let probabilities = self.output.predict(margins.to_vec()).probabilities;
        let errors = probabilities.iter().enumerate();
        let errors = errors.map(|(class, p)| (p - f64::from(class == classes[row])).powi(2));
        [self.loss(row, margins), errors.sum::<f64>() / 2.0]
    }

    /// By how much the sum of each guard over all rows may grow within `tolerance`.
    pub fn slack(&self, guards: &[Guards], tolerance: f64) -> Guards {
        [match self.truth {
            Truth::Classes(..) => tolerance * guards.len() as f64,
            Truth::Values(_) => tolerance * guards.iter().map(|[loss, _]| loss).sum::<f64>(),
        }; 2]
    }

    /// The metric of two forests, given each one's margins for all rows.
    pub fn metric(&self, before: &[Vec<f64>], after: &[Vec<f64>]) -> Metric {
        let [before, after] = [before, after].map(|margins| {
            let losses = margins.iter().enumerate().map(|(row, margins)| self.loss(row, margins));
            losses.sum::<f64>() / self.rows.len() as f64
        });
        match self.truth {
            Truth::Classes(..) => Metric::Accuracy { before: 1.0 - before, after: 1.0 - after },
            Truth::Values(_) => Metric::SquaredError { before, after },
        }
    }
}

/// The class of that name or, failing that, of that number: `1.0` and `true` are class `1`.
fn class(classes: &[String], label: &str, row: usize) -> Result<usize, OptionsError> {
    let by_name = classes.iter().position(|class| class == label || class == label.trim());
    let by_number = || {
        let label = number(label)?;
        classes.iter().position(|class| number(class) == Some(label))
    };
    by_name.or_else(by_number).ok_or_else(|| {
        let shown = &classes[..classes.len().min(CLASSES_SHOWN)];
        let rest = if shown.len() < classes.len() { " and so on" } else { "" };
        OptionsError::UnknownClass { row, classes: format!("{shown:?}{rest}") }
    })
}

fn number(label: &str) -> Option<f64> {
    let label = label.trim().to_ascii_lowercase();
    let number = label.parse::<bool>().map(f64::from).or_else(|_| label.parse());
    number.ok().filter(|number| number.is_finite())
}
