//! A party's part of a trained model, and joint prediction.

use ndarray::{Array1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::greeting::{Greeting, Purpose};
use super::layers::sigmoid;
use super::range::{Quantity, Range};
use super::state::{DAMAGED, Weights};
use super::{State, neural};
use crate::link::Link;
use crate::scheme::{Rotations, Scheme};
use crate::{Algorithm, Channel, Error, Role};

/// The rows that a network predicts at a time.
const PREDICTION_BATCH: usize = 1024;
/// The step of a regression's term.
const TERM_STEP: f64 = 1.0 / (1 << 16) as f64;

/// What a party saves of a trained model. Secret, and of no use without its peer's part.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part(State);

impl Part {
    pub(super) fn new(state: State) -> Self {
        Self(state)
    }

    /// Whose it is.
    pub fn role(&self) -> Role {
        self.0.role
    }

    /// What it was trained by.
    pub fn algorithm(&self) -> Algorithm {
        self.0.settings.algorithm
    }

    /// This party's columns.
    pub fn columns(&self) -> usize {
        self.0.scaling.columns()
    }

    /// For a regression, the coefficients of this party's raw columns, and its term of the intercept.
    ///
    /// Those of a linear regression's host are in deviations of the label, which it does not know.
    pub fn coefficients(&self) -> Option<(Array1<f64>, f64)> {
        let Weights::Coefficients(weights) = &self.0.weights else { return None };
        Some(self.0.scaling.raw(weights))
    }

    /// Scores rows together with the peer, who gives its columns of the same rows. The guest gets
    /// each row's value, or its probability of label 1.
    pub fn predict(
        &self,
        features: ArrayView2<f64>,
        peer: &mut dyn Channel,
    ) -> Result<Option<Array1<f64>>, Error> {
        self.0.check()?;
        let (inputs, rows) = (self.0.inputs(features)?, features.nrows());
        let peer = &mut Link::to_peer_of(self.role(), peer);
        let greeting =
            Greeting::new(Purpose::Prediction, &self.0.settings, rows, vec![self.0.clone()])?;
        let (state, _) = greeting.exchange(peer)?;

        let (batches, no_keys) =
            (inputs.axis_chunks_iter(Axis(0), PREDICTION_BATCH), Rotations::new());
        let mut range = Range::default();
        let scores = match (state.weights, state.role) {
            // The guest could work the host's term out from the score, so it is not encrypted.
            (Weights::Coefficients(weights), Role::Host) => {
                peer.send_reals(inputs.dot(&weights).mapv_into(rounded))?;
                None
            }
            (Weights::Coefficients(weights), _) => {
                Some(inputs.dot(&weights) + Array1::from(peer.receive_reals(rows)?))
            }
            (Weights::HostNetwork { bottom, share }, _) => {
                let host = neural::Host::new(&Scheme::new()?, &no_keys, bottom, share, peer)?;
                for inputs in batches {
                    host.predict(peer, &inputs.to_owned())?;
                }
                None
            }
            (Weights::GuestNetwork { layers, share }, _) => {
                let guest =
                    neural::Guest::new(&Scheme::new()?, &no_keys, layers.clone(), share, peer)?;
                let mut scores = Vec::new();
                for inputs in batches {
                    let (_, term) = guest.forward(peer, inputs.nrows(), &mut range)?;
                    scores.extend(layers.scores(&inputs.to_owned(), term));
                }
                Some(scores.into())
            }
            (Weights::Shares { .. }, _) => return Err(DAMAGED),
        };
        Quantity::refuse(range.agree(peer)?)?;
        Ok(scores.map(|scores| predictions(&self.0, scores)))
    }
}

/// Exact terms give columns of small integers away to lattice reduction. Rounding hides those with
/// very many combinations, and unlike noise it does not average out over rows that are alike.
pub fn rounded(term: f64) -> f64 {
    (term / TERM_STEP).round() * TERM_STEP
}

/// Values or probabilities, from the guest's state and the sum of both parties' scores.
pub fn predictions(guest: &State, scores: Array1<f64>) -> Array1<f64> {
    match guest.settings.algorithm {
        Algorithm::Linear => scores.mapv_into(|score| guest.scaling.value(score)),
        Algorithm::Logistic | Algorithm::Neural => scores.mapv_into(sigmoid),
    }
}
