//! The Shapley values of one leaf.
//!
//! Let the path to a leaf test `d` inputs. Of input `j`'s tests, let `z_j` be the share of the cover
//! that passes, and `o_j` be 1 if the row does. Given only some inputs, the leaf counts by the product
//! of `o_j` for those and `z_j` for the others. Shapley's weights are beta integrals, so input `i`
//! gets this multiple of the leaf:
//!
//! ```text
//! (o_i - z_i) * integral over t from 0 to 1 of the product over j != i of (z_j + t (o_j - z_j))
//! ```
//!
//! That is a polynomial of degree `d - 1`, which Gauss's rule with `d / 2` points integrates exactly.
//! All its terms are positive, so nothing cancels however long the path is.

use std::f64::consts::PI;

/// How one input does on the way to a leaf.
#[derive(Clone, Copy)]
pub(super) struct Passing {
    /// `z`.
    pub share: f64,
    /// `o`.
    pub row: bool,
}

/// Keeps Gauss's rules, by their number of points.
#[derive(Default)]
pub(super) struct Shapley {
    rules: Vec<Vec<Point>>,
    values: Vec<f64>,
}

struct Point {
    at: f64,
    weight: f64,
}

impl Shapley {
    /// Each input's multiple of the leaf.
    pub fn values(&mut self, inputs: &[Passing]) -> &[f64] {
        let points = inputs.len().div_ceil(2);
        self.rules.extend((self.rules.len()..=points).map(gauss));
        self.values.clear();
        self.values.resize(inputs.len(), 0.0);
        for &Point { at, weight } in &self.rules[points] {
            let factor = |input: &Passing| input.share + at * input.gain();
            let product: f64 = inputs.iter().map(factor).product();
            // A factor is zero only with its gain, and then no input gets anything.
            if product > 0.0 {
                for (value, input) in self.values.iter_mut().zip(inputs) {
                    *value += weight * input.gain() * product / factor(input);
                }
            }
        }
        &self.values
    }
}

impl Passing {
    fn gain(self) -> f64 {
        f64::from(self.row) - self.share
    }
}

/// The Gauss-Legendre rule from 0 to 1. Newton's method finds the roots of Legendre's polynomial.
fn gauss(points: usize) -> Vec<Point> {
    const NEWTON_STEPS: usize = 8;
    let n = points as f64;
    let value_and_slope = |x: f64| {
        let (before, value) =
            (1..=points).map(|k| k as f64).fold((0.0, 1.0), |(before, last), k| {
                (last, ((2.0 * k - 1.0) * x * last - (k - 1.0) * before) / k)
            });
        (value, n * (x * value - before) / (x * x - 1.0))
    };
    let point = |number: usize| {
        let mut x = (PI * (number as f64 + 0.75) / (n + 0.5)).cos();
        for _ in 0..NEWTON_STEPS {
            let (value, slope) = value_and_slope(x);
            x -= value / slope;
        }
        let (_, slope) = value_and_slope(x);
        Point { at: (1.0 + x) / 2.0, weight: 1.0 / ((1.0 - x * x) * slope * slope) }
    };
    (0..points).map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits;

    #[test]
    fn equal_inputs_share_the_gain_equally_on_a_path_of_any_length() {
        let mut shapley = Shapley::default();
        for length in [1, 2, 3, 7, 40, limits::DEPTH] {
            let each = (1.0 - 0.9_f64.powi(length as i32)) / length as f64;
            let values = shapley.values(&vec![Passing { share: 0.9, row: true }; length]);
            assert!(values.len() == length && values.iter().all(|v| (v - each).abs() < 1e-13));
        }
    }
}
