//! MultiplyPath (section 3.2), the paper's baseline.
//!
//! Paths share their prefixes, and a node's left edge follows from its right one by a subtraction.
//! So there is one ciphertext product per node, where the paper counts one per edge of each path.

use anyhow::Result;
use rayon::prelude::*;
use silentwood_bfv::linear::{MODULUS, reduce};
use silentwood_bfv::modular::inverse;
use silentwood_bfv::{Ciphertext, Poly};

use super::budget::Budget;
use super::evaluator::Evaluator;
use super::paths::{Kind, Paths, Step};

/// For each margin, a ciphertext whose first slot is the sum of the leaves that the row reaches.
///
/// The first slot of a threshold's result is `truth` if the key passes, and otherwise zero.
pub fn scores(
    evaluator: &Evaluator,
    paths: &Paths,
    results: &[Ciphertext],
    truth: u64,
    budget: &Budget,
    margins: usize,
) -> Result<Vec<Ciphertext>> {
    let zero = evaluator.times(&evaluator.constant(0, budget.nodes), &results[0]);
    let mut one = zero.clone();
    evaluator.add_constant(&mut one, 1);
    let zeros = vec![evaluator.keep_primes(zero, budget.products(0)); margins];
    let factors = |primes| [truth as i64, -1].map(|value| evaluator.constant(value, primes));
    let walk = Walk {
        evaluator,
        results,
        budget,
        factors: (1..=budget.nodes).map(factors).collect(),
        inverse_truth: inverse(truth, MODULUS.into()) as i64,
    };
    let add_tree =
        |mut sums: Vec<_>, tree| walk.add(&mut sums, tree, one.clone(), 0).map(|()| sums);
    let add_sums = |sums: Vec<_>, others: Vec<_>| {
        Ok(sums.into_iter().zip(&others).map(|(sum, other)| evaluator.sum(sum, other)).collect())
    };
    paths
        .trees
        .par_iter()
        .try_fold(|| zeros.clone(), add_tree)
        .try_reduce(|| zeros.clone(), add_sums)
}

struct Walk<'a> {
    evaluator: &'a Evaluator<'a>,
    results: &'a [Ciphertext],
    budget: &'a Budget,
    /// The truth and -1, modulo one prime, two primes and so on.
    factors: Vec<[Poly; 2]>,
    inverse_truth: i64,
}

impl Walk<'_> {
    /// Adds the leaves below `step`. `reached` is the truth to the power `depth`, or zero.
    fn add(
        &self,
        sums: &mut [Ciphertext],
        step: &Step,
        reached: Ciphertext,
        depth: u32,
    ) -> Result<()> {
        let evaluator = self.evaluator;
        let primes = self.budget.products(step.height).min(reached.primes());
        let reached = evaluator.keep_primes(reached, primes);
        match &step.kind {
            Kind::Leaf(amounts) => {
                for &(margin, amount) in amounts {
                    let divide = |value, _| i64::from(reduce(value * self.inverse_truth));
                    let leaf = evaluator.constant((0..depth).fold(amount, divide), primes);
                    evaluator.add_to(&mut sums[margin], &evaluator.times(&leaf, &reached));
                }
                Ok(())
            }
            Kind::Test(threshold, children) => {
                let result = evaluator.keep_primes(self.results[*threshold].clone(), primes);
                let right =
                    if depth == 0 { result } else { evaluator.product(&reached, &result)? };
                let [truth, minus] = &self.factors[primes - 1];
                let left = evaluator.multiply_accumulate(&[(truth, &reached), (minus, &right)]);
                self.add(sums, &children[0], left, depth + 1)?;
                self.add(sums, &children[1], right, depth + 1)
            }
        }
    }
}
