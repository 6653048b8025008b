//! scikit-learn's calibration: curves from each fold's margins to probabilities, and their mean.
//!
//! ```text
//! margins    [ fold 0: m0 m1 m2 | fold 1: m0 m1 m2 ]     one margin a fold for two classes
//!                      | response, then a curve each, then shares of their sum
//! mean of    [         p0 p1 p2 |         p0 p1 p2 ]
//! ```

use serde::{Deserialize, Serialize};

use crate::limits::{Invalid, require};

/// The curves of a calibrated classifier. Clients see them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calibration {
    /// For each fold, a curve for each of its margins.
    folds: Vec<Vec<Curve>>,
    /// The relative rounding error of the library's responses. Rows that calibration saw lie exactly
    /// on a corner, beside a slope that would magnify it, so a response this near counts as on it.
    rounding: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Curve {
    /// `1 / (1 + exp(slope * response + offset))`.
    Sigmoid { slope: f64, offset: f64 },
    /// Straight lines between these corners, and level beyond the ends.
    Isotonic(Vec<(f64, f64)>),
}

impl Calibration {
    /// The number of forests whose margins follow each other.
    pub fn folds(&self) -> usize {
        self.folds.len()
    }

    /// The mean probability of each class, or of the second of two. `respond` turns one fold's
    /// margins into what its curves were fitted on.
    pub fn probabilities(&self, margins: &[f64], respond: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
        let width = margins.len() / self.folds.len();
        let mut mean = vec![0.0; width];
        for (curves, margins) in self.folds.iter().zip(margins.chunks(width)) {
            let pairs = curves.iter().zip(respond(margins));
            let heights: Vec<_> = pairs.map(|(curve, at)| curve.at(at, self.rounding)).collect();
            let total = if width == 1 { 1.0 } else { heights.iter().sum() };
            for (mean, height) in mean.iter_mut().zip(heights) {
                let share = if total == 0.0 { 1.0 / width as f64 } else { height / total };
                *mean += share / self.folds.len() as f64;
            }
        }
        mean
    }

    /// Checks curves from outside against a model's margins and classes.
    pub fn validate(&self, margins: usize, classes: usize) -> Result<(), Invalid> {
        let width = if classes == 2 { 1 } else { classes };
        let fits = classes >= 2
            && self.folds.len().checked_mul(width) == Some(margins)
            && self.folds.iter().all(|curves| curves.len() == width);
        require(fits, "its calibration does not match its outputs")?;
        let is_sound = |curve: &Curve| match curve {
            Curve::Sigmoid { .. } => true,
            Curve::Isotonic(corners) => {
                !corners.is_empty() && corners.is_sorted_by(|left, right| left.0 < right.0)
            }
        };
        require(self.folds.iter().flatten().all(is_sound), "a calibration curve is not valid")
    }
}

impl Curve {
    fn at(&self, response: f64, rounding: f64) -> f64 {
        let corners = match self {
            Self::Sigmoid { slope, offset } => {
                return 1.0 / (1.0 + (slope * response + offset).exp());
            }
            Self::Isotonic(corners) => corners,
        };
        let next = corners.partition_point(|corner| corner.0 <= response);
        let (left, right) = (corners[next.saturating_sub(1)], corners[next.min(corners.len() - 1)]);
        let nearest = if response - left.0 <= right.0 - response { left } else { right };
        if left == right || (response - nearest.0).abs() <= rounding * nearest.0.abs() {
            return nearest.1;
        }
        left.1 + (right.1 - left.1) * (response - left.0) / (right.0 - left.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ramp() -> Curve {
        Curve::Isotonic(vec![(1.0, 0.0), (3.0, 0.5), (3.001, 1.0)])
    }

    #[test]
    fn an_isotonic_curve_interpolates_clips_and_forgives_rounding_at_a_corner() {
        let heights = [0.0, 2.0, 3.000_002, 9.0].map(|response| ramp().at(response, 1e-6));
        assert_eq!(heights, [0.0, 0.25, 0.5, 1.0]);
        assert!((ramp().at(3.0005, 1e-6) - 0.75).abs() < 1e-9);
    }

    #[test]
    fn folds_are_shared_out_and_then_averaged() {
        let calibration = Calibration { folds: vec![vec![ramp(); 3]; 2], rounding: 0.0 };
        // The second fold gives every class zero, which scikit-learn takes as a third each.
        let mean = calibration.probabilities(&[9.0, 9.0, 0.0, 0.0, 0.0, 0.0], <[f64]>::to_vec);
        assert_eq!(mean, [0.25 + 1.0 / 6.0, 0.25 + 1.0 / 6.0, 1.0 / 6.0]);
        assert!(calibration.validate(6, 3).is_ok());
        assert!(calibration.validate(5, 3).is_err() && calibration.validate(6, 2).is_err());
    }
}
