use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::key::Key;
use crate::limits;
use crate::simplify::simplify;

/// So few keys that random trees often repeat a test or refine each other.
const KEYS: Key = 5;

/// Whole amounts, so that sums are exact in any order.
fn sketch() -> impl Strategy<Value = Sketch> {
    let leaf =
        (0..2usize, -2..3i8).prop_map(|(margin, amount)| Sketch::Leaf(margin, amount.into()));
    leaf.prop_recursive(5, 24, 2, |child| {
        (0..2usize, prop::collection::vec(0..KEYS, 0..4), [child.clone(), child]).prop_map(
            |(feature, cuts, children)| Sketch::Split(feature, cuts.into(), Box::new(children)),
        )
    })
}

fn all_rows() -> impl Iterator<Item = [Key; 2]> {
    (0..KEYS).flat_map(|first| (0..KEYS).map(move |second| [first, second]))
}

fn simplified(mut forest: Forest) -> Forest {
    simplify(&mut forest);
    forest.validate().unwrap();
    forest
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn margins_stay_and_no_cut_appears(sketches in prop::collection::vec(sketch(), 0..12)) {
        let before = forest(2, Output::identity(2), sketches);
        let after = simplified(before.clone());
        for row in all_rows() {
            prop_assert_eq!(after.margins(&row), before.margins(&row));
        }
        let cuts = |forest: &Forest| forest.trees.iter().flat_map(Tree::cuts).collect::<HashSet<_>>();
        prop_assert!(cuts(&after).is_subset(&cuts(&before)));
    }

    #[test]
    fn every_leaf_that_stays_is_reached(sketches in prop::collection::vec(sketch(), 0..12)) {
        for tree in simplified(forest(2, Output::identity(2), sketches)).trees {
            let reached: HashSet<_> = all_rows().map(|row| tree.reach(&row)).collect();
            prop_assert_eq!(reached.len(), tree.leaves());
            prop_assert!(tree.leaves() > 1);
        }
    }

    #[test]
    fn copies_of_a_tree_become_one(sketch in sketch()) {
        prop_assert!(simplified(forest(2, Output::identity(2), vec![sketch; 3])).trees.len() <= 1);
    }
}

#[test]
fn a_tree_of_another_class_merges_into_one_that_refines_it_in_another_order() {
    let host = at_least(0, 1.0, stump(1, 2.0, 1.0), stump(1, 2.0, 3.0));
    let guest = at_least(1, 2.0, Sketch::Leaf(1, 5.0), Sketch::Leaf(1, 7.0));
    let after = simplified(forest(2, Output::identity(2), [guest, host]));
    assert_eq!(Size::of(&after), Size { trees: 1, leaves: 4, thresholds: 2 });
    assert_eq!(after.predict(&[0.0, 2.0]).margins, [1.0, 7.0]);
}

#[test]
fn trees_that_share_only_some_paths_stay_apart() {
    let host = at_least(0, 1.0, leaf(9.0), stump(1, 2.0, 3.0));
    let after = simplified(forest(2, Output::identity(1), [host, stump(1, 2.0, 1.0)]));
    assert_eq!(after.trees.len(), 2);
}

#[test]
fn merging_stops_at_the_limit_on_leaf_values() {
    let rng = &mut StdRng::seed_from_u64(1);
    // A feature per level, so that no path is unreachable.
    let grow = |tree: Sketch, feature| at_least(feature, 0.5, tree.clone(), tree);
    let host = (1..14).fold(stump(0, 0.5, rng.random()), grow);
    let guest = |margin| at_least(13, 0.5, Sketch::Leaf(margin, 1.0), Sketch::Leaf(margin, 2.0));
    let trees = (0..limits::CLASSES).map(guest).chain([host]);
    assert_eq!(simplified(forest(14, Output::identity(limits::CLASSES), trees)).trees.len(), 2);
}
