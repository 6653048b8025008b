//! Beyond its contributions, an explanation shows a client only what follows from its manifest.

use silentwood_bfv::instruments::Meter;

use super::pair::Pair;
use super::plaintexts::assert_fair_coins;
use super::statistics::{assert_uniform, assert_uniform_values, groups_of, zeros};
use crate::wire::Kind;
use crate::{ClientStep, Explain, Model, Options, ServerStep};

/// The explanations of a model and of its first tree alone, under the former's caps.
fn explanations() -> [Pair; 2] {
    let (file, mut options) =
        (include_bytes!("../../../../../fixtures/xgb_binary/model.json"), Options::default());
    options.explain = Some(Explain::Shap);
    let model = Model::load(file, &options).unwrap();
    let (large, mut options) = (model.explanation().unwrap(), Options::default());
    options.minimum_caps = large.manifest().caps().into();
    let mut small = large.forest().clone();
    small.trees.truncate(1);
    assert!(large.forest().trees.len() > 3);
    let rows = [vec![40.0, f64::NAN, 0.5, 1.0], vec![90.0, -100.0, 0.0, 3.0]];
    let mut forests = [large.forest().clone(), small].into_iter();
    rows.map(|row| Pair::of(Model::from_forest(forests.next().unwrap(), &options).unwrap(), row))
}

#[test]
fn sizes_and_work_follow_from_the_manifest() {
    let [large, small] = explanations().map(|pair| {
        let meter = Meter::new(&pair.session.agreement().ring);
        let sizes = Vec::from_iter(pair.messages(2).iter().map(Vec::len));
        (pair.model.manifest().clone(), sizes, meter.operations())
    });
    assert_eq!(large, small);
}

#[test]
fn coins_and_blocks_are_as_for_scores() {
    for pair in explanations() {
        assert_fair_coins(&pair);
        let paths = pair.session.agreement().layout().paths;
        let (lanes, mut blocks) = (paths.groups.lanes.count, Vec::new());
        while blocks.len() * paths.block_trees < 20 * paths.groups.height {
            let reply = pair.view(Kind::Paths, lanes);
            blocks.extend((0..lanes).flat_map(|lane| groups_of(&reply, paths.groups, lane)));
        }
        assert!(blocks.iter().all(|block| zeros(block).len() == paths.block_trees));
        assert_uniform(
            "a zero's level",
            paths.groups.height,
            blocks.iter().flat_map(|block| zeros(block)),
        );
        assert_uniform_values(
            "the other leaves",
            &Vec::from_iter(blocks.concat().into_iter().filter(|&x| x != 0)),
        );
    }
}

#[test]
fn a_single_mark_shows_neither_a_contribution_nor_which_features_its_leaf_has() {
    for pair in explanations() {
        let (leaves, rows) =
            (pair.session.agreement().layout().leaves, pair.client.manifest().rows_per_query());
        let range = 2f64
            .powi(pair.session.agreement().parameters().limb_bits as i32 - leaves.fraction_bits);
        let mut eighths = Vec::new();
        while eighths.len() < 128 {
            let (asking, answering, _) = pair.after(2, rows);
            let marks = Vec::from_iter(
                (0..rows * leaves.marks).map(|mark| u32::from(mark % leaves.marks == 0)),
            );
            let message = pair.client.0.send_marks(rows, &leaves.encode(&marks));
            let Ok(ServerStep::Done(reply)) = answering.step(&message) else { panic!("not done") };
            let Ok(ClientStep::Done(found)) = asking.step(&reply) else { panic!("not done") };
            let eighth = |margin: &f64| ((margin / range + 0.5) * 8.0) as usize;
            eighths.extend(found.iter().map(|row| Vec::from_iter(row.margins.iter().map(eighth))));
        }
        for margin in 0..leaves.margins {
            assert_uniform(
                "one feature's part of a leaf",
                8,
                eighths.iter().map(|row| row[margin]),
            );
            let next = (margin + 1) % leaves.margins;
            assert_uniform(
                "two features' difference",
                8,
                eighths.iter().map(|row| (8 + row[margin] - row[next]) % 8),
            );
        }
    }
}
