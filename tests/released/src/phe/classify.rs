//! `silentwood_phe::classify`.

use std::fmt::Debug;

use rand::CryptoRng;
use silentwood_phe::classify::{BayesShape, LinearModel, LinearShape, NaiveBayes};
use silentwood_phe::protocol::Turn;
use silentwood_phe::{Blinding, Error, PackedSecret};

use crate::{Shared, Unwinds};

fn bayes_shape_fields(categories: Vec<usize>, classes: usize, score_bits: u32) -> BayesShape {
    BayesShape { categories, classes, score_bits }
}

fn bayes_shape_client<'k, C: PackedSecret, V: PackedSecret>(
    this: &BayesShape,
    comparing: &'k C,
    values: &'k V,
    rows: &[Vec<usize>],
    rng: &mut dyn CryptoRng,
) -> Result<Turn<'k, Vec<usize>>, Error> {
    BayesShape::client(this, comparing, values, rows, rng)
}

implements!(BayesShape: Shared, Clone, Debug, PartialEq, Eq, Unwinds);

const _: fn(&[f64], &[Vec<Vec<f64>>], u32) -> Result<NaiveBayes, Error> = NaiveBayes::new;
const _: fn(&NaiveBayes) -> &BayesShape = NaiveBayes::shape;
const _: fn(&NaiveBayes, &[usize]) -> Result<usize, Error> = NaiveBayes::predict;

fn naive_bayes_owner<'k, C: Blinding, V: Blinding>(
    this: &'k NaiveBayes,
    comparing: &'k C,
    values: &'k V,
    rows: usize,
) -> Result<Turn<'k, ()>, Error> {
    NaiveBayes::owner(this, comparing, values, rows)
}

implements!(NaiveBayes: Shared, Unwinds);

const _: fn(LinearShape, Vec<(Vec<i64>, i64)>) -> Result<LinearModel, Error> = LinearModel::new;
const _: fn(&LinearModel) -> LinearShape = LinearModel::shape;
const _: fn(&LinearModel, &[i32]) -> Result<usize, Error> = LinearModel::predict;

fn linear_model_owner<'k, C: Blinding, V: Blinding>(
    this: &'k LinearModel,
    comparing: &'k C,
    values: &'k V,
    rows: usize,
) -> Result<Turn<'k, ()>, Error> {
    LinearModel::owner(this, comparing, values, rows)
}

implements!(LinearModel: Shared, Unwinds);

fn linear_shape_fields(
    features: usize,
    classes: usize,
    largest_feature: u32,
    score_bits: u32,
) -> LinearShape {
    LinearShape { features, classes, largest_feature, score_bits }
}

fn linear_shape_client<'k, C: PackedSecret, V: PackedSecret>(
    this: LinearShape,
    comparing: &'k C,
    values: &'k V,
    rows: &[Vec<i32>],
    rng: &mut dyn CryptoRng,
) -> Result<Turn<'k, Vec<usize>>, Error> {
    LinearShape::client(this, comparing, values, rows, rng)
}

implements!(LinearShape: Shared, Clone, Copy, Debug, PartialEq, Eq, Unwinds);
