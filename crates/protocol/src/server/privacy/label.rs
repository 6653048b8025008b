//! The whole view of a client that is told only the label.
//!
//! Rows are told apart only if their views have different distributions. So each row's view is held
//! to one distribution, which follows from the manifest and the label.

use silentwood_bfv::linear::Groups;
use silentwood_core::layout::{LabelLayout, Slots};

use super::pair::{Pair, classifier};
use super::statistics::{assert_uniform, assert_uniform_values, groups_of, zeros};
use crate::wire::Kind;
use crate::{Comparison, Error};

const SAMPLES: usize = 160;

/// All that a client decrypts of one row.
struct RowView {
    places: Vec<Vec<u32>>,
    blocks: Vec<Vec<u32>>,
    /// By seat and then by limb.
    scores: Vec<u64>,
    duels: Vec<Vec<u32>>,
    /// What the client makes of the duels and its shares.
    coins: Vec<u32>,
    verdicts: Vec<Vec<u32>>,
}

impl Pair {
    fn label_layout(&self) -> LabelLayout {
        self.session.agreement().layout().label.unwrap()
    }

    /// The views of one full query, and the slots of its label rounds that belong to no row.
    fn row_views(&self) -> (Vec<RowView>, Vec<u32>) {
        let (agreement, label) = (self.session.agreement(), self.label_layout());
        let (layout, rows) = (agreement.layout(), self.client.manifest().rows_per_query());
        let replies: Vec<_> = self.messages(rows).into_iter().skip(1).step_by(2).collect();
        let open = |kind, round: usize| {
            let slots = |reply: &Vec<u8>| self.client.0.open_slots(kind, rows, reply).unwrap();
            replies.get(round).map(slots).unwrap_or_default()
        };
        let of_row = |reply: &Slots, groups: Groups, row: usize| {
            let bundle = reply.len() / rows.div_ceil(groups.lanes.count);
            let lanes = groups.lanes.count;
            groups_of(&reply[row / lanes * bundle..][..bundle], groups, row % lanes)
        };
        let (comparisons, paths) = (open(Kind::Comparisons, 0), open(Kind::Paths, 1));
        let (duels, verdicts) = (open(Kind::Duels, 3), open(Kind::Verdicts, 4));

        let scores = self.client.0.open_scores(rows, &replies[2]).unwrap();
        let moduli: Vec<_> = agreement.parameters().limb_moduli().collect();
        let shares: Vec<_> = scores.iter().flat_map(|row| label.shares(row, &moduli)).collect();
        let mut coins = label.coins(&shares, &duels).into_iter();
        let mut duels = groups_of(&duels, label.duels, 0).into_iter();
        let mut verdicts = groups_of(&verdicts, label.verdicts, 0).into_iter();
        let view = |(row, scores)| {
            let groups = of_row(&comparisons, layout.compare.groups, row);
            let places =
                (0..layout.compare.places).map(|n| groups[layout.compare.group(n)].clone());
            RowView {
                places: places.collect(),
                blocks: of_row(&paths, layout.paths.groups, row),
                scores,
                duels: duels.by_ref().take(label.duels_per_row()).collect(),
                coins: coins.by_ref().take(label.duels_per_row()).collect(),
                verdicts: verdicts.by_ref().take(label.seats).collect(),
            }
        };
        let views = scores.into_iter().enumerate().map(view).collect();
        (views, duels.chain(verdicts).flatten().collect())
    }

