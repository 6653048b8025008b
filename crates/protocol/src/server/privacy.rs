//! What a client can see, on real ciphertexts: for two very different models with one manifest.
//!
//! The randomness is the real generator's, so every bound is at least six deviations wide.

mod label;

use std::collections::HashSet;

use silentwood_bfv::linear::{Groups, MODULUS};
use silentwood_core::forest::{Forest, Node, Split, Tree};
use silentwood_core::key::{self, KeySet};
use silentwood_core::output::Output;
use silentwood_core::plan::noise as bounds;
use silentwood_core::round::Slots;

use super::*;
use crate::internals::converse;
use crate::{Client, ClientQuery, ClientStep, Comparison, Options, Schema};
use silentwood_bfv::instruments::{Meter, deviation, noise};

/// A complete tree, with made-up thresholds and leaves.
fn tree(depth: u32, seed: usize) -> Tree {
    let splits = (1 << depth) - 1;
    let node = |n: usize| match n {
        n if n < splits => Node::Split(Split {
            feature: (n + seed) % 4,
            goes_right: KeySet::at_least(key::from_f32((n * 5 + seed * 3) as f32 % 11.0)),
            left: 2 * n + 1,
            right: 2 * n + 2,
        }),
        n => Node::Leaf(vec![(0, (n + seed) as f64 / 64.0)]),
    };
    Tree { nodes: (0..=2 * splits).map(node).collect() }
}

struct Pair {
    model: Model,
    client: Client,
    session: Session,
    row: Vec<f64>,
}

/// A forest of many trees and a single stump, under the former's caps, each with its own row.
fn pairs(comparison: Comparison) -> [Pair; 2] {
    pairs_with_margins(comparison, 1)
}

fn pairs_with_margins(comparison: Comparison, margins: usize) -> [Pair; 2] {
    let forest = |trees| Forest {
        schema: Schema::numeric(4, Output::identity(margins)),
        base: vec![0.5; margins],
        trees,
    };
    let mut options = Options::default();
    options.comparison = Some(comparison);
    options.minimum_caps.block_size = 64;
    let large =
        Model::from_forest(forest((0..24).map(|seed| tree(3, seed)).collect()), &options).unwrap();
    options.minimum_caps = large.manifest().caps().into();
    let small = Model::from_forest(forest(vec![tree(1, 2)]), &options).unwrap();
    assert_eq!(large.manifest(), small.manifest());

    let client = Client::new(large.manifest()).unwrap();
    [(large, vec![3.0, f64::NAN, 7.5, -1.0]), (small, vec![100.0; 4])].map(|(model, row)| Pair {
        session: Server::new(&model).unwrap().session(client.evaluation_keys()).unwrap(),
        client: client.clone(),
        row,
        model,
    })
}

impl Pair {
    /// Starts a query and answers `rounds` replies. Returns both states and the client's message.
    fn after(&self, rounds: usize, rows: usize) -> (ClientQuery, ServerQuery, Vec<u8>) {
        let (asking, message) = self.client.query(&vec![self.row.clone(); rows]).unwrap();
        (0..rounds).fold(
            (asking, self.session.query(rows).unwrap(), message),
            |(asking, answering, message), _| {
                let Ok(ServerStep::Continue(answering, reply)) = answering.step(&message) else {
                    panic!("ended")
                };
                let Ok(ClientStep::Continue(asking, message)) = asking.step(&reply) else {
                    panic!("ended")
                };
                (asking, answering, message)
            },
        )
    }

    fn messages(&self, rows: usize) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        converse(&self.client, &self.session, &vec![self.row.clone(); rows], |m| {
            messages.push(m.to_vec())
        })
        .unwrap();
        messages
    }

    /// Every slot of the reply of one kind, in one query.
    fn view(&self, kind: Kind, rows: usize) -> Slots {
        let rounds = usize::from(kind == Kind::Paths && self.session.agreement().is_blind());
        let (_, answering, message) = self.after(rounds, rows);
        let Ok(ServerStep::Continue(_, reply)) = answering.step(&message) else { panic!("ended") };
        self.client.open_slots(kind, rows, &reply).unwrap()
    }
}

/// The levels of every group, in one lane of a reply.
fn groups_of(reply: &[Vec<u32>], groups: Groups, lane: usize) -> Vec<Vec<u32>> {
    let values = groups.lanes.extract(reply, lane);
    let group =
        |group| (0..groups.height).map(|level| values[groups.position(group, level)]).collect();
    (0..values.len() / groups.height).map(group).collect()
}

fn zeros(group: &[u32]) -> Vec<usize> {
    (0..group.len()).filter(|&level| group[level] == 0).collect()
}

