//! The path round: from one bit per threshold to one zero per tree.
//!
//! Trees are packed into *blocks*: groups of equal height with an equal number of trees. A fixed
//! map, `route`, brings each bit that a block needs to some level of it. A fresh map within the
//! block then gives each leaf the number of its failed conditions, blinded and shuffled. So the
//! cost per leaf depends on the block size, and hardly on the size of the forest.

use super::caps::{Caps, Comparison};
use super::code::Code;
use super::compare::CompareLayout;
use crate::linear::{Groups, Lanes, Shape};

/// The public layout of one shard's paths.
#[derive(Clone, Copy, Debug)]
pub struct PathLayout {
    /// The shape of the fixed map.
    pub route: Shape,
    /// The groups that hold blocks.
    pub groups: Groups,
    /// The zeros in each block.
    pub block_trees: usize,
    compare: CompareLayout,
}

impl PathLayout {
    pub(super) fn new(caps: &Caps, compare: &CompareLayout) -> Self {
        let lanes = Lanes { degree: caps.degree, count: caps.path_lanes };
        let (inputs, swaps) = match caps.comparison {
            // With two copies of every coin in reach, the matching needs a far narrower route.
            Comparison::Blind => {
                let copies = 2 * compare.places;
                (copies.div_ceil(lanes.positions()), copies > lanes.strip())
            }
            Comparison::RangeCover => (compare.select.outputs, true),
        };
        let route = Shape {
            lanes,
            inputs,
            outputs: caps.leaves / lanes.positions(),
            sources: if swaps { 2 * inputs } else { 1 },
            stride: 1,
            width: caps.path_width,
        };
        let groups = Groups { lanes, height: caps.block_size };
        Self { route, groups, block_trees: caps.block_trees, compare: *compare }
    }

    /// The blocks in a shard.
    pub fn blocks(&self) -> usize {
        self.route.outputs * self.groups.per_ciphertext()
    }

    /// What the client sees in a block, and what it sends back.
    pub fn code(&self) -> Code {
        Code::zero_test(self.groups.height, self.block_trees)
    }

    /// The place whose bit lies at each input position of `route`, if any.
    ///
    /// The client repeats its coins in unrelated orders, so that two bits which compete for a level
    /// in one copy do not in the next. Without swaps, a block sees only its own strip:
    ///
    /// ```text
    /// three places, no swaps   | 2 0 1  1 2 0  0 2 | 1 0 2  2 1 0  2 0 |
    /// three places, swaps      | 2 0 1  1 2 0  0 2   1  1 0 2  2 1 0  2 |
    /// ```
    ///
    /// The range cover leaves a bit at every level of its place.
    pub fn bit_layout(&self) -> Vec<Option<u32>> {
        let positions = self.route.inputs * self.route.lanes.positions();
        let mut layout = vec![None; positions];
        match self.compare.comparison {
            Comparison::Blind => {
                let copies = layout
                    .chunks_mut(self.visible())
                    .flat_map(|part| part.chunks_mut(self.compare.places));
                for (number, copy) in copies.enumerate() {
                    let mut order: Vec<u32> = (0..self.compare.places as u32).collect();
                    order.sort_by_cached_key(|&place| {
                        scramble((number as u64) << 32 | u64::from(place))
                    });
                    copy.iter_mut()
                        .zip(order)
                        .for_each(|(position, place)| *position = Some(place));
                }
            }
            Comparison::RangeCover => {
                let groups = self.compare.groups;
                for place in 0..self.compare.places {
                    for level in 0..groups.height {
                        layout[groups.position(self.compare.group(place), level)] =
                            Some(place as u32);
                    }
                }
            }
        }
        layout
    }

    /// The copies that every coin has in that layout. Some have more.
    pub(super) fn whole_copies(&self) -> usize {
        let positions = self.route.inputs * self.route.lanes.positions();
        positions / self.visible() * (self.visible() / self.compare.places)
    }

    /// The input positions that a block can read.
    fn visible(&self) -> usize {
        let Shape { lanes, inputs, sources, .. } = self.route;
        if sources == 1 { lanes.strip() } else { inputs * lanes.positions() }
    }

    /// The levels of a block that `route` can bring an input position to: the last one that is not
    /// past it, and those before whose windows are wide enough.
    ///
    /// ```text
    /// level    0       1       2       3
    ///          B . . . B . . . B . p . B . . .
    ///                  [-------------]          with a width of 8, levels 2 and 1 reach p
    /// ```
    pub(crate) fn reach(
        &self,
        block: usize,
        position: usize,
    ) -> impl Iterator<Item = usize> + use<> {
        let (spacing, strip, height) =
            (self.groups.spacing(), self.route.lanes.strip(), self.groups.height);
        let visible = self.route.sources > 1 || position / strip == block / spacing % 2;
        let ahead_of_block = position.wrapping_sub(block % spacing) % strip;
        let (nearest, gap) = (ahead_of_block / spacing, ahead_of_block % spacing);
        let count =
            if visible { self.route.width.saturating_sub(gap).div_ceil(spacing) } else { 0 };
        (0..count).map(move |back| (nearest + height - back) % height)
    }
}

/// A fixed bijection that looks random (the SplitMix64 finaliser). Part of the wire format.
fn scramble(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}
