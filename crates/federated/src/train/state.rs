//! All that a party keeps between epochs.

use ndarray::{Array1, Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::layers::{Bottom, GuestLayers, random_weights};
use super::range::WEIGHT_BITS;
use super::scaling::Scaling;
use crate::scheme::field::{self, MODULUS};
use crate::{Algorithm, Data, Error, Role, Settings};

pub const DAMAGED: Error = Error::State { fault: "it is damaged; restore it, or train again" };

/// Names the run that did a state's last epoch. It is zero before the first.
pub type Run = [u8; 16];

/// A party's weights or shares after some epochs: what a checkpoint holds. Secret, but keyless.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub(super) settings: Settings,
    pub(super) role: Role,
    pub(super) run: Run,
    pub(super) epochs: u32,
    pub(super) rows: usize,
    pub(super) scaling: Scaling,
    pub(super) weights: Weights,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Weights {
    /// One for each of the party's inputs.
    Coefficients(Array1<f64>),
    /// Its shares of its own coefficients and of its peer's, which it has none of at first.
    Shares { own: Vec<u64>, other: Vec<u64> },
    /// With its share of the weights that join the host's bottom layer to the interactive layer.
    GuestNetwork { layers: GuestLayers, share: Array2<u64> },
    /// With the other share of those.
    HostNetwork { bottom: Bottom, share: Array2<u64> },
}

impl State {
    /// Before the first epoch. A network's weights are drawn here, and not from the common seed: a
    /// guest that knew the host's could undo the layers of the first batch.
    pub fn new(settings: &Settings, data: &Data) -> Result<Self, Error> {
        settings.check()?;
        check_labels(settings, data)?;
        let (role, (rows, columns)) = (data.role(), data.features().dim());
        let inputs = input_count(settings, role, columns);
        let share =
            || random_weights(joint_shape(settings)).mapv(|x| field::encode(x / 2.0, WEIGHT_BITS));
        let weights = match (settings.algorithm, role) {
            (Algorithm::Linear, _) => Weights::Coefficients(Array1::zeros(inputs)),
            (Algorithm::Logistic, _) => Weights::Shares { own: vec![0; inputs], other: Vec::new() },
            (Algorithm::Neural, Role::Guest) => {
                Weights::GuestNetwork { layers: GuestLayers::new(inputs, settings), share: share() }
            }
            (Algorithm::Neural, _) => {
                Weights::HostNetwork { bottom: Bottom::new(inputs, settings), share: share() }
            }
        };
        let scaling = Scaling::new(settings.algorithm, data);
        Ok(Self {
            settings: settings.clone(),
            role,
            run: Run::default(),
            epochs: 0,
            rows,
            scaling,
            weights,
        })
    }

    /// The epochs that are done.
    pub fn epochs(&self) -> u32 {
        self.epochs
    }

    /// Whose it is.
    pub fn role(&self) -> Role {
        self.role
    }

    /// What it is trained with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The indices of the columns that were constant in training. The model ignores them.
    pub fn constant_columns(&self) -> Vec<usize> {
        self.scaling.ignored()
    }

    /// The indices of the constant columns that an older release scaled by their rounding errors.
    /// Any other value in them gives a meaningless score, so such a model is best trained afresh.
    pub fn misscaled_columns(&self) -> Vec<usize> {
        self.scaling.misscaled(self.rows)
    }

    pub(super) fn input_count(&self) -> usize {
        input_count(&self.settings, self.role, self.scaling.columns())
    }

    /// Raw columns as the weights meet them.
    pub(super) fn inputs(&self, features: ArrayView2<f64>) -> Result<Array2<f64>, Error> {
        self.scaling.inputs(features, self.input_count())
    }

    /// Refuses a state that does not hang together, as one from a file may not.
    pub(super) fn check(&self) -> Result<(), Error> {
        let (settings, inputs) = (&self.settings, self.input_count());
        let is_share = |share: &Array2<u64>| {
            share.dim() == joint_shape(settings) && share.iter().all(|&x| x < MODULUS)
        };
        let fits = match (&self.weights, settings.algorithm, self.role) {
            (_, _, Role::Arbiter) => false,
            (Weights::Coefficients(weights), Algorithm::Linear | Algorithm::Logistic, _) => {
                weights.len() == inputs && weights.iter().all(|weight| weight.is_finite())
            }
            (Weights::Shares { own, other }, Algorithm::Logistic, _) => {
                own.len() == inputs && own.iter().chain(other).all(|&share| share < MODULUS)
            }
            (Weights::GuestNetwork { layers, share }, Algorithm::Neural, Role::Guest) => {
                layers.fits(inputs, settings) && is_share(share)
            }
            (Weights::HostNetwork { bottom, share }, Algorithm::Neural, Role::Host) => {
                bottom.fits(inputs, settings) && is_share(share)
            }
            _ => false,
        };
        if fits && self.scaling.is_valid() && settings.check().is_ok() {
            Ok(())
        } else {
            Err(DAMAGED)
        }
    }

    /// Refuses a state that these settings cannot train further on this data.
    pub(super) fn check_for(&self, settings: &Settings, data: &Data) -> Result<(), Error> {
        self.check()?;
        check_labels(settings, data)?;
        let fault = if self.role != data.role() {
            "it is the other party's; give each party its own"
        } else if self.settings != (Settings { epochs: self.settings.epochs, ..settings.clone() }) {
            "it was trained with other settings; change only the epochs, or train again"
        } else if (self.rows, self.scaling.columns()) != data.features().dim() {
            "it was trained on other rows or columns; give the same data, or train again"
        } else {
            return Ok(());
        };
        Err(Error::State { fault })
    }
}

/// The shape of the weights that a network's parties share.
pub fn joint_shape(settings: &Settings) -> (usize, usize) {
    (settings.bottom_units, settings.interactive_units)
}

/// A column of ones carries the guest's intercept, and the bias of each bottom layer.
fn input_count(settings: &Settings, role: Role, columns: usize) -> usize {
    columns + usize::from(role == Role::Guest || settings.algorithm == Algorithm::Neural)
}

fn check_labels(settings: &Settings, data: &Data) -> Result<(), Error> {
    let is_binary = data.labels().into_iter().flatten().all(|&label| label == 0.0 || label == 1.0);
    if is_binary || settings.algorithm == Algorithm::Linear {
        return Ok(());
    }
    Err(Error::Data { fault: "a label is neither 0 nor 1; recode it, or use linear regression" })
}
