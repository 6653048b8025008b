//! RCC-PDTE's comparison (section 3.1), and the compression of its query (section 4.3).
//!
//! Ciphertext `j` holds bit `j` of every codeword: a slot for each feature and level, repeated so
//! that each repetition can meet another threshold.

use anyhow::Result;
use rayon::prelude::*;
use silentwood_bfv::Ciphertext;
use silentwood_bfv::linear::reduce;
use silentwood_core::codeword::{self, ConstantWeightCode};
use silentwood_core::key::Key;
use silentwood_core::schema::Schema;

use super::evaluator::Evaluator;
use super::{Paths, Variant};

/// Where the codewords and the thresholds lie.
pub struct Layout {
    pub degree: usize,
    pub code: ConstantWeightCode,
    /// The bits of a key.
    pub levels: usize,
    pub compressed: bool,
    /// The slots from one repetition to the next.
    gap: usize,
    repetitions: usize,
    /// Layer `n` holds threshold `n` of each feature that has so many. A repetition takes a layer.
    layers: Vec<Vec<Comparison>>,
}

struct Comparison {
    /// Its index among the thresholds.
    index: usize,
    feature: usize,
    /// The lowest key that passes.
    least: Key,
}

impl Layout {
    /// `None` if one repetition does not fit a row of slots.
    pub fn new(degree: usize, schema: &Schema, paths: &Paths, variant: Variant) -> Option<Self> {
        let bits = schema.precision.bits();
        // Words of 24, 37 and 64 bits; the last fits the paper's 64 ciphertexts at 32 bits.
        let code = ConstantWeightCode::shortest(bits, bits as usize / 4, 64)?;
        let compressed = variant == Variant::Compression;
        let width = schema.features.len() * bits as usize;
        let gap = if compressed { width.next_power_of_two() } else { width };
        let repetitions = degree / 2 / gap * if compressed { 2 } else { 1 };

        let mut layers = Vec::<Vec<_>>::new();
        let mut counts = vec![0; schema.features.len()];
        for (index, &(feature, last_left)) in paths.thresholds.iter().enumerate() {
            layers.resize_with(layers.len().max(counts[feature] + 1), Vec::new);
            layers[counts[feature]].push(Comparison { index, feature, least: last_left + 1 });
            counts[feature] += 1;
        }
        layers.iter_mut().for_each(|layer| layer.sort_by_key(|comparison| comparison.feature));
        let levels = bits as usize;
        (repetitions > 0).then_some(Self {
            degree,
            code,
            levels,
            compressed,
            gap,
            repetitions,
            layers,
        })
    }

    pub fn row(&self) -> usize {
        self.degree / 2
    }

    /// What a comparison gives if it holds: the factorial of the weight. Dividing is left to a
    /// later plaintext product, where it is free.
    pub fn truth(&self) -> u64 {
        (1..=self.code.weight as u64).product()
    }

    /// The slots of the client's ciphertexts. Compressed, each repetition holds another bit of the
    /// words (Algorithm 3).
    pub fn query(&self, keys: &[Key]) -> Vec<Vec<u32>> {
        let bits_each = if self.compressed { self.repetitions } else { 1 };
        let mut query = vec![vec![0; self.degree]; self.code.length.div_ceil(bits_each)];
        for (feature, &key) in keys.iter().enumerate() {
            for level in 0..self.levels {
                for bit in self.code.ones(codeword::point(key, self.levels as u32, level)) {
                    for repetition in (bit % bits_each..self.repetitions).step_by(bits_each) {
                        query[bit / bits_each][self.slot(repetition, feature) + level] = 1;
                    }
                }
            }
        }
        query
    }

