//! The server's maps of the compare round, which [`CompareLayout`] describes.

use std::cmp::Ordering;

use rand::{CryptoRng, RngExt};

use super::splits::Threshold;
use crate::codeword;
use crate::conversion::{Form, GroupInLane, Shuffle};
use crate::key::Key;
use crate::layout::{CompareLayout, Comparison, DIGIT_STEPS, cell_bits};
use crate::linear::{LinearMap, reduce};

// The relations of a digit to the threshold's.
const EQUAL: i32 = 0;
const BELOW: i32 = 1;
const ABOVE: i32 = 2;
/// Outweighs any difference between a relation and `BELOW` or `ABOVE`.
const EARLIER_DIGIT_WEIGHT: i16 = 3;

/// A threshold in its place, with the position of the stack that it reads.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub threshold: Threshold,
    pub stack: usize,
}

/// The fixed map of a shard.
pub(super) fn select_map(layout: &CompareLayout, places: &[Option<Placed>]) -> LinearMap {
    let (groups, mut map) = (layout.groups, LinearMap::new(layout.select));
    for (place, placed) in places.iter().enumerate() {
        let turn = turn(layout, place, placed);
        for level in 0..groups.height {
            let output = groups.position(layout.group(place), (level + turn) % groups.height);
            let word = |stack| stack + level * groups.spacing();
            match (placed, layout.comparison) {
                (Some(Placed { threshold, stack }), Comparison::Blind) => {
                    let missing = relation_of_missing(threshold);
                    map.set_constant(output, missing as u32);
                    for digit in 0..layout.code.length {
                        let weight = relation(layout, digit as u64, threshold.key, level) - missing;
                        map.add(output, word(stack) + digit, reduce(weight.into()));
                    }
                }
                (Some(Placed { threshold, stack }), Comparison::RangeCover) => {
                    let node = codeword::range(threshold.key, layout.key_bits, level);
                    for bit in node.into_iter().flat_map(|node| layout.code.ones(node)) {
                        map.add(output, word(stack) + bit, 1);
                    }
                }
                // A comparison that always fails still shows the client a fair coin.
                (None, Comparison::Blind) => map.set_constant(output, BELOW as u32),
                (None, Comparison::RangeCover) => {}
            }
        }
    }
    map
}

/// A digit's relation in a sheet: a constant plus three of the client's bits, each with a weight.
#[derive(Clone, Copy)]
pub struct Relation {
    /// Positions of the compare round, and their weights.
    pub terms: [(u32, i8); 3],
    pub(super) constant: i8,
}

/// What [`select_map`] gives a level, in terms of a sheet's bits. A relation changes only at the
/// threshold's digit and at the next, so three bits suffice:
///
/// ```text
/// digit       missing   0     1     2     3     4   ..       with a threshold's digit of 2
/// relation    either    below below equal above above
/// weight of             present     >= 2  >= 3
/// ```
fn sheet_relation(
    layout: &CompareLayout,
    Threshold { feature, key, .. }: &Threshold,
    missing: i32,
    level: usize,
) -> Relation {
    let present = feature * cell_bits(layout.groups.height);
    let of = |digit: usize| relation(layout, digit as u64, *key, level);
    let step = |digit: usize| {
        let nearest = digit.clamp(1, DIGIT_STEPS);
        let weight = if digit == nearest { of(digit) - of(digit - 1) } else { 0 };
        ((present + level * DIGIT_STEPS + nearest) as u32, weight as i8)
    };
    let digit = layout.digit(*key, level) as usize;
    let terms = [(present as u32, (of(0) - missing) as i8), step(digit), step(digit + 1)];
    Relation { terms, constant: missing as i8 }
}

