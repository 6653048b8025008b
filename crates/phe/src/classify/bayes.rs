//! Naive Bayes over categories: a linear model of logarithms, on one-hot features.

use rand::CryptoRng;

use super::{LinearModel, LinearShape};
use crate::protocol::Turn;
use crate::{Blinding, Error, PackedSecret};

/// All that a client learns of a [`NaiveBayes`] model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BayesShape {
    /// How many categories each feature has.
    pub categories: Vec<usize>,
    /// The classes: at least two.
    pub classes: usize,
    /// The width of a score, from 8 to 52 bits. Logarithms are rounded to fill it.
    pub score_bits: u32,
}

/// The owner's probabilities.
pub struct NaiveBayes {
    shape: BayesShape,
    linear: LinearModel,
}

impl BayesShape {
    /// Starts the client, with a category per feature in each row. Its output is a class per row.
    pub fn client<'k, C: PackedSecret, V: PackedSecret>(
        &self,
        comparing: &'k C,
        values: &'k V,
        rows: &[Vec<usize>],
        rng: &mut dyn CryptoRng,
    ) -> Result<Turn<'k, Vec<usize>>, Error> {
        let rows = rows.iter().map(|row| self.one_hot(row)).collect::<Result<Vec<_>, _>>()?;
        self.linear().client(comparing, values, &zeroize::Zeroizing::new(rows), rng)
    }

    fn one_hot(&self, row: &[usize]) -> Result<Vec<i32>, Error> {
        let features = row.iter().zip(&self.categories);
        Error::require(
            row.len() == self.categories.len() && features.clone().all(|(own, all)| own < all),
            "a row does not match the model",
            "give every feature one of its categories, counted from 0",
        )?;
        Ok(features.flat_map(|(&own, &all)| (0..all).map(move |n| i32::from(n == own))).collect())
    }

    fn linear(&self) -> LinearShape {
        let (features, classes) = (self.categories.iter().sum(), self.classes);
        LinearShape { features, classes, largest_feature: 1, score_bits: self.score_bits }
    }
}

impl NaiveBayes {
    /// Takes `priors[class]` and `likelihoods[class][feature][category]`.
    ///
    /// Classes whose logarithms are closer than the rounding may change places.
    pub fn new(
        priors: &[f64],
        likelihoods: &[Vec<Vec<f64>>],
        score_bits: u32,
    ) -> Result<Self, Error> {
        let sizes = |class: &Vec<Vec<f64>>| class.iter().map(Vec::len).collect::<Vec<_>>();
        let categories = likelihoods.first().map(sizes).unwrap_or_default();
        let is_whole = likelihoods.iter().all(|class| sizes(class) == categories);
        Error::require(
            is_whole && priors.len() == likelihoods.len() && priors.len() > 1,
            "the classes' tables do not match",
            "give two or more classes, each with a prior and the same features and categories",
        )?;
        let mut all = likelihoods.iter().flatten().flatten().chain(priors);
        Error::require(
            all.all(|&probability| probability > 0.0 && probability <= 1.0),
            "a probability is not above 0 and at most 1",
            "smooth the counts, so that no category is impossible",
        )?;
        // Rounding adds up to a half per term.
        let room = 2f64.powi(score_bits.min(52) as i32 - 1) - (categories.len() + 2) as f64;
        Error::require(
            (8..=52).contains(&score_bits) && room > 0.0,
            "the scores' width is out of range",
            "use 8 to 52 bits, and more of them for more features",
        )?;

        let classes = likelihoods.iter().zip(priors);
        let rarest = |feature: &Vec<f64>| feature.iter().copied().fold(1.0, f64::min).ln();
        let lowest =
            classes.clone().map(|(class, p)| class.iter().map(rarest).sum::<f64>() + p.ln());
        let scale = room / -lowest.fold(-1.0, f64::min);
        let fixed = |probability: &f64| (probability.ln() * scale).round() as i64;
        let weights =
            classes.map(|(class, p)| (class.iter().flatten().map(fixed).collect(), fixed(p)));
        let shape = BayesShape { categories, classes: priors.len(), score_bits };
        Ok(Self { linear: LinearModel::unchecked(shape.linear(), weights.collect()), shape })
    }

    /// What a client needs.
    pub fn shape(&self) -> &BayesShape {
        &self.shape
    }

    /// The class of a row, in the clear and with the same rounding.
    pub fn predict(&self, row: &[usize]) -> Result<usize, Error> {
        self.linear.predict(&self.shape.one_hot(row)?)
    }

    /// Starts the owner, for a client with these keys and this many rows.
    pub fn owner<'k, C: Blinding, V: Blinding>(
        &'k self,
        comparing: &'k C,
        values: &'k V,
        rows: usize,
    ) -> Result<Turn<'k, ()>, Error> {
        self.linear.owner(comparing, values, rows)
    }
}
