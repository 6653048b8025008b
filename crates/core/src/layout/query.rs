//! A whole query: its rounds in order, and the client's steps from one to the next.

use super::caps::{Caps, Comparison};
use super::compare::CompareLayout;
use super::label::LabelLayout;
use super::leaves::LeafLayout;
use super::parameters::Parameters;
use super::parts::{Part, ScorePart, Slots, parts, score_parts};
use super::paths::PathLayout;
use crate::key::Key;
use crate::output::Reveal;
use crate::schema::Schema;

/// A message from the client, and the server's reply to it.
#[derive(Clone, Copy, Debug)]
pub enum Round {
    /// From the rows to a coin for each place.
    Compare,
    /// From those coins to one zero per tree.
    Paths,
    /// From the rows straight to those zeros.
    RangeCover,
    /// From a mark at each zero to the scores.
    Leaves,
    /// From the client's shares of masked scores to a coin for each duel.
    Duels(LabelLayout),
    /// From those coins to the class.
    Verdicts(LabelLayout),
}

/// Where everything lies, in all rounds. Public.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Parts of the forest that go through the first two rounds separately, with equal layouts.
    pub shards: usize,
    /// From keys to one bit per threshold.
    pub compare: CompareLayout,
    /// From those bits to one zero per tree.
    pub paths: PathLayout,
    /// From those zeros to the scores.
    pub leaves: LeafLayout,
    /// From masked scores to the class, if that is all that clients learn.
    pub label: Option<LabelLayout>,
    /// Whether replies have locks.
    pub is_guarded: bool,
}

impl Layout {
    /// Returns `None` if a codeword does not fit the caps' ciphertexts, or the guard their comparison.
    pub(crate) fn new(schema: &Schema, caps: &Caps) -> Option<Self> {
        let compare = CompareLayout::new(schema, caps)
            .filter(|compare| !schema.guard || compare.comparison == Comparison::Blind)?;
        let paths = PathLayout::new(caps, &compare);
        let leaves = LeafLayout::new(schema, caps);
        let label = (schema.output.reveal() == Reveal::Label)
            .then(|| LabelLayout::new(leaves.margins, leaves.fraction_bits, caps.degree));
        Some(Self { shards: caps.shards, compare, paths, leaves, label, is_guarded: schema.guard })
    }

    /// The rounds of a query, in order. Both roles, the messages and the cost model follow this list.
    pub fn rounds(&self) -> impl Iterator<Item = Round> + use<> {
        let to_scores: &[_] = match self.compare.comparison {
            Comparison::Blind => &[Round::Compare, Round::Paths, Round::Leaves],
            Comparison::RangeCover => &[Round::RangeCover, Round::Leaves],
        };
        let duels = self.label.map(Round::Duels);
        let verdicts = self.label.filter(LabelLayout::has_verdict).map(Round::Verdicts);
        to_scores.iter().copied().chain(duels).chain(verdicts)
    }

    /// The rows that fill the lanes of every round, unless their duels would take too much memory.
    pub fn rows_per_query(&self) -> usize {
        let lanes = self.compare.select.lanes.count.max(self.paths.route.lanes.count);
        self.label.map_or(lanes, |label| lanes.min(label.most_rows()))
    }

    /// The client's first message.
    pub fn query(&self, rows: &[Vec<Key>]) -> Slots {
        let encoded: Vec<_> = rows.iter().map(|keys| self.compare.encode(keys)).collect();
        let lanes = self.compare.select.lanes;
        encoded.chunks(lanes.count).flat_map(|bundle| lanes.interleave(bundle)).collect()
    }

    /// The client's answer to the blind comparison, by bundle of rows and then by shard.
    pub fn coins(&self, rows: usize, bit_layout: &[Option<u32>], reply: &[Vec<u32>]) -> Slots {
        let (select, route) = (&self.compare.select, &self.paths.route);
        let lay_out = |row: usize, shard: usize| {
            let (bundle, lane) = (row / select.lanes.count, row % select.lanes.count);
            let outputs =
                &reply[(bundle * self.shards + shard) * select.outputs..][..select.outputs];
            let coins = self.compare.coins(&select.lanes.extract(outputs, lane));
            bit_layout.iter().map(|place| place.map_or(0, |place| coins[place as usize])).collect()
        };
        let shards = parts(route, self.shards, rows).into_iter().filter(|part| part.output == 0);
        let lanes = |part: Part| part.rows.map(|row| lay_out(row, part.shard)).collect::<Vec<_>>();
        shards.flat_map(|part| route.lanes.interleave(&lanes(part))).collect()
    }

    /// The client's answer to the path round, as polynomials.
    pub fn marks(&self, rows: usize, reply: &[Vec<u32>]) -> Vec<Vec<u64>> {
        let (lanes, code) = (self.paths.route.lanes, self.paths.code());
        let per_bundle = self.shards * self.paths.route.outputs;
        let costs = (0..rows).flat_map(|row| {
            let (bundle, lane) = (row / lanes.count, row % lanes.count);
            lanes.extract(&reply[bundle * per_bundle..][..per_bundle], lane)
        });
        self.leaves.encode(&costs.map(|cost| code.convert(cost)).collect::<Vec<_>>())
    }

    /// Each row's residues, by margin and then by limb, from the first coefficients of each of the
    /// [`score_parts`].
    pub fn scores(
        &self,
        parameters: &Parameters,
        rows: usize,
        reply: &[Vec<u64>],
    ) -> Vec<Vec<u64>> {
        let mut scores = vec![vec![0; self.leaves.margins * parameters.limbs]; rows];
        let parts = score_parts(&self.leaves, parameters, rows);
        for (ScorePart { limb, row, margins }, residues) in parts.into_iter().zip(reply) {
            for (margin, &residue) in margins.zip(residues) {
                scores[row][margin * parameters.limbs + limb.number] = residue;
            }
        }
        scores
    }
}
