//! Standardising, which lets one learning rate and one fixed-point format suit any data.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::{Algorithm, Data, Error};

const TOO_LARGE: Error = Error::Data {
    fault: "a value is missing or too large; fill it in, or divide its column by a power of ten",
};

/// A party's scales, from its own training rows. They never leave it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scaling {
    columns: Vec<Scale>,
    label: Scale,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Scale {
    mean: f64,
    deviation: f64,
}

impl Scale {
    const NONE: Self = Self { mean: 0.0, deviation: 1.0 };

    fn of(values: ArrayView1<f64>) -> Self {
        match values.std(0.0) {
            0.0 => Self { mean: values[0], ..Self::NONE },
            deviation => Self { mean: values.sum() / values.len() as f64, deviation },
        }
    }

    fn apply(self, value: f64) -> f64 {
        (value - self.mean) / self.deviation
    }
}

impl Scaling {
    pub fn new(algorithm: Algorithm, data: &Data) -> Result<Self, Error> {
        let labels = data.labels().filter(|_| algorithm == Algorithm::Linear);
        let columns = data.features().columns().into_iter().map(Scale::of).collect();
        Some(Self { columns, label: labels.map_or(Scale::NONE, Scale::of) })
            .filter(Self::is_valid)
            .ok_or(TOO_LARGE)
    }

    pub fn is_valid(&self) -> bool {
        let is_valid = |scale: &Scale| {
            scale.mean.is_finite() && scale.deviation.is_finite() && scale.deviation > 0.0
        };
        self.columns.iter().chain([&self.label]).all(is_valid)
    }

    pub fn columns(&self) -> usize {
        self.columns.len()
    }

    /// The standardised columns, and then ones up to `width`.
    pub fn inputs(&self, features: ArrayView2<f64>, width: usize) -> Result<Array2<f64>, Error> {
        if features.ncols() != self.columns() {
            let fault = "it has another number of columns than the model; give those of training";
            return Err(Error::Data { fault });
        }
        let inputs = Array2::from_shape_fn((features.nrows(), width), |(row, column)| {
            self.columns.get(column).map_or(1.0, |scale| scale.apply(features[(row, column)]))
        });
        if inputs.iter().all(|value| value.abs() < 1e100) { Ok(inputs) } else { Err(TOO_LARGE) }
    }

    pub fn labels(&self, labels: ArrayView1<f64>) -> Array1<f64> {
        labels.mapv(|label| self.label.apply(label))
    }

    /// A linear score in the label's units.
    pub fn value(&self, score: f64) -> f64 {
        score * self.label.deviation + self.label.mean
    }

    /// A loss in the label's units.
    pub fn loss(&self, loss: f64) -> f64 {
        loss * self.label.deviation.powi(2)
    }

    /// The coefficients and the intercept that give the same scores from raw columns.
    pub fn raw(&self, weights: &Array1<f64>) -> (Array1<f64>, f64) {
        let pairs = self.columns.iter().zip(weights);
        let shift: f64 = pairs.clone().map(|(scale, weight)| weight * scale.apply(0.0)).sum();
        let intercept = weights.get(self.columns()).unwrap_or(&0.0) + shift;
        let raw = pairs.map(|(scale, weight)| weight * self.label.deviation / scale.deviation);
        (raw.collect(), self.value(intercept))
    }
}
