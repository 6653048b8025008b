//! What the server computes in each round, from ciphertexts to ciphertexts.

use rayon::prelude::*;
use silentwood_bfv::linear::LinearMap;
use silentwood_bfv::{Backend, Ciphertext, Error, EvaluationKeys, LoadedMap, Seed};
use silentwood_core::layout::{Part, ScorePart, Weights, cost, parts, score_parts};
use silentwood_core::plan::{Flips, LeafOrder, Plan, Veil};

use super::ahead::OfMasks;
use crate::agreement::Agreement;

/// A plan, with its fixed maps loaded for each shard.
pub struct Circuit {
    pub agreement: Agreement,
    pub plan: Plan,
    pub backend: Box<dyn Backend>,
    select: Vec<Box<dyn LoadedMap>>,
    route: Vec<Box<dyn LoadedMap>>,
}

/// A client's message, and any work that was done ahead on it.
pub struct Upload {
    pub ciphertexts: Vec<Ciphertext>,
    pub of_masks: OfMasks,
}

/// The randomness of one query. Its maps are either prepared, or drawn when their round comes.
pub struct Blinding {
    comparisons: Option<Vec<FreshMap>>,
    pub paths: PathBlinding,
}

/// What is left of a [`Blinding`] after the compare round.
pub struct PathBlinding {
    rows: usize,
    flips: Flips,
    shuffles: Option<Shuffles>,
}

/// The fresh map of each part of the path round, and where they send each row's leaves.
struct Shuffles {
    maps: Vec<FreshMap>,
    orders: Vec<LeafOrder>,
}

/// A map that blinds and shuffles one ciphertext, once.
struct FreshMap(Box<dyn LoadedMap>);

impl Circuit {
    pub fn new(plan: Plan, agreement: Agreement, backend: Box<dyn Backend>) -> Result<Self, Error> {
        let (layout, parameters) = (agreement.layout(), agreement.parameters());
        let encoded = cost::encoded_diagonals(layout, parameters);
        let load = |map: fn(&Plan, usize) -> LinearMap, primes, encoded| {
            let shards = (0..layout.shards).into_par_iter();
            shards
                .map(|shard| backend.load(map(&plan, shard), primes, encoded))
                .collect::<Result<_, _>>()
        };
        let select = load(Plan::select, parameters.primes, encoded.select)?;
        let route = load(Plan::route, parameters.path_primes, encoded.route)?;
        Ok(Self { agreement, plan, backend, select, route })
    }

    /// Draws the flips, and leaves the maps for later.
    pub fn draw(&self, rows: usize) -> Blinding {
        let flips = self.plan.flips(rows, &mut silentwood_bfv::rng());
        Blinding { comparisons: None, paths: PathBlinding { rows, flips, shuffles: None } }
    }

    /// Draws and encodes everything for a query of one row.
    pub fn prepare(&self) -> Result<Blinding, Error> {
        let mut blinding = self.draw(1);
        if self.agreement.is_blind() {
            blinding.comparisons = Some(self.draw_comparisons(&blinding.paths, true)?);
        }
        blinding.paths.shuffles = Some(self.draw_shuffles(&blinding.paths, true)?);
        Ok(blinding)
    }

    /// The blind comparison: a coin for each place.
    pub fn compare(
        &self,
        query: Upload,
        Blinding { comparisons, paths }: Blinding,
        keys: &EvaluationKeys,
    ) -> Result<(Vec<Ciphertext>, PathBlinding), Error> {
        let draw = || comparisons.map_or_else(|| self.draw_comparisons(&paths, false), Ok);
        let (selected, maps) = rayon::join(|| self.select(query, keys), draw);
        Ok((FreshMap::apply_each(maps?, selected?, keys)?, paths))
    }

    /// The shuffled cost of each leaf, and where each row's leaves went.
    pub fn paths(
        &self,
        bits: &[Ciphertext],
        mut blinding: PathBlinding,
        keys: &EvaluationKeys,
    ) -> Result<(Vec<Ciphertext>, Vec<LeafOrder>), Error> {
        let shards = bits.par_chunks(self.agreement.layout().paths.route.inputs).enumerate();
        let route =
            || flatten(shards.map(|(n, bits)| self.route[n % self.route.len()].apply(bits, keys)));
        let draw =
            || blinding.shuffles.take().map_or_else(|| self.draw_shuffles(&blinding, false), Ok);
        let (routed, shuffles) = rayon::join(route, draw);
        let Shuffles { maps, orders } = shuffles?;
        Ok((FreshMap::apply_each(maps, routed?, keys)?, orders))
    }

