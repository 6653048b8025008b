//! The fixed-point format, and the checks that keep products inside a slot.
//!
//! A sum of products is at most the product of its two vectors' lengths. Each party keeps the
//! length of its own vectors within 2^21 steps, so no such sum passes 2^42, of the 2^44 that fit.

use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::link::Link;
use crate::scheme::field;

/// The bits after the point of inputs, activations and errors.
pub const VALUE_BITS: i32 = 12;
/// Those of weights that are shared.
pub const WEIGHT_BITS: i32 = 15;
/// The greatest Euclidean length of a column of a batch.
const LONGEST: f64 = 512.0;
/// Shared weights are not bounded in advance, so their products are checked afterwards. A product
/// that has wrapped is within this of zero once in 128 times.
const LARGEST_PRODUCT: f64 = 1024.0;

/// What can overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Quantity {
    Inputs,
    Scores,
    Layer,
    Errors,
}

/// Notes an overflow and carries on with zeros, so that when a party stops tells its peer nothing.
#[derive(Default)]
pub struct Range {
    overflow: Option<Quantity>,
    /// The first of this party's own columns that was too long. The peer is not told.
    column: Option<usize>,
}

impl Quantity {
    pub fn refuse(overflow: Option<Self>) -> Result<(), Error> {
        let name = |quantity| match quantity {
            Self::Inputs => "a standardised column",
            Self::Scores => "the scores",
            Self::Layer => "the interactive layer",
            Self::Errors => "the back-propagated errors",
        };
        overflow.map_or(Ok(()), |quantity| Err(Error::Overflow { quantity: name(quantity) }))
    }
}

impl Range {
    /// Returns whether `quantity` is in range.
    pub fn check(&mut self, quantity: Quantity, is_in_range: bool) -> bool {
        self.overflow = self.overflow.or((!is_in_range).then_some(quantity));
        is_in_range
    }

    /// Columns that will be summed over the rows of a batch.
    pub fn encode(&mut self, quantity: Quantity, columns: ArrayView2<f64>) -> Array2<u64> {
        let squares = columns.fold_axis(Axis(0), 0.0, |sum, value| sum + value * value);
        let too_long = squares.iter().position(|square| !(..=LONGEST * LONGEST).contains(square));
        if quantity == Quantity::Inputs {
            self.column = self.column.or(too_long);
        }
        if self.check(quantity, too_long.is_none()) {
            columns.mapv(|value| field::encode(value, VALUE_BITS))
        } else {
            Array2::zeros(columns.dim())
        }
    }

    /// Products of values and shared weights.
    pub fn decode(&mut self, quantity: Quantity, products: &Array2<u64>) -> Array2<f64> {
        let values = products.mapv(|residue| field::decode(residue, VALUE_BITS + WEIGHT_BITS));
        if self.check(quantity, values.iter().all(|value| value.abs() <= LARGEST_PRODUCT)) {
            values
        } else {
            Array2::zeros(values.dim())
        }
    }

    /// Fails if one of this party's own columns has overflowed.
    pub fn blame(&self) -> Result<(), Error> {
        self.column.map_or(Ok(()), |column| Err(Error::Outlier { column }))
    }

    /// What has overflowed at either party.
    pub fn agree(&self, peer: &mut Link) -> Result<Option<Quantity>, Error> {
        let theirs = peer.exchange(|link| link.send(&self.overflow), Link::receive)?;
        Ok([self.overflow, theirs].into_iter().flatten().min())
    }
}

/// The factor from a sum of products of two values to a step of a shared weight.
pub fn step_factor(rate: f64) -> f64 {
    rate * 2f64.powi(WEIGHT_BITS - 2 * VALUE_BITS)
}