    /// Holds the views of a row to what a simulator would draw, knowing only its class.
    fn assert_shows_only(&self, class: usize) {
        let (agreement, label) = (self.session.agreement(), self.label_layout());
        let (mut views, mut spare) = (Vec::new(), Vec::new());
        while views.len() < SAMPLES {
            let (more, unused) = self.row_views();
            views.extend(more);
            spare.extend(unused);
        }
        let each = |what: &str, kinds: usize, sample: &dyn Fn(&RowView) -> usize| {
            assert_uniform(&format!("{what} of {:?}", self.row), kinds, views.iter().map(sample));
        };
        let all = |groups: fn(&RowView) -> &Vec<Vec<u32>>| views.iter().flat_map(groups);

        // The rounds before the scores.
        for place in 0..agreement.layout().compare.places {
            each("a place's coin", 2, &|view| zeros(&view.places[place]).len());
        }
        let paths = agreement.layout().paths;
        assert!(all(|view| &view.blocks).all(|block| zeros(block).len() == paths.block_trees));
        let reached = all(|view| &view.blocks).flat_map(|block| zeros(block));
        assert_uniform("a reached leaf's level", paths.groups.height, reached);

        // The scores, and their differences.
        let moduli: Vec<_> = agreement.parameters().limb_moduli().collect();
        for (a, &modulus) in moduli.iter().cycle().take(views[0].scores.len()).enumerate() {
            let eighth = |residue: u64| (residue * 8 / modulus) as usize;
            each("a score's high bits", 8, &|view| eighth(view.scores[a]));
            each("a score's low bits", 8, &|view| view.scores[a] as usize % 8);
            for b in (a % moduli.len()..a).step_by(moduli.len()) {
                let gap = |view: &RowView| (view.scores[a] + modulus - view.scores[b]) % modulus;
                each("the gap between two scores", 8, &|view| eighth(gap(view)));
            }
        }

        // A zero's level would tell the first bit in which the shares differ.
        assert!(all(|view| &view.duels).all(|duel| zeros(duel).len() <= 1));
        let eighth = |level| level * 8 / label.duels.height;
        let levels: Vec<_> = all(|view| &view.duels).flat_map(|duel| zeros(duel)).collect();
        assert_uniform("a duel's zero", 4, levels.iter().map(|&level| eighth(level) / 2));

        if label.has_verdict() {
            for (a, b) in (0..label.duels_per_row()).flat_map(|a| (0..a).map(move |b| (a, b))) {
                each("two duels", 4, &|view| (2 * view.coins[a] + view.coins[b]) as usize);
            }
            let seat = |view: &RowView| {
                let found: Vec<_> = view.verdicts.iter().map(|group| zeros(group)).collect();
                assert_eq!(found.concat(), [class]);
                found.iter().position(|zeros| !zeros.is_empty()).unwrap()
            };
            each("the leader's seat", label.seats, &seat);
        } else {
            assert!(views.iter().all(|view| view.coins == [class as u32]));
        }

        let rounds = [all(|v| &v.places), all(|v| &v.blocks), all(|v| &v.duels)];
        let verdicts = label.has_verdict().then(|| all(|view| &view.verdicts));
        for groups in rounds.into_iter().chain(verdicts) {
            let others: Vec<u32> = groups.flatten().copied().filter(|&value| value != 0).collect();
            assert_uniform_values("the levels that are not zero", &others);
        }
        assert_uniform_values("the groups without a row", &spare);
    }
}

#[test]
fn a_narrow_decision_looks_like_a_clear_one() {
    let mut pair = classifier(1, Comparison::Blind);
    for (margin, class) in [(0.0, 0), (1.0, 0), (2.0, 1), (5.0, 1)] {
        pair.row = vec![margin];
        pair.assert_shows_only(class);
    }
}

#[test]
fn neither_the_lead_nor_the_runner_up_nor_a_tie_shows() {
    let mut pair = classifier(3, Comparison::Blind);
    let far_ahead_of_the_first = [4.0, 5.0, 0.0];
    let just_ahead_of_the_last = [0.0, 2.0, 1.0];
    // The last class is ahead by less than a tie.
    let tied_with_the_last = [0.0, 2.0, 3.0];
    for row in [far_ahead_of_the_first, just_ahead_of_the_last, tied_with_the_last] {
        pair.row = row.to_vec();
        pair.assert_shows_only(1);
    }
}

#[test]
fn a_query_for_the_scores_is_refused() {
    let pair = classifier(1, Comparison::Blind);
    let (_, answering, mut query) = pair.after(0, 1);
    // Every query for scores starts with this version.
    query[0] = 1;
    assert_eq!(answering.step(&query).err(), Some(Error::ScoresWithheld));
}

#[test]
fn a_label_adds_one_round_trip_for_two_classes_and_two_for_more() {
    use Comparison::{Blind, RangeCover};
    for (margins, comparison, round_trips) in
        [(1, Blind, 4), (2, Blind, 4), (3, Blind, 5), (1, RangeCover, 3), (3, RangeCover, 4)]
    {
        let pair = classifier(margins, comparison);
        let (manifest, messages) = (pair.client.manifest(), pair.messages(1));
        assert_eq!((manifest.round_trips(), messages.len()), (round_trips, 2 * round_trips));
        let bytes: usize = messages.iter().map(Vec::len).sum();
        assert_eq!(crate::estimate(manifest).unwrap().bytes_per_row, bytes);
    }
}
