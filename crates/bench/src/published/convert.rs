//! Blind code conversion as published (section 4.1): Algorithm 1, and the scores that follow.

use anyhow::Result;
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use silentwood_bfv::Ciphertext;
use silentwood_bfv::linear::{MODULUS, reduce};

use super::budget::Budget;
use super::evaluator::Evaluator;
use super::paths::Paths;
use super::shuffle::Shuffle;
use super::sum_path::Packed;

/// The rounds of Algorithm 1 that share one level of masks. One by one, thirteen rounds would not
/// fit the noise budget of the paper's ring. Pairs give the same order with as many rotations.
pub const ROUNDS_PER_LEVEL: usize = 2;

/// Pads and shuffles each ciphertext. Also returns where each slot went, counted through them all.
pub fn shuffle(
    evaluator: &Evaluator,
    paths: &Paths,
    packed: Vec<Packed>,
    budget: &Budget,
) -> Result<(Vec<Ciphertext>, Vec<usize>)> {
    let (rng, row) = (&mut rand::rng(), evaluator.row());
    let (mut shuffled, mut places) = (Vec::new(), Vec::new());
    for Packed { slots, costs } in packed {
        let length = slots.len().next_power_of_two();
        let start = |slot: usize| (slot + 1 + length - slots.end) % length;
        let shuffle = Shuffle::new(length, rng);
        let offset = shuffled.len() * evaluator.degree();
        places.extend(slots.clone().map(|slot| offset + shuffle.destination(start(slot))));

        // Lines 2 and 3. The padding is not zero.
        let mut constants = vec![1; length];
        slots.clone().for_each(|slot| constants[start(slot)] = paths.slots[slot].right_turns);
        let mut costs = evaluator.fold(costs, length, row)?;
        evaluator.add_plain(&mut costs, &evaluator.encode(&constants.repeat(row / length)));

        for first in (0..length.ilog2() as usize).step_by(ROUNDS_PER_LEVEL) {
            costs = evaluator.keep_primes(costs, budget.shuffle(first));
            costs = run_rounds(evaluator, &costs, &shuffle, first)?;
        }

        // Lines 16 to 18. The mask also blinds, as the random edges of SumPath would.
        let blinds = (0..length).map(|slot| (slot, rng.random_range(1..MODULUS)));
        let mut costs = evaluator.times(&evaluator.plaintext(blinds, costs.primes()), &costs);
        let zeros = paths.trees.len().min(length);
        let filler = |slot| if slot % length < zeros { 0 } else { rng.random_range(1..MODULUS) };
        let mut padding: Vec<u32> = (0..evaluator.degree()).map(filler).collect();
        padding[..length].fill(0);
        padding[length..].shuffle(rng);
        evaluator.add_plain(&mut costs, &evaluator.encode(&padding));
        shuffled.push(costs);
    }
    Ok((shuffled, places))
}

/// Lines 5 to 14, for the rounds of one level. Their bits of a slot's index decide its rotation.
fn run_rounds(
    evaluator: &Evaluator,
    costs: &Ciphertext,
    shuffle: &Shuffle,
    first: usize,
) -> Result<Ciphertext> {
    let rounds = first..shuffle.rounds().min(first + ROUNDS_PER_LEVEL);
    let classes = 1 << rounds.len();
    let class = |class: usize| {
        let members = (0..evaluator.degree()).filter(|slot| (slot >> first) % classes == class);
        let mask = evaluator.plaintext(members.map(|slot| (slot, 1)), costs.primes());
        evaluator
            .left(evaluator.times(&mask, costs), shuffle.rotation(class << first, rounds.clone()))
    };
    let mut parts = (0..classes).into_par_iter().map(class).collect::<Result<Vec<_>>>()?;
    let sum = parts.swap_remove(0);
    Ok(parts.iter().fold(sum, |sum, part| evaluator.sum(sum, part)))
}

/// For each margin, a ciphertext whose first slot is the sum of the leaves that the client marked.
pub fn scores(
    evaluator: &Evaluator,
    paths: &Paths,
    converted: &[Ciphertext],
    places: &[usize],
    margins: usize,
) -> Result<Vec<Ciphertext>> {
    let degree = evaluator.degree();
    let mut leaves = vec![vec![0; converted.len() * degree]; margins];
    for (slot, &place) in paths.slots.iter().zip(places) {
        slot.amounts.iter().for_each(|&(margin, amount)| leaves[margin][place] += amount);
    }
    let score = |leaves: Vec<i64>| {
        let encode = |leaves: &[i64]| {
            evaluator
                .plaintext(leaves.iter().copied().map(reduce).enumerate(), converted[0].primes())
        };
        let plaintexts: Vec<_> = leaves.chunks(degree).map(encode).collect();
        let terms: Vec<_> = plaintexts.iter().zip(converted).collect();
        let length = places.len().next_power_of_two().min(evaluator.row());
        evaluator.fold(evaluator.multiply_accumulate(&terms), 1, length)
    };
    leaves.into_par_iter().map(score).collect()
}
