//! The cost model: what a layout costs, counted in passes over one residue polynomial.

use std::ops::{Add, Mul};

use super::{Comparison, Parameters};
use crate::linear::{Groups, MODULUS, Shape};
use crate::round::Layout;

/// The server keeps this many bytes of fixed diagonals encoded, and encodes the rest at each use.
const ENCODED_BYTES: usize = 1 << 30;

/// The work of both roles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Number-theoretic transforms.
    pub transforms: usize,
    /// Products of two polynomials, slot by slot.
    pub products: usize,
    /// Products of two ciphertexts, which SEAL does.
    pub ciphertext_products: usize,
    /// Ciphertexts from the client.
    pub uploads: usize,
    /// Ciphertexts from the server.
    pub replies: usize,
    /// The size of both.
    pub bytes: usize,
}

/// The work of each round, for as many rows as it has lanes.
fn rounds(layout: &Layout, parameters: &Parameters) -> [Work; 4] {
    let (compare, paths, leaves) = (&layout.compare, &layout.paths, &layout.leaves);
    let [select_encoded, route_encoded] = encoded_diagonals(layout, parameters);
    let (top, lower) = (parameters.primes, parameters.path_primes);
    let slots = |primes| reply(parameters, primes, MODULUS.into(), parameters.degree);

    let (each_output, bits) = match compare.comparison {
        Comparison::Blind => (
            map(&compare.groups.shape(), top, 0) + slots(top),
            upload(parameters, top) * paths.route.inputs,
        ),
        Comparison::RangeCover => {
            let product = Work { ciphertext_products: 1, ..transforms(5 * top) } + key_switch(top);
            let sum = key_switch(lower) * compare.groups.height.ilog2() as usize;
            (product * (compare.code.weight / 2) + sum, Work::default())
        }
    };
    let first = map(&compare.select, top, select_encoded) + each_output * compare.select.outputs;
    let shuffle = map(&paths.groups.shape(), lower, 0) + slots(lower);
    let second = bits + map(&paths.route, lower, route_encoded) + shuffle * paths.route.outputs;

    let (primes, modulus) = (parameters.leaf_primes, (1 << parameters.limb_bits) - 1);
    let score = (transforms(primes) + products(2 * primes)) * leaves.ciphertexts(1)
        + reply(parameters, primes, modulus, leaves.stride);
    let third = upload(parameters, primes) * leaves.ciphertexts(1) + score * leaves.replies().len();

    let exchange =
        |groups: Groups| upload(parameters, lower) + map(&groups.shape(), lower, 0) + slots(lower);
    let label = layout.label.map_or_else(Work::default, |label| {
        exchange(label.duels) * label.duel_ciphertexts(1)
            + exchange(label.verdicts) * label.verdict_ciphertexts(1)
    });
    [
        upload(parameters, top) * compare.select.inputs + first * layout.shards,
        second * layout.shards,
        third * parameters.limbs,
        label,
    ]
}

/// The work of a query of one row.
pub fn one_row(layout: &Layout, parameters: &Parameters) -> Work {
    rounds(layout, parameters).into_iter().fold(Work::default(), Work::add)
}

/// How many diagonals of each shard's `select` and `route` stay encoded.
pub fn encoded_diagonals(layout: &Layout, parameters: &Parameters) -> [usize; 2] {
    let budget = ENCODED_BYTES / layout.shards / (8 * parameters.degree);
    let select = layout.compare.select.diagonals().min(budget / parameters.primes);
    let left = budget - select * parameters.primes;
    [select, layout.paths.route.diagonals().min(left / parameters.path_primes)]
}

/// What the planner minimises: the cost of a row alone, plus that of a row in a full query.
pub(super) fn objective(layout: &Layout, parameters: &Parameters) -> usize {
    let lanes = [layout.compare.select.lanes.count, layout.paths.route.lanes.count, 1, 1];
    let cost = |(work, lanes): (Work, usize)| {
        // A byte is priced at a gigabit link.
        let cost = work.passes(parameters) * parameters.degree + 20 * work.bytes;
        cost + cost / lanes
    };
    rounds(layout, parameters).into_iter().zip(lanes).map(cost).sum()
}

/// The work of a map, of whose diagonals `encoded` are ready.
pub fn map(shape: &Shape, primes: usize, encoded: usize) -> Work {
    let swaps = shape.distinct_sources().saturating_sub(shape.inputs);
    let rotations =
        shape.distinct_sources() * (shape.babies() - 1) + shape.outputs * (shape.giants() - 1);
    key_switch(primes) * (swaps + rotations)
        + products(2 * primes) * shape.diagonals()
        + transforms(primes + 1) * (shape.diagonals() - encoded)
}

fn key_switch(primes: usize) -> Work {
    transforms((primes + 2) * (primes + 1)) + products(2 * primes * (primes + 1))
}

fn upload(parameters: &Parameters, primes: usize) -> Work {
    let bytes = primes * parameters.prime_bits as usize * parameters.degree / 8;
    Work { uploads: 1, bytes, ..transforms(2 * primes + 1) + products(primes) }
}

fn reply(parameters: &Parameters, primes: usize, plain_modulus: u64, coefficients: usize) -> Work {
    let [first, second] = parameters.reply_bits(plain_modulus).map(|bits| bits as usize);
    let bytes = (first * coefficients + second * parameters.degree) / 8;
    Work { replies: 1, bytes, ..transforms(6 * primes + 2) + products(2 * primes) }
}

fn transforms(transforms: usize) -> Work {
    Work { transforms, ..Work::default() }
}

fn products(products: usize) -> Work {
    Work { products, ..Work::default() }
}

impl Work {
    /// Its time, counted in products, which take a quarter of a transform.
    pub fn passes(&self, parameters: &Parameters) -> usize {
        4 * self.transforms
            + self.products
            + 1000 * parameters.primes * self.ciphertext_products
            + 150 * (self.uploads + self.replies)
    }

    fn zip(self, other: Self, join: impl Fn(usize, usize) -> usize) -> Self {
        Self {
            transforms: join(self.transforms, other.transforms),
            products: join(self.products, other.products),
            ciphertext_products: join(self.ciphertext_products, other.ciphertext_products),
            uploads: join(self.uploads, other.uploads),
            replies: join(self.replies, other.replies),
            bytes: join(self.bytes, other.bytes),
        }
    }
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, usize::saturating_add)
    }
}

impl Mul<usize> for Work {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        self.zip(self, |count, _| count.saturating_mul(times))
    }
}