/// The relations of a shard's places in a sheet, level by level.
pub(super) fn sheet_relations(
    layout: &CompareLayout,
    places: &[Option<Placed>],
    features: usize,
) -> Vec<Relation> {
    let relation = |place: usize, level| match &places[place] {
        Some(Placed { threshold, .. }) => {
            sheet_relation(layout, threshold, relation_of_missing(threshold), level)
        }
        // An empty place reads memory as any other does, and always fails.
        None => {
            let key = (place as Key).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let feature = place * features / places.len();
            let decoy = Threshold { feature, key, missing_passes: false };
            let Relation { terms, constant } = sheet_relation(layout, &decoy, BELOW, level);
            Relation { terms: terms.map(|(position, _)| (position, 0)), constant }
        }
    };
    let levels = |place| (0..layout.groups.height).map(move |level| (place, level));
    (0..places.len()).flat_map(levels).map(|(place, level)| relation(place, level)).collect()
}

/// The flip of each place, for one row and shard.
pub(super) fn flips(layout: &CompareLayout, rng: &mut impl CryptoRng) -> Vec<bool> {
    (0..layout.places).map(|_| layout.comparison == Comparison::Blind && rng.random()).collect()
}

/// The fresh map for one output of `select`. In lane `l`, the coin of place `p` will be its bit XOR
/// `flips[l][p]`.
pub(super) fn blind_map(
    layout: &CompareLayout,
    places: &[Option<Placed>],
    output: usize,
    flips: &[&[bool]],
    rng: &mut impl CryptoRng,
) -> LinearMap {
    let (groups, count) = (layout.groups, layout.groups.per_ciphertext());
    let mut place_of = vec![None; count];
    for place in (0..layout.places).filter(|&place| layout.group(place) / count == output) {
        place_of[layout.group(place) % count] = Some(place);
    }
    let turns = [0, groups.height - 1];
    let tests = turns.map(|turn| tests(groups.height, turn));

    let mut shuffle = Shuffle::new(groups, true);
    for (group, place) in place_of.into_iter().enumerate() {
        for lane in 0..groups.lanes.count {
            if let (Some(place), Some(flips)) = (place, flips.get(lane)) {
                let turned = turn(layout, place, &places[place]) != 0;
                let tests = &tests[usize::from(turned)][usize::from(flips[place])];
                shuffle.write(GroupInLane { group, lane }, tests, |_| false, rng);
            } else {
                shuffle.write_random(GroupInLane { group, lane }, rng);
            }
        }
    }
    shuffle.finish()
}

/// Without a flip and with one: for each digit, a form that is zero if all earlier digits are equal
/// and this one has the relation that is asked about.
pub(super) fn tests(digits: usize, turn: usize) -> [Vec<Form>; 2] {
    let level = |digit| ((digit + turn) % digits) as u16;
    let test = |digit, asked: i32| {
        let earlier = (0..digit).map(|earlier| (level(earlier), EARLIER_DIGIT_WEIGHT));
        Form { constant: -asked, terms: earlier.chain([(level(digit), 1)]).collect() }
    };
    [ABOVE, BELOW].map(|asked| (0..digits).map(|digit| test(digit, asked)).collect())
}

/// The level at which a place's first word lands. A stack behind the place is reached in the next
/// band, so its words arrive one level early:
///
/// ```text
/// | word 0 . . P . . | word 1 . . P . . | word 2 . . P . . |
///              '------->          '------->          '-------> word 0
///           level 0            level 1            level 2
/// ```
fn turn(layout: &CompareLayout, place: usize, placed: &Option<Placed>) -> usize {
    let spacing = layout.groups.spacing();
    let behind =
        placed.is_some_and(|placed| placed.stack % spacing < layout.group(place) % spacing);
    if behind { layout.groups.height - 1 } else { 0 }
}

fn relation_of_missing(threshold: &Threshold) -> i32 {
    if threshold.missing_passes { ABOVE } else { BELOW }
}

/// A key that equals the threshold passes, so equality in the last digit counts as above.
fn relation(layout: &CompareLayout, digit: u64, threshold: Key, level: usize) -> i32 {
    match digit.cmp(&layout.digit(threshold, level)) {
        Ordering::Less => BELOW,
        Ordering::Equal if level + 1 < layout.groups.height => EQUAL,
        _ => ABOVE,
    }
}