/// A chi-squared test that samples from `0..kinds` are uniform.
#[track_caller]
fn assert_uniform(what: &str, kinds: usize, samples: impl IntoIterator<Item = usize>) {
    let mut counts = vec![0.0; kinds];
    samples.into_iter().for_each(|sample| counts[sample] += 1.0);
    let expected = counts.iter().sum::<f64>() / kinds as f64;
    assert!(expected >= 10.0, "{what}: too few samples");
    let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    // Exceeded with probability below e^-25 (Laurent and Massart).
    let bound = kinds as f64 + 10.0 * (kinds as f64).sqrt() + 50.0;
    assert!(statistic < bound, "{what} is not uniform: {statistic} against {bound}");
}

#[track_caller]
fn assert_uniform_values(what: &str, values: &[u32]) {
    assert_uniform(what, 64, values.iter().map(|&value| value as usize % 64));
    assert_uniform(what, 64, values.iter().map(|&value| value as usize * 64 / MODULUS as usize));
    assert_uniform(
        what,
        64,
        values.chunks_exact(2).map(|two| (two[0] % 8 * 8 + two[1] % 8) as usize),
    );
}

#[test]
fn every_place_shows_a_fair_coin_and_nothing_else() {
    for pair in pairs(Comparison::Blind) {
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
    let decryptor = pair.client.secret().decryptor(&agreement.ring, format).unwrap();
    let ciphertexts = agreement.frame(Kind::Scores, 1).read(&reply).unwrap();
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

#[test]
fn one_manifest_means_equal_sizes_and_equal_work() {
    for comparison in [Comparison::Blind, Comparison::RangeCover] {
        let [large, small] = pairs(comparison).map(|pair| {
            // Loading the model and the keys is counted too.
            let agreement =
                Agreement::new(pair.model.manifest(), Kernel::chosen().unwrap()).unwrap();
            let ring = agreement.ring.clone();
            let (serving, asking) = (Meter::new(&ring), Meter::new(pair.client.ring()));
            let server = Server::on(&pair.model, agreement, Box::new(Cpu(ring.clone()))).unwrap();
            let session = server.session(pair.client.evaluation_keys()).unwrap();
            let mut sizes = Vec::new();
            converse(&pair.client, &session, &[pair.row], |message| sizes.push(message.len()))
                .unwrap();
            (sizes, server.key_bytes(), serving.counts(), asking.counts().transforms)
        });
        assert_eq!(large, small);
        assert!(large.2.transforms > 0 && large.2.products > 0 && large.3 > 0);
        assert_eq!(large.0.len(), if comparison == Comparison::Blind { 6 } else { 4 });
    }
}

#[test]
fn noise_stays_within_its_bound_and_the_flood_hides_it() {
    let scoring = [Comparison::Blind, Comparison::RangeCover].into_iter().flat_map(pairs);
    for pair in scoring.chain([label::classifier(3, Comparison::Blind)]) {
        let agreement = pair.session.agreement();
        for round in 0..agreement.manifest.round_trips() {
            let (_, answering, message) = pair.after(round, 1);
            let (results, kind, _) = answering.compute(&message).unwrap();
            let (format, bound): (_, fn(_, _) -> f64) = match kind {
                Kind::Comparisons => (agreement.slot_format(), bounds::compare),
                Kind::Paths => (agreement.slot_format(), bounds::paths),
                Kind::Scores => (agreement.score_formats()[0], bounds::leaves),
                _ => (agreement.slot_format(), bounds::label),
            };
            let measure = |ciphertext: Vec<u64>| {
                noise(&agreement.ring, pair.client.secret(), &ciphertext, format.plain_modulus)
            };
            let (bound, flood) = (
                bound(agreement.layout(), agreement.parameters()),
                2f64.powi(format.flood_bits as i32),
            );

            for result in &results {
                let raw = deviation(&measure(agreement.ring.export(result)));
                assert!(raw < bound, "{kind:?}: 2^{} against 2^{}", raw.log2(), bound.log2());
            }
            assert!(bound * format.coefficients as f64 / (2.0 * flood) <= 2f64.powi(-40));

            for hidden in pair.session.hide(kind, results).collect::<Vec<_>>() {
                let bucket = |noise| ((noise / flood + 1.0) * 32.0) as usize;
                assert_uniform(
                    "flooded noise",
                    64,
                    measure(hidden.export()).into_iter().map(bucket),
                );
            }
        }
    }
}

#[test]
fn replies_are_re_randomised() {
    let [pair, _] = pairs(Comparison::Blind);
    let (_, answering, message) = pair.after(0, 1);
    let (results, kind, _) = answering.compute(&message).unwrap();
    let [first, second] = [(); 2].map(|()| pair.session.reply(kind, 1, results.clone()));
    // Added errors alone would leave the rounded masks, which end the message, nearly equal.
    let masks = first.iter().zip(&second).rev().take(20_000);
    assert_uniform("the difference of two masks", 256, masks.map(|(a, b)| usize::from(a ^ b)));
    assert!(pair.client.open_slots(kind, 1, &first) == pair.client.open_slots(kind, 1, &second));
}

#[test]
fn a_single_mark_reads_no_leaf() {
    for pair in pairs(Comparison::Blind) {
        let (leaves, rows) =
            (pair.session.agreement().layout().leaves, pair.client.manifest().rows_per_query());
        let range = 2f64
            .powi(pair.session.agreement().parameters().limb_bits as i32 - leaves.fraction_bits);
        let mut scores = Vec::new();
        while scores.len() < 128 {
            let (asking, answering, _) = pair.after(2, rows);
            // The leaves are shuffled, so over the rows this hits reached leaves, others and padding.
            let marks: Vec<u32> =
                (0..rows * leaves.marks).map(|mark| u32::from(mark % leaves.marks == 0)).collect();
            let Ok(ServerStep::Done(reply)) =
                answering.step(&pair.client.send_marks(rows, &leaves.encode(&marks)))
            else {
                panic!("not done")
            };
            let Ok(ClientStep::Done(predictions)) = asking.step(&reply) else { panic!("not done") };
            scores.extend(predictions.iter().map(|prediction| prediction.margins[0] / range + 0.5));
        }
        assert_uniform("a lone leaf", 8, scores.iter().map(|score| (score * 8.0) as usize));
        assert!(scores.iter().filter(|&&score| score == 0.5).count() <= 1, "padding reads as zero");
    }
}

#[test]
fn a_forged_reply_gets_an_answer_of_the_usual_size() {
    let [scoring, _] = pairs(Comparison::Blind);
    for pair in [scoring, label::classifier(3, Comparison::Blind)] {
        let (honest, rounds) = (pair.messages(1), pair.client.manifest().round_trips());
        for (round, filler) in (0..rounds).flat_map(|n| [0, 0xff, 0x5a].map(|filler| (n, filler))) {
            let mut forged = honest[2 * round + 1].clone();
            forged[26..].fill(filler);
            match pair.after(round, 1).0.step(&forged).unwrap() {
                ClientStep::Continue(_, answer) => {
                    assert_eq!(answer.len(), honest[2 * round + 2].len())
                }
                ClientStep::Done(found) => assert_eq!((round + 1, found.len()), (rounds, 1)),
            }
        }
    }
}

#[test]
fn prepared_randomness_is_bounded_used_once_and_gives_the_same_scores() {
    let [pair, _] = pairs(Comparison::Blind);
    let score = || {
        converse(&pair.client, &pair.session, std::slice::from_ref(&pair.row), |_| {}).unwrap()[0]
            .margins[0]
    };
    let (cold, fill) = (score(), || {
        (0..1000).take_while(|_| pair.client.prepare() | pair.session.prepare()).count()
    });
    assert!((1..100).contains(&fill()));
    assert!(pair.view(Kind::Paths, 1) != pair.view(Kind::Paths, 1));
    assert!(fill() > 0, "the queries took from the pools");
    assert_eq!(score(), cold);
}

#[test]
fn each_mask_serves_once_and_only_a_rows_is_known_early() {
    let [pair, _] = pairs(Comparison::Blind);
    let agreement = pair.session.agreement();
    let (mut known, mut announced) = (HashSet::new(), Vec::new());
    for rows in [1, pair.client.manifest().rows_per_query(), 1, 1] {
        let messages = pair.messages(rows);
        let mut seeds = Vec::<u8>::new();
        let mut next: &[u8] = &[];
        for (kind, message) in
            [Kind::Query, Kind::Coins, Kind::Marks].iter().zip(messages.chunks(2))
        {
            let parts = agreement.frame(*kind, rows).read(&message[0]).unwrap();
            let (uploads, announcement) = parts.split_at(agreement.count(*kind, rows));
            seeds.extend(uploads.iter().flat_map(|bytes| &bytes[..size_of::<Seed>()]));
            next = announcement.first().unwrap_or(&next);
        }
        assert_eq!(next.len(), agreement.count(Kind::Query, 1) * size_of::<Seed>());
        let unannounced =
            seeds.strip_prefix(&announced[..]).expect("the announced masks come first");
        for seed in [unannounced, next].concat().chunks(size_of::<Seed>()) {
            assert!(known.insert(seed.to_vec()), "the server has seen this mask before");
        }
        announced = next.to_vec();
    }
}

#[test]
fn work_on_announced_masks_changes_no_residue_and_leaves_no_transform() {
    for comparison in [Comparison::Blind, Comparison::RangeCover] {
        let [pair, _] = pairs(comparison);
        let (session, ring) = (&pair.session, &pair.session.agreement().ring);
        pair.messages(1);
        while session.prepare() {}
        let (_, _, query) = pair.after(0, 1);
        // Only the first of the two follows the query that announced it.
        let [(early, left), (late, all)] = [(); 2].map(|()| {
            let (upload, meter) =
                (session.receive(Kind::Query, 1, &query).unwrap(), Meter::new(ring));
            let outputs = session.circuit().select(upload, &session.0.keys).unwrap();
            let transforms = meter.counts().transforms;
            (outputs.iter().map(|output| ring.export(output)).collect::<Vec<_>>(), transforms)
        });
        assert!(early == late && left == 0 && all > 0, "{comparison:?}");
    }
}
