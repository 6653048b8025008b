//! A ticket's maps, applied in the clear.

use silentwood_bfv::Seed;

use super::dense::residue;
use super::drawn::Drawn;
use super::maps::SheetMaps;
use super::row::RowBlinding;
use super::words::DrawnWords;
use crate::layout::{Exchange, Round};

/// The maps of one slot of a book, exchange by exchange. Secret.
pub struct TicketMaps(RowBlinding);

/// Those of one exchange, with the masks that the book added. Secret, and for one use.
pub struct ExchangeMap {
    /// `None` in the leaf round, which has `leaf_weights`: by block, seat and level.
    groups: Option<Drawn>,
    leaf_weights: Vec<u64>,
    words: DrawnWords,
    /// What is taken from all that is returned: its mask, less any constant that is not in `groups`.
    masks: Vec<u64>,
}

impl TicketMaps {
    /// Those of the book with this secret seed.
    pub fn new(maps: &SheetMaps, seed: &Seed, slot: usize) -> Self {
        Self(RowBlinding::new(maps, seed, slot))
    }

    /// Draws the next exchange's map, which needs nothing from the client.
    pub fn draw(&mut self, maps: &SheetMaps, exchange: &Exchange) -> ExchangeMap {
        let (row, modulus) = (&mut self.0, exchange.modulus());
        let (mut masks, mut words) = (vec![0; exchange.returned()], DrawnWords::default());
        let less = |masks: &mut [u64], constants: &[u64]| {
            let constants = masks.iter_mut().zip(constants);
            constants.for_each(|(mask, &constant)| *mask = modulus.subtract(*mask, constant));
        };
        let Round::Leaves = exchange.round else {
            row.draw_masks(modulus, &mut masks);
            if let Some(lock) = &exchange.lock {
                let mut rests = vec![0; lock.outputs() - lock.pins()];
                row.draw_words(lock, lock.words, &mut words);
                row.draw_rests(lock, lock.pins(), &mut rests);
                less(&mut masks, &words.pins);
                less(&mut masks[lock.pins()..], &rests);
                let wrapping = Vec::from_iter(row.draw_wrapping(exchange.outputs.len()));
                less(&mut masks[lock.outputs()..], &wrapping);
            }
            let mut drawn = Drawn::new(exchange);
            row.draw(maps, exchange, exchange.outputs.clone(), &mut drawn);
            return ExchangeMap { groups: Some(drawn), leaf_weights: Vec::new(), words, masks };
        };
        let mut leaf_weights = vec![0; masks.len() * exchange.inputs.len()];
        for (block, weights) in leaf_weights.chunks_mut(masks.len() * exchange.height).enumerate() {
            row.draw_leaves(maps, exchange, block, weights);
        }
        row.draw_masks(modulus, &mut masks);
        less(&mut masks, row.score_constants());
        ExchangeMap { groups: None, leaf_weights, words, masks }
    }
}

impl ExchangeMap {
    /// The map of some residues, less the masks.
    pub fn apply(self, maps: &SheetMaps, exchange: &Exchange, inputs: &[u64]) -> Vec<u64> {
        let (Self { groups, leaf_weights, words, mut masks }, modulus) = (self, exchange.modulus());
        let Some(drawn) = groups else {
            let (height, mut sums) = (exchange.height, vec![0u128; masks.len()]);
            for (marks, weights) in
                inputs.chunks(height).zip(leaf_weights.chunks(sums.len() * height))
            {
                for (sum, weights) in sums.iter_mut().zip(weights.chunks(height)) {
                    let terms =
                        weights.iter().zip(marks).map(|(&w, &x)| u128::from(w) * u128::from(x));
                    *sum = terms.fold(*sum, u128::wrapping_add);
                }
            }
            let score = |(sum, mask): (u128, u64)| {
                modulus.subtract((sum % u128::from(modulus.0)) as u64, mask)
            };
            return sums.into_iter().zip(masks).map(score).collect();
        };
        let mut values = maps.wired(exchange, inputs);
        drawn.apply(maps, exchange, &mut values);
        if let Some(lock) = &exchange.lock {
            let mut of_lock = words.apply(maps.kernel, lock, inputs);
            of_lock.iter_mut().for_each(|value| *value = residue(*value));
            values.splice(..0, of_lock);
        }
        let outputs = masks.iter_mut().zip(values);
        outputs.for_each(|(output, value)| {
            *output = modulus.subtract(u64::from(value as u32), *output)
        });
        masks
    }
}
