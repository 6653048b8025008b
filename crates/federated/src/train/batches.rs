//! Which rows share a step. Every party works that out alike, from the settings.

use ndarray::{Array1, Array2, Axis};
use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};

use super::State;
use crate::scheme::Rotations;
use crate::{Algorithm, Data, Error, Settings};

/// The sizes of an epoch's batches.
#[derive(Clone, Copy)]
pub struct Batches {
    pub rows: usize,
    count: usize,
}

/// How the rows are dealt into batches from one epoch to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Deal {
    /// Every epoch has the batches of the first.
    Once,
    EachEpoch,
}

/// A party's rows, as its weights meet them.
pub struct Table {
    inputs: Array2<f64>,
    labels: Array1<f64>,
}

/// Some of those rows.
pub struct Batch {
    pub inputs: Array2<f64>,
    /// All zero for the host.
    pub labels: Array1<f64>,
    /// What the sum of the rows' gradients is multiplied by.
    pub rate: f64,
}

impl Batches {
    pub fn new(rows: usize, most: usize) -> Self {
        Self { rows, count: rows.div_ceil(most) }
    }

    /// The rows of the smallest batch.
    pub fn least(self) -> usize {
        self.rows / self.count
    }

    pub fn sizes(self) -> impl Iterator<Item = usize> {
        let (least, longer) = (self.least(), self.rows % self.count);
        (0..self.count).map(move |number| least + usize::from(number < longer))
    }

    /// The keys for batches of either size.
    pub fn rotations(self, needed: impl Fn(usize) -> Rotations) -> Rotations {
        &needed(self.least()) | &needed(self.rows.div_ceil(self.count))
    }
}

impl Deal {
    /// A linear gradient gives its party one equation per column in a batch's labels. The same
    /// batch gives the same equations again, where new batches would add up to all the labels. The
    /// other algorithms open no sum over a batch.
    pub fn of(algorithm: Algorithm) -> Self {
        if algorithm == Algorithm::Linear { Self::Once } else { Self::EachEpoch }
    }
}

impl Table {
    pub fn new(state: &State, data: &Data) -> Result<Self, Error> {
        let labels = data.labels().map(|labels| state.scaling.labels(labels));
        let labels = labels.unwrap_or_else(|| Array1::zeros(state.rows));
        Ok(Self { inputs: state.inputs(data.features())?, labels })
    }

    /// The batches that follow `epochs` whole epochs.
    pub fn batches(
        &self,
        settings: &Settings,
        deal: Deal,
        epochs: u32,
    ) -> impl Iterator<Item = Batch> {
        let epochs = if deal == Deal::Once { 0 } else { epochs };
        let mut seed = [0; 32];
        seed[..8].copy_from_slice(&settings.seed.to_le_bytes());
        seed[8..12].copy_from_slice(&epochs.to_le_bytes());
        // Unlike a library's shuffle, this order is the same in every build.
        let (mut rng, rows) = (ChaCha20Rng::from_seed(seed), self.labels.len());
        let mut order: Vec<(u64, usize)> = (0..rows).map(|row| (rng.next_u64(), row)).collect();
        order.sort_unstable();

        let (mut order, rate) = (order.into_iter(), settings.learning_rate);
        Batches::new(rows, settings.batch_size).sizes().map(move |size| {
            let rows: Vec<usize> = order.by_ref().take(size).map(|(_, row)| row).collect();
            Batch {
                inputs: self.inputs.select(Axis(0), &rows),
                labels: self.labels.select(Axis(0), &rows),
                rate: rate / size as f64,
            }
        })
    }
}
