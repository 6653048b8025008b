//! VFL-LinR: each party has its own coefficients in the clear, and an arbiter has the key.
//!
//! A row's residual is the sum of two *terms*: the host's score, and the guest's score less the
//! label. Each party encrypts its term for the other, so both have the encrypted residuals, and
//! multiplies them by its transposed columns. The arbiter decrypts that under a mask.
//!
//! A party's term is one more of its columns. The two extra results add up to the squared error.

use ndarray::{Array1, ArrayView1, Axis, concatenate};
use rayon::prelude::*;

use super::arbiter::{Plan, product};
use super::batches::Batch;
use super::range::{Quantity, Range, VALUE_BITS};
use super::state::Weights;
use super::{Method, Setup};
use crate::link::Link;
use crate::scheme::{Evaluator, field};
use crate::{Error, Role};

pub struct Party<'a> {
    arbiter: Link<'a>,
    evaluator: Evaluator,
    weights: Array1<f64>,
    /// This party's term times the residual, over the epoch's rows so far.
    loss: f64,
}

impl<'a> Party<'a> {
    pub fn start(
        setup: &Setup,
        role: Role,
        weights: Array1<f64>,
        mut arbiter: Link<'a>,
    ) -> Result<Self, Error> {
        let plan = Plan::new(setup);
        plan.send(role, &mut arbiter)?;
        let evaluator = arbiter.receive_keys(&setup.scheme, &plan.rotations())?;
        Ok(Self { arbiter, evaluator, weights, loss: 0.0 })
    }
}

impl Method for Party<'_> {
    fn step(&mut self, peer: &mut Link, batch: &Batch, range: &mut Range) -> Result<(), Error> {
        let (evaluator, (rows, inputs)) = (&self.evaluator, batch.inputs.dim());
        let (product, ring) = (product(inputs, rows), evaluator.ring());
        let columns = range.encode(Quantity::Inputs, batch.inputs.view());
        let term = (batch.inputs.dot(&self.weights) - &batch.labels).insert_axis(Axis(1));
        let term = range.encode(Quantity::Scores, term.view());

        let packed = product.pack(&term.column(0).to_vec());
        let encrypted: Vec<_> = packed.par_iter().map(|slots| evaluator.encrypt(slots)).collect();
        let mut residuals = peer.exchange(
            |link| link.send_all(&encrypted),
            |link| link.receive_whole(evaluator, packed.len()),
        )?;
        for (residuals, slots) in residuals.iter_mut().zip(&packed) {
            ring.add_plain(residuals, &ring.encode_wide(slots));
        }

        let matrix = concatenate![Axis(1), columns, term];
        let (sums, masks) = (product.sums(), field::random(inputs + 1));
        let products = product.multiply(evaluator, matrix.t(), &residuals);
        self.arbiter.send_all(&evaluator.reply(products, &sums, &masks))?;
        evaluator.prepare_encryptions();
        evaluator.prepare_replies();
        let masked = self.arbiter.receive_residues(inputs + 1)?;

        let unmask =
            |(&masked, &mask)| field::decode(field::subtract(masked, mask), 2 * VALUE_BITS);
        let totals: Vec<f64> = masked.iter().zip(&masks).map(unmask).collect();
        self.weights.scaled_add(-batch.rate, &ArrayView1::from(&totals[..inputs]));
        self.loss += totals[inputs];
        Ok(())
    }

    fn take_loss(&mut self, peer: &mut Link, _: &mut Range) -> Result<Option<f64>, Error> {
        let own = std::mem::take(&mut self.loss);
        match peer.role() {
            Role::Guest => Ok(Some(own + peer.receive_reals(1)?[0])),
            _ => peer.send_reals([own]).map(|()| None),
        }
    }

    fn report(&mut self, overflow: Option<Quantity>) -> Result<(), Error> {
        self.arbiter.send(&overflow)
    }

    fn weights(&self) -> Weights {
        Weights::Coefficients(self.weights.clone())
    }
}
