//! The cost model: what a layout costs, counted in passes over one residue polynomial.

use std::ops::{Add, Mul};

use super::lock::LockLayout;
use super::parameters::Parameters;
use super::query::{Layout, Round};
use crate::linear::{Groups, MODULUS, Shape};

/// The server keeps this many bytes of fixed diagonals encoded, and encodes the rest at each use.
const ENCODED_BYTES: usize = 1 << 30;
/// A byte on a gigabit link, counted in products of two residues.
pub(super) const BYTE_PRICE: usize = 20;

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

/// How many diagonals of each shard's fixed maps stay encoded.
#[derive(Clone, Copy, Debug)]
pub struct Encoded {
    /// In the compare round.
    pub select: usize,
    /// In the path round.
    pub route: usize,
}

/// The work of a query of one row.
pub fn one_row(layout: &Layout, parameters: &Parameters) -> Work {
    layout.rounds().map(|round| work(round, layout, parameters)).fold(Work::default(), Work::add)
}

/// Spends the server's budget on `select` first.
pub fn encoded_diagonals(layout: &Layout, parameters: &Parameters) -> Encoded {
    let budget = ENCODED_BYTES / layout.shards / (8 * parameters.degree);
    let select = layout.compare.select.diagonals().min(budget / parameters.primes);
    let left = budget - select * parameters.primes;
    Encoded { select, route: layout.paths.route.diagonals().min(left / parameters.path_primes) }
}

/// What the planner minimises: the cost of a row alone, plus that of a row in a full query.
pub(crate) fn objective(layout: &Layout, parameters: &Parameters) -> usize {
    prices(layout, parameters).map(|(price, lanes)| price + price / lanes).sum()
}

/// The cost of a row in a query that fills all lanes.
pub(super) fn row_in_full_query(layout: &Layout, parameters: &Parameters) -> usize {
    prices(layout, parameters).map(|(price, lanes)| price / lanes).sum()
}

/// The cost of each round, and the rows that share it.
fn prices(layout: &Layout, parameters: &Parameters) -> impl Iterator<Item = (usize, usize)> {
    layout.rounds().map(|round| {
        let lanes = match round {
            Round::Compare => layout.compare.select.lanes.count,
            Round::Paths => layout.paths.route.lanes.count,
            _ => 1,
        };
        let work = work(round, layout, parameters);
        (work.passes(parameters) * parameters.degree + BYTE_PRICE * work.bytes, lanes)
    })
}

/// The work of a round, for as many rows as it has lanes.
fn work(round: Round, layout: &Layout, parameters: &Parameters) -> Work {
    let Layout { shards, compare, paths, leaves, .. } = layout;
    let (top, lower) = (parameters.primes, parameters.path_primes);
    let encoded = encoded_diagonals(layout, parameters);
    let blind = |groups: Groups, primes| {
        map(&groups.shape(), primes, 0)
            + reply(parameters, primes, MODULUS.into(), parameters.degree)
    };
    let select = |each_output: Work| {
        let shard =
            map(&compare.select, top, encoded.select) + each_output * compare.select.outputs;
        upload(parameters, top) * compare.select.inputs + shard * *shards
    };
    let route = || {
        let shuffles = blind(paths.groups, lower) * paths.route.outputs;
        (map(&paths.route, lower, encoded.route) + shuffles) * *shards
    };
    let exchange = |groups| upload(parameters, lower) + blind(groups, lower);

    let unguarded = match round {
        Round::Compare => select(blind(compare.groups, top)),
        Round::Paths => upload(parameters, top) * paths.route.inputs * *shards + route(),
        Round::RangeCover => {
            let product = Work { ciphertext_products: 1, ..transforms(5 * top) } + key_switch(top);
            let sum = key_switch(lower) * compare.groups.height.ilog2() as usize;
            select(product * (compare.code.weight / 2) + sum) + route()
        }
        Round::Leaves => {
            let (primes, modulus) = (parameters.leaf_primes, (1 << parameters.limb_bits) - 1);
            let marks = upload(parameters, primes) * leaves.ciphertexts(1);
            let score = (transforms(primes) + products(2 * primes)) * leaves.ciphertexts(1)
                + reply(parameters, primes, modulus, leaves.stride);
            (marks + score * leaves.replies().len()) * parameters.limbs
        }
        Round::Duels(label) => exchange(label.duels) * label.duel_ciphertexts(1),
        Round::Verdicts(label) => exchange(label.verdicts) * label.verdict_ciphertexts(1),
    };
    layout.lock(round, 1).map_or(unguarded, |layout| unguarded + lock(&layout, parameters))
}

/// The maps of each ciphertext, and turning up its noise.
fn lock(lock: &LockLayout, parameters: &Parameters) -> Work {
    let primes = parameters.primes;
    let output = |shape| {
        map(&shape, primes, 0) + reply(parameters, primes, MODULUS.into(), parameters.degree)
    };
    lock.shapes().map(output).fold(transforms(primes) + products(2 * primes), Work::add)
        * lock.inputs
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
