//! Standardising, which lets one learning rate and one fixed-point format suit any data.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::{Algorithm, Data, Error};

/// The most deviations by which a value may lie from its column's mean. No sum of such overflows.
const FARTHEST: f64 = 1e100;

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
    /// The deviation of a constant column. Training says nothing of its other values, so all of
    /// them count as its mean.
    const IGNORED: f64 = f64::MAX;

    /// `None` if the values are constant, but for rounding errors.
    fn of(values: ArrayView1<f64>) -> Option<Self> {
        // In units of the largest value, no difference or square leaves the range of a float.
        let unit = values.fold(0.0, |largest, value| value.abs().max(largest));
        let offsets = values.mapv(|value| (value / 2.0 - values[0] / 2.0) / unit * 2.0);
        let mean = (values[0] / 2.0 + offsets.mean()? / 2.0 * unit) * 2.0;
        let scale = Self { mean, deviation: offsets.std(0.0) * unit };
        (scale.deviation.is_normal() && !scale.is_noise(values.len())).then_some(scale)
    }

    fn of_column(values: ArrayView1<f64>) -> Self {
        Self::of(values).unwrap_or(Self { mean: values[0], deviation: Self::IGNORED })
    }

    fn of_label(values: ArrayView1<f64>) -> Self {
        let deviation = (values[0].abs() * rounding(values.len())).max(1.0);
        Self::of(values).unwrap_or(Self { mean: values[0], deviation })
    }

    fn is_ignored(self) -> bool {
        self.deviation == Self::IGNORED
    }

    fn is_noise(self, rows: usize) -> bool {
        self.deviation <= rounding(rows) * self.mean.abs()
    }

    fn apply(self, value: f64) -> f64 {
        // The difference of two halves cannot overflow.
        self.per_deviation(value / 2.0 - self.mean / 2.0) * 2.0
    }

    fn per_deviation(self, amount: f64) -> f64 {
        if self.is_ignored() { 0.0 } else { amount / self.deviation }
    }
}

/// The relative deviation of so many equal values, if their mean stands in for some. The mean
/// can be off by `rows / 4` times `EPSILON`, and two values deviate by at most half their distance.
fn rounding(rows: usize) -> f64 {
    rows.max(64) as f64 / 8.0 * f64::EPSILON
}

impl Scaling {
    pub fn new(algorithm: Algorithm, data: &Data) -> Self {
        let labels = data.labels().filter(|_| algorithm == Algorithm::Linear);
        let columns = data.features().columns().into_iter().map(Scale::of_column).collect();
        Self { columns, label: labels.map_or(Scale::NONE, Scale::of_label) }
    }

    pub fn ignored(&self) -> Vec<usize> {
        self.columns_that(Scale::is_ignored)
    }

    /// The columns whose scale [`Scale::of`] would not have given.
    pub fn misscaled(&self, rows: usize) -> Vec<usize> {
        self.columns_that(|scale| scale.is_noise(rows))
    }

    fn columns_that(&self, holds: impl Fn(Scale) -> bool) -> Vec<usize> {
        (0..self.columns()).filter(|&column| holds(self.columns[column])).collect()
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
        if features.iter().any(|value| value.is_nan()) {
            return Err(Error::Data { fault: "a value is missing; fill it in, or drop its row" });
        }
        let inputs = Array2::from_shape_fn((features.nrows(), width), |(row, column)| {
            self.columns.get(column).map_or(1.0, |scale| scale.apply(features[(row, column)]))
        });
        let outlier = inputs.indexed_iter().find(|(_, value)| value.abs() >= FARTHEST);
        match outlier {
            Some(((_, column), _)) => Err(Error::Outlier { column }),
            None => Ok(inputs),
        }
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
        let raw = pairs.map(|(scale, weight)| scale.per_deviation(weight * self.label.deviation));
        (raw.collect(), self.value(intercept))
    }
}
