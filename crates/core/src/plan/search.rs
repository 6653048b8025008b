//! Chooses the caps: the cheapest, by the cost model, that the forest fits into.
//!
//! Whether a forest fits is known only by trying, so candidates are tried in order of cost. Block
//! size and shards come first, on a guess of the rest; then the places; then the route.

use super::fitting::{Copies, Places, capacity, distinct_thresholds};
use super::minimum::{MinimumCaps, round_up, steps};
use super::packing::{self, Bin};
use super::splits::Splits;
use crate::layout::{
    Caps, Comparison, DEGREES, Layout, MOST_LANES, WEIGHTS, choose_parameters, cost,
};
use crate::schema::Schema;

/// How many of the most promising outlines are worked out in full.
const FINALISTS: usize = 5;

pub(super) struct Search<'a> {
    pub schema: &'a Schema,
    pub splits: &'a Splits<'a>,
    pub comparison: Comparison,
    pub minimum: &'a MinimumCaps,
    pub range_bits: i32,
}

impl Search<'_> {
    pub fn best(&self) -> Option<Caps> {
        let outlines = self.by_cost(self.rings().into_iter().flat_map(|ring| self.outlines(ring)));
        let finalists = outlines.filter_map(|outline| self.work_out(outline)).take(FINALISTS);
        self.by_cost(finalists).next()
    }

    /// The candidates that have secure parameters, cheapest first.
    fn by_cost<I: Iterator<Item = Caps>>(
        &self,
        candidates: I,
    ) -> impl Iterator<Item = Caps> + use<I> {
        let cost = |caps: Caps| {
            let layout = Layout::new(self.schema, &caps)?;
            Some((cost::objective(&layout, &choose_parameters(&layout)?), caps))
        };
        let mut candidates: Vec<_> = candidates.filter_map(cost).collect();
        candidates.sort_by_key(|(cost, _)| *cost);
        candidates.into_iter().map(|(_, caps)| caps)
    }

    /// Ring degrees, each with a codeword weight.
    fn rings(&self) -> Vec<(usize, usize)> {
        match self.comparison {
            Comparison::Blind => vec![(DEGREES[0], 1)],
            Comparison::RangeCover => {
                DEGREES.iter().flat_map(|&d| WEIGHTS.map(|weight| (d, weight))).collect()
            }
        }
    }

    /// The range cover hands its bits on without the client, so both rounds keep one lane.
    fn lanes(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let most = if self.comparison == Comparison::Blind { MOST_LANES } else { 1 };
        powers_of_two(1, most)
    }

    /// Ways to hold the leaves, with guesses for the other caps.
    fn outlines(&self, (degree, weight): (usize, usize)) -> Vec<Caps> {
        let tests = || self.splits.trees.iter().flatten();
        let trees = self.splits.trees.len().max(self.minimum.trees);
        let least =
            (tests().count() + trees).max(self.minimum.leaves).max(2 * self.minimum.block_size);
        // Cutting trees, and tests of many bits, can take several times the room.
        let most = 4 * least.max(tests().map(|test| test.bits.len()).sum()).max(degree);

        let mut sizes: Vec<_> = self.lanes().map(|lanes| (1, degree / lanes, lanes)).collect();
        sizes.extend(steps(2).take_while(|n| n * degree <= most).map(|n| (1, n * degree, 1)));
        for leaves in powers_of_two(degree, most) {
            sizes.extend(
                steps(2).take_while(|n| n * leaves <= most).map(|shards| (shards, leaves, 1)),
            );
        }

        let mut outlines = Vec::new();
        for (shards, leaves, path_lanes) in
            sizes.into_iter().filter(|(n, leaves, _)| n * leaves >= least)
        {
            let thresholds = round_up(self.thresholds_per_shard(shards));
            for block_size in
                powers_of_two(self.minimum.block_size.max(16), degree / 2 / path_lanes)
            {
                let caps = Caps {
                    comparison: self.comparison,
                    degree,
                    weight,
                    shards,
                    thresholds,
                    compare_lanes: 1,
                    compare_sources: 1,
                    compare_width: 1,
                    leaves,
                    path_lanes,
                    path_width: 1,
                    block_size,
                    block_trees: round_up(trees.div_ceil(shards * leaves / block_size).max(1)),
                    range_bits: self.range_bits,
                };
                let Some(Layout { compare, .. }) = Layout::new(self.schema, &caps) else {
                    return outlines;
                };
                let compare_sources = compare.select.inputs.div_ceil(compare.select.outputs);
                let compare_width = 4 * compare.code.length;
                outlines.extend(self.with_likely_route(Caps {
                    compare_sources,
                    compare_width,
                    ..caps
                }));
            }
        }
        outlines
    }

    /// A guess, from an even sample of the trees.
    fn thresholds_per_shard(&self, shards: usize) -> usize {
        let mut seen = vec![false; self.splits.thresholds.len()];
        let sample =
            self.splits.trees.iter().flat_map(|tree| tree.chunks(64)).step_by(shards).flatten();
        sample.flat_map(|test| &test.bits).for_each(|&(threshold, _)| seen[threshold] = true);
        seen.iter()
            .filter(|&&seen| seen)
            .count()
            .max(self.minimum.thresholds.div_ceil(shards))
            .max(1)
    }

    /// Guesses the route's width: enough for a bit to have four levels to choose from.
    fn with_likely_route(&self, caps: Caps) -> Option<Caps> {
        let paths = Layout::new(self.schema, &caps)?.paths;
        let choices = match self.comparison {
            Comparison::Blind => {
                (4 * caps.thresholds).div_ceil(caps.block_size * paths.route.sources)
            }
            Comparison::RangeCover => 0,
        };
        Some(Caps { path_width: choices.max(paths.groups.spacing()), ..caps })
    }

    fn work_out(&self, outline: Caps) -> Option<Caps> {
        let (caps, bins) = self.pack(outline)?;
        let shards: Vec<&[Bin]> = bins.chunks(bins.len() / caps.shards).collect();
        let (caps, places) = self.place(caps, &shards)?;
        self.route(caps, &shards, &places)
    }

    /// Settles the trees per block.
    fn pack(&self, outline: Caps) -> Option<(Caps, Vec<Bin>)> {
        let pack = |load| {
            steps(outline.block_trees).take(4).find_map(|block_trees| {
                let caps = Caps { block_trees, ..outline.clone() };
                packing::pack(self.splits, capacity(&caps), load).map(|bins| (caps, bins))
            })
        };
        pack(*packing::LOADS.end())?;
        packing::LOADS.into_iter().find_map(pack)
    }

    /// Settles the compare round's caps.
    fn place(&self, caps: Caps, shards: &[&[Bin]]) -> Option<(Caps, Vec<Places>)> {
        let needed: Vec<_> =
            shards.iter().map(|bins| distinct_thresholds(self.splits, bins)).collect();
        let least =
            needed.iter().map(Vec::len).max()?.max(self.minimum.thresholds.div_ceil(caps.shards));

        let mut candidates = Vec::new();
        for (thresholds, compare_lanes) in
            steps(least).take(7).flat_map(|n| self.lanes().map(move |l| (n, l)))
        {
            let Some(caps) =
                self.with_likely_route(Caps { thresholds, compare_lanes, ..caps.clone() })
            else {
                continue;
            };
            let compare = Layout::new(self.schema, &caps)?.compare;
            let (inputs, length) = (compare.select.inputs, compare.code.length);
            if compare_lanes > 1 && inputs * compare.select.outputs > 1 {
                continue;
            }
            let widest = compare.groups.spacing() + length - 1;
            for compare_sources in steps_to(1, 2 * inputs) {
                let widths = steps_to(self.minimum.width.clamp(length, widest), widest);
                candidates.extend(widths.map(|compare_width| Caps {
                    compare_sources,
                    compare_width,
                    ..caps.clone()
                }));
            }
        }
        self.by_cost(candidates.into_iter()).find_map(|caps| {
            let layout = Layout::new(self.schema, &caps)?.compare;
            let places =
                needed.iter().map(|thresholds| Places::new(self.splits, thresholds, &layout));
            Some((caps, places.collect::<Option<_>>()?))
        })
    }

    /// Settles the route's width. A block that fits one width fits every greater one.
    fn route(&self, mut caps: Caps, shards: &[&[Bin]], places: &[Places]) -> Option<Caps> {
        let mut layout = Layout::new(self.schema, &caps)?.paths;
        let (copies, widest) = (Copies::new(&layout), layout.route.lanes.strip());
        let mut widths = steps_to(self.minimum.width.min(widest), widest);
        layout.route.width = widths.next()?;
        for (bins, places) in shards.iter().zip(places) {
            for (block, bin) in bins.iter().enumerate() {
                while copies.route(&layout, block, bin, places).is_none() {
                    layout.route.width = widths.next()?;
                }
            }
        }
        caps.path_width = layout.route.width;
        Some(caps)
    }
}

fn powers_of_two(least: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    std::iter::successors(Some(least.next_power_of_two()), |n| Some(2 * n))
        .take_while(move |&n| n <= most)
}

/// The steps below `most`, then `most`, which follows from other public numbers.
fn steps_to(least: usize, most: usize) -> impl Iterator<Item = usize> {
    steps(least).take_while(move |&step| step < most).chain([most])
}