    /// The scores, and the veils that mask them if they are not to be revealed.
    pub fn leaves(
        &self,
        marks: &[Ciphertext],
        orders: Vec<LeafOrder>,
    ) -> (Vec<Ciphertext>, Vec<Veil>) {
        let veils = self.plan.veils(orders.len(), &mut silentwood_bfv::rng());
        let (ring, parameters) = (&self.agreement.ring, self.agreement.parameters());
        let by_limb: Vec<_> = marks.chunks(marks.len() / parameters.limbs).collect();
        let score = |part: ScorePart| {
            let (marks, modulus) = (by_limb[part.limb.number], part.limb.modulus);
            let weights = self.plan.leaf_weights(part, &orders, &veils, &mut silentwood_bfv::rng());
            let lift = |Weights { ciphertext, coefficients }| {
                (ring.lift(&coefficients, modulus, parameters.leaf_primes), &marks[ciphertext])
            };
            let lifted: Vec<_> = weights.into_par_iter().map(lift).collect();
            let terms: Vec<_> = lifted.iter().map(|(weights, marks)| (weights, *marks)).collect();
            ring.multiply_accumulate(&terms)
        };
        let parts = score_parts(&self.agreement.layout().leaves, parameters, orders.len());
        (parts.into_par_iter().map(score).collect(), veils)
    }

    /// Puts each ciphertext through a fresh map of its own, which is drawn by its number.
    pub fn blind_each(
        &self,
        inputs: Vec<Ciphertext>,
        draw: impl Fn(usize) -> LinearMap + Sync,
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>, Error> {
        let blind = |(number, input)| self.load(draw(number), false)?.0.apply(&[input], keys);
        flatten(inputs.into_par_iter().enumerate().map(blind))
    }

    /// The fixed map of the compare round, by bundle of rows and then by shard.
    pub(super) fn select(
        &self,
        Upload { ciphertexts, of_masks }: Upload,
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>, Error> {
        let bundles = ciphertexts.chunks(self.agreement.layout().compare.select.inputs);
        let parts = bundles.flat_map(|bundle| self.select.iter().map(move |map| (map, bundle)));
        let mut of_masks = of_masks.into_iter();
        let parts: Vec<_> = parts.map(|(map, bundle)| (map, bundle, of_masks.next())).collect();
        flatten(parts.into_par_iter().map(|(map, bundle, of_masks)| match of_masks {
            Some(of_masks) => map.complete(bundle, of_masks, keys),
            None => map.apply(bundle, keys),
        }))
    }

    /// A shard's `select` of the masks with these seeds, if there is such a shard and it is of use.
    pub fn select_masks(
        &self,
        seeds: &[Seed],
        shard: usize,
        keys: &EvaluationKeys,
    ) -> Option<Vec<Ciphertext>> {
        let map = self.select.get(shard).filter(|map| map.completes_sooner())?;
        let masks = seeds.par_iter().map(|seed| self.agreement.ring.mask_alone(seed));
        map.apply(&masks.collect::<Vec<_>>(), keys).ok()
    }

    fn draw_comparisons(
        &self,
        blinding: &PathBlinding,
        encode: bool,
    ) -> Result<Vec<FreshMap>, Error> {
        let layout = self.agreement.layout();
        let draw = |part| {
            self.load(
                self.plan.blind_comparisons(part, &blinding.flips, &mut silentwood_bfv::rng()),
                encode,
            )
        };
        parts(&layout.compare.select, layout.shards, blinding.rows).par_iter().map(draw).collect()
    }

    fn draw_shuffles(&self, blinding: &PathBlinding, encode: bool) -> Result<Shuffles, Error> {
        let layout = self.agreement.layout();
        let parts = parts(&layout.paths.route, layout.shards, blinding.rows);
        let draw = |part: &Part| {
            let (map, stretches) =
                self.plan.blind_paths(part, &blinding.flips, &mut silentwood_bfv::rng());
            Ok((self.load(map, encode)?, stretches))
        };
        let (maps, stretches) = parts.par_iter().map(draw).collect::<Result<_, Error>>()?;
        Ok(Shuffles { maps, orders: LeafOrder::gather(blinding.rows, &parts, stretches) })
    }

    fn load(&self, map: LinearMap, encode: bool) -> Result<FreshMap, Error> {
        let encoded = if encode { map.shape().diagonals() } else { 0 };
        self.backend.load(map, self.agreement.parameters().path_primes, encoded).map(FreshMap)
    }
}

impl FreshMap {
    fn apply_each(
        maps: Vec<Self>,
        inputs: Vec<Ciphertext>,
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>, Error> {
        flatten(maps.into_par_iter().zip_eq(inputs).map(|(map, input)| map.0.apply(&[input], keys)))
    }
}

fn flatten(
    outputs: impl ParallelIterator<Item = Result<Vec<Ciphertext>, Error>>,
) -> Result<Vec<Ciphertext>, Error> {
    Ok(outputs.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}