    /// For each threshold, a ciphertext modulo `primes` primes with its result in the first slot.
    pub fn compare(
        &self,
        evaluator: &Evaluator,
        mut query: Vec<Ciphertext>,
        primes: usize,
    ) -> Result<Vec<Ciphertext>> {
        if self.compressed {
            query = self.decompress(evaluator, query)?;
        }
        let batch = |layers: &[Vec<Comparison>]| -> Result<Vec<_>> {
            let equal = self.equal(evaluator, self.shared_ones(evaluator, &query, layers))?;
            let results = evaluator.fold(evaluator.keep_primes(equal, primes), 1, self.levels)?;
            let align = |(repetition, layer): (_, &Vec<_>)| {
                self.align(evaluator, &results, repetition, layer)
            };
            layers.par_iter().enumerate().map(align).collect()
        };
        let batches =
            self.layers.par_chunks(self.repetitions).map(batch).collect::<Result<Vec<_>>>()?;
        let mut results: Vec<_> = batches.into_iter().flatten().flatten().collect();
        results.sort_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// The repetitions that meet a threshold.
    pub fn used_repetitions(&self) -> usize {
        self.repetitions.min(self.layers.len())
    }

    fn slot(&self, repetition: usize, feature: usize) -> usize {
        repetition * self.gap + feature * self.levels
    }

    /// Restores one ciphertext per bit: rotations bring the bit to each repetition, and masks pick
    /// it there.
    fn decompress(&self, evaluator: &Evaluator, query: Vec<Ciphertext>) -> Result<Vec<Ciphertext>> {
        let per_row = self.repetitions / 2;
        let mask = |repetition| {
            let slots = self.slot(repetition, 0)..self.slot(repetition + 1, 0);
            evaluator.plaintext(slots.map(|slot| (slot, 1)), query[0].primes())
        };
        let masks: Vec<_> = (0..self.used_repetitions()).into_par_iter().map(mask).collect();
        let turns = |first: Ciphertext| -> Result<Vec<_>> {
            let mut turns = vec![first];
            while turns.len() < per_row {
                turns.push(evaluator.left(turns[turns.len() - 1].clone(), self.gap)?);
            }
            Ok(turns)
        };
        let restore = |(number, compressed): (usize, &Ciphertext)| -> Result<Vec<_>> {
            let (plain, swapped) = rayon::join(
                || turns(compressed.clone()),
                || turns(evaluator.swap_rows(compressed)),
            );
            let turns = [plain?, swapped?];
            let bit = |from: usize| {
                let terms = masks.iter().enumerate().map(|(to, mask)| {
                    let swaps = usize::from(from / per_row != to / per_row);
                    (mask, &turns[swaps][(from + self.repetitions - to) % per_row])
                });
                evaluator.multiply_accumulate(&terms.collect::<Vec<_>>())
            };
            let count = self.repetitions.min(self.code.length - number * self.repetitions);
            Ok((0..count).into_par_iter().map(bit).collect())
        };
        let restored = query.par_iter().enumerate().map(restore).collect::<Result<Vec<_>>>()?;
        Ok(restored.into_iter().flatten().collect())
    }

    /// In each slot, the ones that the point encoding shares with the range encoding.
    fn shared_ones(
        &self,
        evaluator: &Evaluator,
        query: &[Ciphertext],
        layers: &[Vec<Comparison>],
    ) -> Ciphertext {
        let mut ones = vec![Vec::new(); self.code.length];
        for (repetition, layer) in layers.iter().enumerate() {
            for &Comparison { feature, least, .. } in layer {
                for level in 0..self.levels {
                    let node = codeword::range(least, self.levels as u32, level);
                    for bit in node.into_iter().flat_map(|node| self.code.ones(node)) {
                        ones[bit].push((self.slot(repetition, feature) + level, 1));
                    }
                }
            }
        }
        let encode = |ones| evaluator.plaintext(ones, query[0].primes());
        let plaintexts: Vec<_> = ones.into_par_iter().map(encode).collect();
        evaluator.multiply_accumulate(&plaintexts.iter().zip(query).collect::<Vec<_>>())
    }

    /// Figure 2's `is_equal`: the product of `shared - i`, for each `i` below the weight.
    fn equal(&self, evaluator: &Evaluator, shared: Ciphertext) -> Result<Ciphertext> {
        let factor = |i| {
            let mut factor = shared.clone();
            evaluator.add_constant(&mut factor, reduce(-(i as i64)));
            factor
        };
        let mut factors: Vec<_> = (0..self.code.weight).map(factor).collect();
        while factors.len() > 1 {
            let pairs = factors.par_chunks(2);
            factors =
                pairs.map(|pair| evaluator.product(&pair[0], &pair[1])).collect::<Result<_>>()?;
        }
        Ok(factors.remove(0))
    }

    /// The rotation per node. Each starts from the one before, so most take one key switch.
    fn align(
        &self,
        evaluator: &Evaluator,
        results: &Ciphertext,
        repetition: usize,
        layer: &[Comparison],
    ) -> Result<Vec<(usize, Ciphertext)>> {
        let (mut turned, mut first) = match self.slot(repetition, 0) < self.row() {
            true => (results.clone(), 0),
            false => (evaluator.swap_rows(results), self.row()),
        };
        let mut aligned = Vec::new();
        for comparison in layer {
            let slot = self.slot(repetition, comparison.feature);
            turned = evaluator.left(turned, slot - first)?;
            first = slot;
            aligned.push((comparison.index, turned.clone()));
        }
        Ok(aligned)
    }
}
