//! The class with the largest `weights · row + bias`, in integers.

use rand::CryptoRng;
use zeroize::Zeroizing;

use crate::protocol::{Argmax, Bracket, Turn};
use crate::wire::{Kind, Pieces};
use crate::{Blinding, Error, PackedSecret, Value};

/// All that a client learns of a [`LinearModel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinearShape {
    /// The length of a row.
    pub features: usize,
    /// The classes: at least two.
    pub classes: usize,
    /// No feature is larger than this, either way.
    pub largest_feature: u32,
    /// The width of a signed score, from 1 to 64 bits.
    pub score_bits: u32,
}

/// The owner's weights. Scale real ones, and the features, to integers first.
pub struct LinearModel {
    shape: LinearShape,
    /// For each class, its weights and its bias.
    classes: Zeroizing<Vec<(Vec<i64>, i64)>>,
}

impl LinearShape {
    /// Starts the client, whose output is a class per row. The rows must fit the slots of `values`.
    pub fn client<'k, C: PackedSecret, V: PackedSecret>(
        self,
        comparing: &'k C,
        values: &'k V,
        rows: &[Vec<i32>],
        rng: &mut dyn CryptoRng,
    ) -> Result<Turn<'k, Vec<usize>>, Error> {
        rows.iter().try_for_each(|row| self.check(row))?;
        let argmax = self.argmax(rows.len()).holder(comparing, values)?;
        let column = |feature: usize| {
            let column: Vec<_> = rows.iter().map(|row| Value::from(row[feature])).collect();
            values.encrypt(&Zeroizing::new(column), rng)
        };
        let columns: Vec<_> = (0..self.features).flat_map(column).collect();
        Ok(argmax.after_sending(Kind::Features, &columns))
    }

    fn check(self, row: &[i32]) -> Result<(), Error> {
        let in_range = row.iter().all(|feature| feature.unsigned_abs() <= self.largest_feature);
        Error::require(
            row.len() == self.features && in_range,
            "a row does not match the model",
            "give every feature, within the shape's `largest_feature`",
        )
    }

    fn argmax(self, batch: usize) -> Argmax {
        let (candidates, bits) = (self.classes, self.score_bits);
        Argmax { bracket: Bracket::Logarithmic, candidates, batch, bits, in_one_ciphertext: false }
    }
}

impl LinearModel {
    /// Takes each class's weights and bias. No row may give a score that overflows the shape.
    pub fn new(shape: LinearShape, classes: Vec<(Vec<i64>, i64)>) -> Result<Self, Error> {
        let model = Self::unchecked(shape, classes);
        let is_whole = model.classes.iter().all(|(weights, _)| weights.len() == shape.features);
        Error::require(
            is_whole && model.classes.len() == shape.classes && shape.classes > 1,
            "the weights do not match the shape",
            "give two or more classes, each with a weight per feature",
        )?;
        let fits = |(weights, bias): &(Vec<i64>, i64)| {
            let weights: i128 = weights.iter().map(|&weight| i128::from(weight).abs()).sum();
            let largest = weights.saturating_mul(shape.largest_feature.max(1).into());
            largest < (1 << (shape.score_bits - 1)) - i128::from(*bias).abs()
        };
        Error::require(
            (1..=64).contains(&shape.score_bits) && model.classes.iter().all(fits),
            "a score could overflow",
            "raise `score_bits`, to at most 64, or scale the weights down",
        )?;
        Ok(model)
    }

    /// For a caller that bounds the scores itself.
    pub(super) fn unchecked(shape: LinearShape, classes: Vec<(Vec<i64>, i64)>) -> Self {
        Self { shape, classes: Zeroizing::new(classes) }
    }

    /// What a client needs.
    pub fn shape(&self) -> LinearShape {
        self.shape
    }

    /// The class of a row, in the clear.
    pub fn predict(&self, row: &[i32]) -> Result<usize, Error> {
        self.shape.check(row)?;
        let score = |&class: &usize| {
            let (weights, bias) = &self.classes[class];
            let products = weights.iter().zip(row).map(|(&w, &x)| i128::from(w) * i128::from(x));
            products.sum::<i128>() + i128::from(*bias)
        };
        Ok((0..self.classes.len()).rev().max_by_key(score).unwrap_or(0))
    }

    /// Starts the owner, for a client with these keys and this many rows.
    pub fn owner<'k, C: Blinding, V: Blinding>(
        &'k self,
        comparing: &'k C,
        values: &'k V,
        rows: usize,
    ) -> Result<Turn<'k, ()>, Error> {
        let (shape, argmax) = (self.shape, self.shape.argmax(rows));
        argmax.ring(comparing, values)?;
        let len = shape.features.saturating_mul(values.fresh_len(rows));
        Ok(Turn::wait(Kind::Features, len, move |columns, rng| {
            let columns = Pieces(columns).read(values, rows, shape.features)?;
            let score = |(weights, bias): &(Vec<i64>, i64)| {
                let weights: Vec<_> = weights.iter().map(|&weight| Value::from(weight)).collect();
                let weights = Zeroizing::new(weights);
                let terms: Vec<_> = columns.iter().zip(weights.chunks(1)).collect();
                let sum = values.sum_of_products(&terms, shape.score_bits);
                values.add_plain(&sum, &Zeroizing::new(vec![Value::from(*bias); rows]))
            };
            let scores: Vec<_> = self.classes.iter().map(score).collect();
            argmax.evaluator(comparing, values, &scores, rng)
        }))
    }
}
