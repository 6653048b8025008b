//! The server's maps of the path round, which [`PathLayout`] describes.

use rand::CryptoRng;
use silentwood_bfv::modular::inverse;

use crate::conversion::{Form, GroupInLane, Shuffle};
use crate::layout::{Layout, PathLayout};
use crate::linear::{LinearMap, MODULUS};

/// One group's trees.
pub(super) struct Block {
    /// For each level, the bit that `route` brings there.
    pub wires: Vec<Option<Wire>>,
    /// The cost of each leaf, padding included.
    pub costs: Vec<Form>,
    /// What each of them is worth; `None` for padding that is never reached.
    pub leaves: Vec<Option<Leaf>>,
}

/// A place's bit, and the copy of it that is used.
#[derive(Clone, Copy)]
pub(super) struct Wire {
    pub place: usize,
    pub position: usize,
}

/// A leaf that a row can reach.
pub(super) struct Leaf {
    /// Its tree, numbered within the block.
    pub tree: usize,
    /// Margins, and what the leaf adds to each.
    pub amounts: Vec<(usize, f64)>,
}

/// The fixed map of a shard. It also divides by the `weight!` that the equality operator leaves.
pub(super) fn route_map(Layout { compare, paths, .. }: &Layout, blocks: &[Block]) -> LinearMap {
    let modulus = u64::from(MODULUS);
    let factorial = (1..=compare.code.weight as u64).fold(1, |product, n| product * n % modulus);
    let weight = inverse(factorial, modulus) as u32;

    let mut map = LinearMap::new(paths.route);
    for (number, block) in blocks.iter().enumerate() {
        for (level, wire) in block.wires.iter().enumerate() {
            if let Some(wire) = wire {
                map.add(paths.groups.position(number, level), wire.position, weight);
            }
        }
    }
    map
}

/// The fresh map for the blocks of one output of `route`, given each lane's flips. Also returns, for
/// each lane, the level that each leaf of each block went to.
pub(super) fn blind_map(
    layout: &PathLayout,
    blocks: &[Block],
    flips: &[&[bool]],
    rng: &mut impl CryptoRng,
) -> (LinearMap, Vec<Vec<u16>>) {
    let mut shuffle = Shuffle::new(layout.groups, layout.code().blinds());
    let mut levels = vec![Vec::new(); flips.len()];
    for (group, block) in blocks.iter().enumerate() {
        for (lane, flips) in flips.iter().enumerate() {
            let flipped = |level: usize| block.wires[level].is_some_and(|wire| flips[wire.place]);
            let went_to = shuffle.write(GroupInLane { group, lane }, &block.costs, flipped, rng);
            levels[lane].extend(went_to);
        }
        for lane in flips.len()..layout.groups.lanes.count {
            shuffle.write_random(GroupInLane { group, lane }, rng);
        }
    }
    (shuffle.finish(), levels)
}
