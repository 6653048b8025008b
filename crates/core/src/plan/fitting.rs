//! Fits a forest into given caps: trees into blocks, thresholds into places, bits into levels.

use std::collections::HashMap;

use super::compare::Placed;
use super::error::PlanError;
use super::matching::assign;
use super::packing::{self, Bin, Capacity};
use super::paths::{Block, Wire};
use super::splits::Splits;
use crate::layout::{Caps, CompareLayout, Layout, PathLayout};

/// The thresholds and leaves that go through the first two rounds together.
pub(super) struct Shard {
    pub places: Vec<Option<Placed>>,
    pub blocks: Vec<Block>,
}

/// The shards of a forest under exactly these caps.
pub(super) fn fit(splits: &Splits, caps: &Caps, layout: &Layout) -> Result<Vec<Shard>, PlanError> {
    let too_low = |cap| PlanError::CapTooLow { cap };
    let bins =
        packing::LOADS.into_iter().find_map(|load| packing::pack(splits, capacity(caps), load));
    let bins = bins.ok_or(too_low("leaves or trees"))?;
    let copies = Copies::new(&layout.paths);

    let shard = |bins: &[Bin]| {
        let places = Places::new(splits, &distinct_thresholds(splits, bins), &layout.compare)
            .ok_or(too_low("thresholds or width"))?;
        let block = |(number, bin): (usize, &Bin)| {
            let wires =
                copies.route(&layout.paths, number, bin, &places).ok_or(too_low("width"))?;
            let wired = wires
                .iter()
                .zip(0..)
                .filter_map(|(wire, level)| Some((wire.as_ref()?.place, level)));
            let levels: HashMap<usize, u16> = wired.collect();
            let (costs, leaves) =
                bin.leaves(splits, &layout.paths.code(), |t| levels[&places.of[&t]]);
            Ok(Block { wires, costs, leaves })
        };
        let blocks = bins.iter().enumerate().map(block).collect::<Result<_, PlanError>>()?;
        Ok(Shard { places: places.contents, blocks })
    };
    bins.chunks(layout.paths.blocks()).map(shard).collect()
}

pub(super) fn capacity(caps: &Caps) -> Capacity {
    Capacity {
        blocks: caps.leaves() / caps.block_size,
        size: caps.block_size,
        trees: caps.block_trees,
    }
}

/// The thresholds that some of the bins test, by feature.
pub(super) fn distinct_thresholds(splits: &Splits, bins: &[Bin]) -> Vec<usize> {
    let mut thresholds: Vec<usize> = bins.iter().flat_map(|bin| &bin.thresholds).copied().collect();
    thresholds.sort_unstable_by_key(|&threshold| splits.thresholds[threshold]);
    thresholds.dedup();
    thresholds
}

/// One shard's thresholds, each in a place that can read its feature.
pub(super) struct Places {
    contents: Vec<Option<Placed>>,
    of: HashMap<usize, usize>,
}

impl Places {
    pub fn new(splits: &Splits, thresholds: &[usize], layout: &CompareLayout) -> Option<Self> {
        let feature = |threshold: usize| splits.thresholds[threshold].feature;
        let features = thresholds.last().map_or(0, |&last| feature(last) + 1);
        let mut waiting = vec![Vec::new(); features];
        thresholds.iter().for_each(|&threshold| waiting[feature(threshold)].push(threshold));

        let mut choices = vec![Vec::new(); features];
        for place in 0..layout.places {
            for stack in layout.reach(place).filter(|stack| stack.feature < features) {
                choices[stack.feature].push(place);
            }
        }
        let demands: Vec<usize> = waiting.iter().map(Vec::len).collect();
        let holders = assign(layout.places, &choices, &demands)?;

        let mut of = HashMap::new();
        let mut fill = |place, feature: usize| {
            let threshold = waiting[feature].pop()?;
            let stack = layout.reach(place).find(|stack| stack.feature == feature)?.start;
            of.insert(threshold, place);
            Some(Placed { threshold: splits.thresholds[threshold], stack })
        };
        let contents =
            holders.iter().enumerate().map(|(place, &holder)| fill(place, holder?)).collect();
        Some(Self { contents, of })
    }
}

/// The input positions of `route` that hold each place's bit.
pub(super) struct Copies(HashMap<usize, Vec<usize>>);

impl Copies {
    pub fn new(layout: &PathLayout) -> Self {
        let mut copies = HashMap::<_, Vec<_>>::new();
        for (position, place) in layout.bit_layout().into_iter().enumerate() {
            if let Some(place) = place {
                copies.entry(place as usize).or_default().push(position);
            }
        }
        Self(copies)
    }

    /// For each level of a block, the bit that goes there.
    pub fn route(
        &self,
        layout: &PathLayout,
        block: usize,
        bin: &Bin,
        places: &Places,
    ) -> Option<Vec<Option<Wire>>> {
        let needed: Vec<usize> =
            bin.thresholds.iter().map(|threshold| places.of[threshold]).collect();
        let levels = |place| {
            self.0[place].iter().flat_map(|&position| layout.reach(block, position)).collect()
        };
        let choices: Vec<Vec<usize>> = needed.iter().map(levels).collect();
        let holders = assign(layout.groups.height, &choices, &vec![1; needed.len()])?;

        let wire = |level, place| {
            let mut copies = self.0[&place].iter();
            let position =
                *copies.find(|&&position| layout.reach(block, position).any(|to| to == level))?;
            Some(Wire { place, position })
        };
        Some(
            holders
                .iter()
                .enumerate()
                .map(|(level, &holder)| wire(level, needed[holder?]))
                .collect(),
        )
    }
}
