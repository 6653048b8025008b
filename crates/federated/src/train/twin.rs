//! The same training with both parties' data in one place, in floating point.

use ndarray::{Array1, Array2, ArrayView2};

use super::State;
use super::batches::{Batch, Deal, Table};
use super::greeting::UNALIGNED;
use super::layers::{Bottom, GuestLayers, log_loss, sigmoid};
use super::part::predictions;
use super::range::WEIGHT_BITS;
use super::state::Weights;
use crate::scheme::field;
use crate::{Algorithm, Data, Error, Role};

/// A model trained in the clear, to compare a joint one with. It protects nothing.
pub struct Twin {
    guest: State,
    host: State,
    model: Model,
    losses: Vec<f64>,
}

enum Model {
    Regression { guest: Array1<f64>, host: Array1<f64> },
    Network { guest: Box<GuestLayers>, host: Bottom, joint: Array2<f64> },
}

impl Twin {
    /// Trains from the same first weights, on the same batches, as a run from these new states.
    pub fn train(guest: (&State, &Data), host: (&State, &Data)) -> Result<Self, Error> {
        let settings = &guest.0.settings;
        for ((state, data), role) in [(guest, Role::Guest), (host, Role::Host)] {
            state.check_for(settings, data)?;
            if (state.role, state.epochs, state.rows) != (role, 0, guest.0.rows) {
                let fault = "a twin takes the guest's and the host's new states, for the same rows";
                return Err(Error::State { fault });
            }
        }
        let tables = [Table::new(guest.0, guest.1)?, Table::new(host.0, host.1)?];
        let mut model = Model::new(guest.0, host.0);
        let epoch = |done| {
            let batches =
                |side: usize| tables[side].batches(settings, Deal::of(settings.algorithm), done);
            let batches = batches(0).zip(batches(1));
            let total: f64 =
                batches.map(|(guest, host)| model.step(settings.algorithm, &guest, &host)).sum();
            guest.0.scaling.loss(total / guest.0.rows as f64)
        };
        let losses = (0..settings.epochs).map(epoch).collect();
        Ok(Self { guest: guest.0.clone(), host: host.0.clone(), model, losses })
    }

    /// The loss of each epoch.
    pub fn losses(&self) -> &[f64] {
        &self.losses
    }

    /// Each row's value, or its probability of label 1.
    pub fn predict(
        &self,
        guest: ArrayView2<f64>,
        host: ArrayView2<f64>,
    ) -> Result<Array1<f64>, Error> {
        if guest.nrows() != host.nrows() {
            return Err(UNALIGNED);
        }
        let (guest_inputs, host_inputs) = (self.guest.inputs(guest)?, self.host.inputs(host)?);
        let scores = match &self.model {
            Model::Regression { guest, host } => guest_inputs.dot(guest) + host_inputs.dot(host),
            Model::Network { guest, host, joint } => {
                guest.scores(&guest_inputs, host.activations(&host_inputs).dot(joint))
            }
        };
        Ok(predictions(&self.guest, scores))
    }
}

impl Model {
    fn new(guest: &State, host: &State) -> Self {
        match (&guest.weights, &host.weights) {
            (
                Weights::GuestNetwork { layers, share },
                Weights::HostNetwork { bottom, share: other },
            ) => {
                let joint = (share + other).mapv(|sum| field::decode(sum, WEIGHT_BITS));
                Self::Network { guest: layers.clone().into(), host: bottom.clone(), joint }
            }
            _ => Self::Regression {
                guest: Array1::zeros(guest.input_count()),
                host: Array1::zeros(host.input_count()),
            },
        }
    }

    /// Gives the batch's loss before the step.
    fn step(&mut self, algorithm: Algorithm, of_guest: &Batch, of_host: &Batch) -> f64 {
        let Batch { labels, rate, .. } = of_guest;
        match self {
            Self::Regression { guest, host } => {
                let scores = of_guest.inputs.dot(guest) + of_host.inputs.dot(host);
                let is_linear = algorithm == Algorithm::Linear;
                let errors =
                    if is_linear { &scores - labels } else { scores.mapv(sigmoid) - labels };
                guest.scaled_add(-rate, &errors.dot(&of_guest.inputs));
                host.scaled_add(-rate, &errors.dot(&of_host.inputs));
                if is_linear { errors.dot(&errors) } else { log_loss(&scores, labels) }
            }
            Self::Network { guest, host, joint } => {
                let activations = host.activations(&of_host.inputs);
                let (loss, errors) = guest.descend(of_guest, activations.dot(joint));
                host.descend(of_host, &activations, errors.dot(&joint.t()));
                joint.scaled_add(-rate, &activations.t().dot(&errors));
                loss
            }
        }
    }
}
