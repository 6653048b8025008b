//! CAESAR: logistic regression in which coefficients, scores, errors and gradients are all shared.
//!
//! Each party has a key. It multiplies its own columns by its share of a vector in the clear, and
//! by its peer's share under the peer's key. Every product is decrypted into fresh shares before
//! the next, so one multiplication level is enough.

use ndarray::{ArrayView1, ArrayView2, Axis};

use super::batches::Batch;
use super::range::{Quantity, Range, VALUE_BITS, WEIGHT_BITS, step_factor};
use super::sigmoid::{self, OUTPUT_BITS, OUTPUTS};
use super::state::{DAMAGED, Weights};
use super::{Method, Setup, rescale};
use crate::link::Link;
use crate::product::Product;
use crate::scheme::{Evaluator, KeyHolder, field};
use crate::{Error, Role};

pub struct Party {
    holder: KeyHolder,
    evaluator: Evaluator,
    /// Shares of this party's coefficients, and of its peer's.
    own: Vec<u64>,
    other: Vec<u64>,
    /// Shares of the loss and of the scores' excesses, over the epoch's rows so far.
    totals: [u64; 2],
    rows: usize,
}

impl Party {
    pub fn start(
        setup: &Setup,
        own: Vec<u64>,
        mut other: Vec<u64>,
        peer: &mut Link,
    ) -> Result<Self, Error> {
        let other_inputs = setup.inputs_of(peer.peer);
        if setup.epochs_done == 0 {
            other = vec![0; other_inputs];
        } else if other.len() != other_inputs {
            return Err(DAMAGED);
        }
        let rotations = |inputs| {
            setup.batches.rotations(|rows| {
                &Product::new(rows, inputs).rotations() | &Product::new(inputs, rows).rotations()
            })
        };
        let (holder, keys) = KeyHolder::generate(&setup.scheme, &rotations(other_inputs))?;
        let evaluator = peer.exchange(
            |link| link.send_all(&keys),
            |link| link.receive_keys(&setup.scheme, &rotations(own.len())),
        )?;
        Ok(Self { holder, evaluator, own, other, totals: [0; 2], rows: setup.batches.rows })
    }

    /// Shares of this party's matrix times one shared vector, and of its peer's times another.
    fn multiply(
        &self,
        peer: &mut Link,
        (matrix, vector): (ArrayView2<u64>, &[u64]),
        (other_rows, other_vector): (usize, &[u64]),
    ) -> Result<[Vec<u64>; 2], Error> {
        let ours = Product::new(matrix.nrows(), matrix.ncols());
        let theirs = Product::new(other_rows, other_vector.len());
        let encrypted = self.holder.encrypt_all(&theirs.pack(other_vector));
        let inputs = peer.exchange(
            |link| link.send_all(&encrypted),
            |link| link.receive_encrypted(&self.evaluator, ours.inputs()),
        )?;

        let clear = field::product(matrix, ArrayView1::from(vector).insert_axis(Axis(1)));
        let products = ours.multiply(&self.evaluator, matrix, &inputs);
        let (replies, kept) =
            self.evaluator.share(products, &ours.sums(), &clear.column(0).to_vec());
        let sums = theirs.sums();
        let replies =
            peer.exchange(|link| link.send_all(&replies), |link| link.receive_replies(&sums))?;
        Ok([kept, sums.total(&self.holder.decrypt(&replies)?)])
    }

    fn rescale(&self, peer: &mut Link, shares: &[u64], factor: f64) -> Result<Vec<u64>, Error> {
        match peer.role() {
            Role::Guest => rescale::as_evaluator(&self.evaluator, peer, shares, factor),
            _ => rescale::as_holder(&self.holder, peer, shares, factor),
        }
    }
}

impl Method for Party {
    fn step(&mut self, peer: &mut Link, batch: &Batch, range: &mut Range) -> Result<(), Error> {
        let columns = range.encode(Quantity::Inputs, batch.inputs.view());
        let [ours, theirs] =
            self.multiply(peer, (columns.view(), &self.own), (columns.nrows(), &self.other))?;
        let scores: Vec<u64> = ours.iter().zip(theirs).map(|(&a, b)| field::add(a, b)).collect();

        let outputs = match peer.role() {
            Role::Guest => sigmoid::as_guest(&self.evaluator, peer, &scores, &batch.labels)?,
            _ => sigmoid::as_host(&self.holder, peer, &scores)?,
        };
        let outputs = self.rescale(peer, &outputs, 2f64.powi(VALUE_BITS - OUTPUT_BITS))?;
        let mut errors = Vec::new();
        for &[error, loss, excess] in outputs.as_chunks::<OUTPUTS>().0 {
            errors.push(error);
            self.totals = [field::add(self.totals[0], loss), field::add(self.totals[1], excess)];
        }

        // Both parties put the guest's coefficients first.
        let is_host = usize::from(peer.role() == Role::Host);
        let mut gradients =
            self.multiply(peer, (columns.t(), &errors), (self.other.len(), &errors))?;
        gradients.rotate_left(is_host);
        let steps = self.rescale(peer, &gradients.concat(), step_factor(batch.rate))?;
        let mut weights = [&mut self.own, &mut self.other];
        weights.rotate_left(is_host);
        for (weight, step) in weights.into_iter().flatten().zip(steps) {
            *weight = field::subtract(*weight, step);
        }
        Ok(())
    }

    fn take_loss(&mut self, peer: &mut Link, range: &mut Range) -> Result<Option<f64>, Error> {
        let own = std::mem::take(&mut self.totals);
        if peer.role() == Role::Host {
            return peer.send_words(&own).map(|()| None);
        }
        let other = peer.receive_residues(own.len())?;
        let [loss, excesses] =
            [0, 1].map(|n| field::decode(field::add(own[n], other[n]), VALUE_BITS));
        range.check(Quantity::Scores, sigmoid::is_in_range(excesses, self.rows));
        Ok(Some(loss.max(0.0)))
    }

    fn weights(&self) -> Weights {
        Weights::Shares { own: self.own.clone(), other: self.other.clone() }
    }

    /// Each party learns its own coefficients.
    fn finish(&mut self, peer: &mut Link) -> Result<Weights, Error> {
        let missing = peer.exchange(
            |link| link.send_words(&self.other),
            |link| link.receive_residues(self.own.len()),
        )?;
        let join = |(&own, other)| field::decode(field::add(own, other), WEIGHT_BITS);
        Ok(Weights::Coefficients(self.own.iter().zip(missing).map(join).collect()))
    }
}
