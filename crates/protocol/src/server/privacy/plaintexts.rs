//! Every slot that a client decrypts is an output, or freshly random.

use silentwood_core::layout::Slots;

use super::pair::{Pair, pairs, pairs_with_margins};
use super::statistics::{assert_uniform, assert_uniform_values, groups_of, zeros};
use crate::Comparison;
use crate::wire::Kind;

#[test]
fn every_place_shows_a_fair_coin_and_nothing_else() {
    pairs(Comparison::Blind).iter().for_each(assert_fair_coins);
}

pub fn assert_fair_coins(pair: &Pair) {
    let (compare, rows) =
        (pair.session.agreement().layout().compare, pair.client.manifest().rows_per_query());
    let lanes = compare.groups.lanes.count;
    let mut places = vec![Vec::new(); compare.places];
    while places[0].len() < 128 {
        let reply = pair.view(Kind::Comparisons, rows);
        for (bundle, lane) in
            reply.chunks(compare.select.outputs).flat_map(|b| (0..lanes).map(move |l| (b, l)))
        {
            let groups = groups_of(bundle, compare.groups, lane);
            (0..compare.places)
                .for_each(|place| places[place].push(groups[compare.group(place)].clone()));
        }
    }
    let coin = |group: &Vec<u32>| zeros(group).len();
    assert!(places.iter().flatten().all(|group| coin(group) <= 1));
    for samples in &places {
        assert_uniform("a place's coin", 2, samples.iter().map(coin));
    }
    let neighbours = places.chunks_exact(2).flat_map(|two| two[0].iter().zip(&two[1]));
    assert_uniform("two places' coins", 4, neighbours.map(|(a, b)| 2 * coin(a) + coin(b)));
    assert_uniform(
        "the zero's level",
        compare.groups.height,
        places.iter().flatten().flat_map(|g| zeros(g)),
    );
    let others: Vec<u32> =
        places.into_iter().flatten().flatten().filter(|&value| value != 0).collect();
    assert_uniform_values("the other levels", &others);
}

#[test]
fn every_block_shows_its_zeros_in_uniform_places_and_nothing_else() {
    for pair in pairs(Comparison::Blind) {
        let paths = pair.session.agreement().layout().paths;
        let (height, lanes) = (paths.groups.height, paths.groups.lanes.count);
        assert!(paths.block_trees > 1, "the test needs two zeros in a block");
        let replies: Vec<Slots> = (0..16).map(|_| pair.view(Kind::Paths, lanes)).collect();
        let samples: Vec<_> = replies
            .iter()
            .flat_map(|r| (0..lanes).map(|lane| groups_of(r, paths.groups, lane)))
            .collect();

        assert!(samples.iter().flatten().all(|block| zeros(block).len() == paths.block_trees));
        for block in 0..paths.blocks() {
            assert_uniform(
                "a zero's level",
                height,
                samples.iter().flat_map(|blocks| zeros(&blocks[block])),
            );
        }
        // A shuffle made of rotations would keep distances, or their parity.
        let distances = samples.iter().flatten().flat_map(|block| {
            let zeros = zeros(block);
            let pairs =
                zeros.iter().flat_map(|a| zeros.iter().map(move |b| (a + height - b) % height));
            pairs.filter(|distance| (1..height / 2).contains(distance)).collect::<Vec<_>>()
        });
        assert_uniform(
            "the distance of two zeros",
            height / 2 - 1,
            distances.map(|distance| distance - 1),
        );
        let others: Vec<u32> =
            samples.into_iter().flatten().flatten().filter(|&value| value != 0).collect();
        assert_uniform_values("the other leaves", &others);
    }
}

#[test]
fn the_range_cover_shows_such_blocks_too() {
    for pair in pairs(Comparison::RangeCover) {
        let paths = pair.session.agreement().layout().paths;
        let replies: Vec<_> = (0..6).map(|_| pair.view(Kind::Paths, 1)).collect();
        let blocks: Vec<_> =
            replies.iter().flat_map(|reply| groups_of(reply, paths.groups, 0)).collect();
        assert!(blocks.iter().all(|block| zeros(block).len() == paths.block_trees));
        assert_uniform("a zero's level", paths.groups.height, blocks.iter().flat_map(|b| zeros(b)));
        let others: Vec<u32> = blocks.into_iter().flatten().filter(|&value| value != 0).collect();
        assert_uniform_values("the other leaves", &others);
    }
}

#[test]
fn the_last_reply_holds_the_margins_and_zeros() {
    let [pair, _] = pairs_with_margins(Comparison::Blind, 17);
    let (agreement, reply) = (pair.session.agreement(), pair.messages(1).remove(5));
    let (leaves, format) = (agreement.layout().leaves, agreement.score_formats()[0]);
    let decryptor = pair.client.0.secret.decryptor(&agreement.ring, format).unwrap();
    let ciphertexts = agreement.format(Kind::Scores, 1).read(&reply).unwrap();
    let last = decryptor.decrypt(ciphertexts[leaves.replies().len() - 1]).unwrap();
    let (margins, spare) = last.split_at(leaves.margins % leaves.stride);
    assert!(!margins.is_empty(), "the test needs a reply with room to spare");
    assert!(margins.iter().all(|&margin| margin != 0) && spare.iter().all(|&value| value == 0));
    // The coefficients beyond would be sums of other leaves, so their half of the body is not sent.
    assert_eq!(last.len(), leaves.stride);
}

#[test]
fn slots_that_carry_nothing_are_random() {
    for pair in pairs(Comparison::Blind) {
        let layout = *pair.session.agreement().layout();
        let (comparisons, paths) = (pair.view(Kind::Comparisons, 1), pair.view(Kind::Paths, 1));
        for (reply, groups) in
            [(&comparisons, layout.compare.groups), (&paths, layout.paths.groups)]
        {
            let spare: Vec<u32> = (1..groups.lanes.count)
                .flat_map(|lane| groups.lanes.extract(reply, lane))
                .collect();
            assert_uniform_values("a lane without a row", &spare);
        }
        let mut spare = Vec::new();
        while spare.len() < 2000 {
            let mut groups = groups_of(&pair.view(Kind::Comparisons, 1), layout.compare.groups, 0);
            (0..layout.compare.places)
                .for_each(|place| groups[layout.compare.group(place)].clear());
            assert!(
                groups.iter().any(|group| !group.is_empty()),
                "the test needs a group without a place"
            );
            spare.extend(groups.into_iter().flatten());
        }
        assert_uniform_values("a group without a place", &spare);
    }
}
