//! SumPath (section 3.2), packed with a rotation per path.

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use silentwood_bfv::linear::MODULUS;
use silentwood_bfv::modular::inverse;
use silentwood_bfv::{Ciphertext, Poly};

use super::evaluator::Evaluator;
use super::paths::{Kind, Paths, Step};

/// The costs of a run of slots. The last lies first in the row, and the others wrap around before
/// it. Each still lacks its number of right turns, which the server adds in the clear.
pub struct Packed {
    pub slots: Range<usize>,
    pub costs: Ciphertext,
}

/// Packs the costs of all paths, a row of slots to a ciphertext modulo `primes` primes.
pub fn pack(
    evaluator: &Evaluator,
    paths: &Paths,
    results: Vec<Ciphertext>,
    truth: u64,
    primes: usize,
) -> Result<Vec<Packed>> {
    let first =
        evaluator.plaintext([(0, inverse(truth, MODULUS.into()) as u32)], results[0].primes());
    let isolate = |result| evaluator.keep_primes(evaluator.times(&first, &result), primes);
    let bits: Vec<_> = results.into_par_iter().map(isolate).collect();
    let [zero, minus] = [0, -1].map(|value| evaluator.constant(value, primes));
    let walk = Walk { evaluator, zero: evaluator.times(&zero, &bits[0]), bits, minus };

    let ciphertext = |slots: Range<usize>| {
        let shares = runs(slots.clone(), slots.len().div_ceil(rayon::current_num_threads()));
        let share = |share: Range<usize>| {
            let mut packed = walk.zero.clone();
            for tree in &paths.trees {
                packed = walk.append(packed, tree, &walk.zero, &share)?;
            }
            evaluator.left(packed, slots.end - share.end)
        };
        let shares = shares.into_par_iter().map(share).collect::<Result<Vec<_>>>()?;
        let costs = shares.iter().fold(walk.zero.clone(), |sum, share| evaluator.sum(sum, share));
        Ok(Packed { slots, costs })
    };
    runs(0..paths.slots.len(), evaluator.row()).into_iter().map(ciphertext).collect()
}

fn runs(slots: Range<usize>, length: usize) -> Vec<Range<usize>> {
    slots.clone().step_by(length).map(|start| start..slots.end.min(start + length)).collect()
}

struct Walk<'a> {
    evaluator: &'a Evaluator<'a>,
    /// For each threshold, 1 in the first slot if the key passes, and zero elsewhere.
    bits: Vec<Ciphertext>,
    zero: Ciphertext,
    minus: Poly,
}

impl Walk<'_> {
    /// Shifts in the cost of each path below `step` whose slot is in `share`, depth first.
    fn append(
        &self,
        packed: Ciphertext,
        step: &Step,
        cost: &Ciphertext,
        share: &Range<usize>,
    ) -> Result<Ciphertext> {
        let evaluator = self.evaluator;
        if step.new_slots.start.max(share.start) >= step.new_slots.end.min(share.end) {
            return Ok(packed);
        }
        let Kind::Test(threshold, children) = &step.kind else {
            return Ok(evaluator.sum(evaluator.left(packed, 1)?, cost));
        };
        let bit = &self.bits[*threshold];
        let packed = self.append(packed, &children[0], &evaluator.sum(bit.clone(), cost), share)?;
        let right = evaluator.sum(evaluator.times(&self.minus, bit), cost);
        self.append(packed, &children[1], &right, share)
    }
}
