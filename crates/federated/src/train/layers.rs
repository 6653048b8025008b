//! The layers of a network that a party computes in the clear.
//!
//! Both hidden layers use `tanh`, whose bound keeps every activation inside the fixed-point format.
//! An *error* is the derivative of one row's loss.

use ndarray::{Array1, Array2, Axis};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::batches::Batch;
use super::state::joint_shape;
use crate::Settings;

/// From a party's inputs to its activations.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bottom(Array2<f64>);

/// The guest's bottom layer, its side of the interactive layer, and the top layer.
#[derive(Clone, Serialize, Deserialize)]
pub struct GuestLayers {
    bottom: Bottom,
    interactive: Array2<f64>,
    bias: Array1<f64>,
    top: Array1<f64>,
    top_bias: f64,
}

/// Glorot's uniform weights.
pub fn random_weights(shape: (usize, usize)) -> Array2<f64> {
    let (limit, mut rng) = ((6.0 / (shape.0 + shape.1) as f64).sqrt(), silentwood_bfv::rng());
    Array2::from_shape_simple_fn(shape, || rng.random_range(-limit..limit))
}

pub fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

/// The sum over rows with these scores before the sigmoid.
pub fn log_loss(scores: &Array1<f64>, labels: &Array1<f64>) -> f64 {
    let loss = |(score, label): (&f64, &f64)| {
        score.max(0.0) + (-score.abs()).exp().ln_1p() - label * score
    };
    scores.iter().zip(labels).map(loss).sum()
}

impl Bottom {
    pub fn new(inputs: usize, settings: &Settings) -> Self {
        Self(random_weights((inputs, settings.bottom_units)))
    }

    pub fn fits(&self, inputs: usize, settings: &Settings) -> bool {
        self.0.dim() == (inputs, settings.bottom_units) && self.0.iter().all(|x| x.is_finite())
    }

    /// The weights' bits, which no other party can guess.
    pub fn bits(&self) -> Array2<u64> {
        self.0.mapv(f64::to_bits)
    }

    pub fn activations(&self, inputs: &Array2<f64>) -> Array2<f64> {
        inputs.dot(&self.0).mapv_into(f64::tanh)
    }

    /// Takes a step, given the errors of the batch's activations.
    pub fn descend(&mut self, batch: &Batch, activations: &Array2<f64>, errors: Array2<f64>) {
        self.0.scaled_add(-batch.rate, &batch.inputs.t().dot(&before_tanh(errors, activations)));
    }
}

impl GuestLayers {
    pub fn new(inputs: usize, settings: &Settings) -> Self {
        let units = settings.interactive_units;
        Self {
            bottom: Bottom::new(inputs, settings),
            interactive: random_weights(joint_shape(settings)),
            bias: Array1::zeros(units),
            top: random_weights((units, 1)).remove_axis(Axis(1)),
            top_bias: 0.0,
        }
    }

    pub fn fits(&self, inputs: usize, settings: &Settings) -> bool {
        let weights = self.interactive.iter().chain(&self.bias).chain(&self.top);
        self.bottom.fits(inputs, settings)
            && self.interactive.dim() == joint_shape(settings)
            && [self.bias.len(), self.top.len()] == [settings.interactive_units; 2]
            && weights.chain([&self.top_bias]).all(|x| x.is_finite())
    }

    /// The scores before the sigmoid, given the host's term of the interactive layer.
    pub fn scores(&self, inputs: &Array2<f64>, host_term: Array2<f64>) -> Array1<f64> {
        self.hidden(&self.bottom.activations(inputs), host_term).dot(&self.top) + self.top_bias
    }

    /// Takes a step. Gives the batch's loss before it, and the errors of the host's term.
    pub fn descend(&mut self, batch: &Batch, host_term: Array2<f64>) -> (f64, Array2<f64>) {
        let activations = self.bottom.activations(&batch.inputs);
        let hidden = self.hidden(&activations, host_term);
        let scores = hidden.dot(&self.top) + self.top_bias;
        let top_errors = scores.mapv(sigmoid) - &batch.labels;
        let errors = before_tanh(&top_errors.view().insert_axis(Axis(1)) * &self.top, &hidden);

        self.bottom.descend(batch, &activations, errors.dot(&self.interactive.t()));
        self.interactive.scaled_add(-batch.rate, &activations.t().dot(&errors));
        self.bias.scaled_add(-batch.rate, &errors.sum_axis(Axis(0)));
        self.top.scaled_add(-batch.rate, &top_errors.dot(&hidden));
        self.top_bias -= batch.rate * top_errors.sum();
        (log_loss(&scores, &batch.labels), errors)
    }

    fn hidden(&self, activations: &Array2<f64>, host_term: Array2<f64>) -> Array2<f64> {
        (host_term + activations.dot(&self.interactive) + &self.bias).mapv_into(f64::tanh)
    }
}

fn before_tanh(errors: Array2<f64>, activations: &Array2<f64>) -> Array2<f64> {
    errors * activations.mapv(|activation| 1.0 - activation * activation)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Algorithm;

    #[test]
    fn a_step_follows_the_slope_of_the_loss() {
        const NUDGE: f64 = 1e-6;
        let layers = GuestLayers::new(3, &Settings::new(Algorithm::Neural));
        let labels = Array1::from(vec![0.0, 1.0, 1.0, 0.0]);
        let batch = Batch { inputs: random_weights((4, 3)), labels, rate: 1.0 };
        let (term, mut stepped) = (random_weights((4, 8)), layers.clone());
        let (loss, errors) = stepped.descend(&batch, term.clone());
        let slope = |layers: &GuestLayers, term| {
            (log_loss(&layers.scores(&batch.inputs, term), &batch.labels) - loss) / NUDGE
        };

        let weights: [fn(&mut GuestLayers) -> &mut f64; 5] = [
            |layers| &mut layers.bottom.0[(1, 2)],
            |layers| &mut layers.interactive[(3, 4)],
            |layers| &mut layers.bias[5],
            |layers| &mut layers.top[6],
            |layers| &mut layers.top_bias,
        ];
        for weight in weights {
            let mut nudged = layers.clone();
            let step = *weight(&mut nudged) - *weight(&mut stepped);
            *weight(&mut nudged) += NUDGE;
            assert!((slope(&nudged, term.clone()) - step).abs() < 1e-4);
        }
        let mut nudged = term;
        nudged[(2, 7)] += NUDGE;
        assert!((slope(&layers, nudged) - errors[(2, 7)]).abs() < 1e-4);
    }
}
