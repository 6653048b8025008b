//! The rounds on clear slots: what the client lays out, and which maps the server applies.
//!
//! Each round has a public layout, which follows from the manifest, and functions that turn the
//! owner's secrets into maps of that layout's shapes. Encryption adds nothing to their meaning.

pub mod compare;
pub mod label;
pub mod leaves;
pub mod paths;
pub mod twin;

use self::compare::CompareLayout;
use self::label::LabelLayout;
use self::leaves::LeafLayout;
use self::paths::PathLayout;
use crate::key::Key;
use crate::linear::Shape;
use crate::output::Reveal;
use crate::plan::{Caps, Part};
use crate::schema::Schema;

/// The slots of some ciphertexts.
pub type Slots = Vec<Vec<u32>>;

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
}

impl Layout {
    /// Returns `None` if a codeword does not fit the caps' ciphertexts.
    pub(crate) fn new(schema: &Schema, caps: &Caps) -> Option<Self> {
        let compare = CompareLayout::new(schema, caps)?;
        let paths = PathLayout::new(caps, &compare);
        let leaves = LeafLayout::new(schema, caps);
        let label = (schema.output.reveal() == Reveal::Label)
            .then(|| LabelLayout::new(leaves.margins, leaves.fraction_bits, caps.degree));
        Some(Self { shards: caps.shards, compare, paths, leaves, label })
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
        let select = &self.compare.select;
        let lay_out = |row: usize, shard: usize| {
            let first = (row / select.lanes.count * self.shards + shard) * select.outputs;
            let lane =
                select.lanes.extract(&reply[first..][..select.outputs], row % select.lanes.count);
            let coins = self.compare.coins(&lane);
            bit_layout.iter().map(|place| place.map_or(0, |place| coins[place as usize])).collect()
        };
        let route = &self.paths.route;
        let shards = parts(route, self.shards, rows).into_iter().filter(|part| part.output == 0);
        let lanes = |part: Part| part.rows.map(|row| lay_out(row, part.shard)).collect::<Vec<_>>();
        shards.flat_map(|part| route.lanes.interleave(&lanes(part))).collect()
    }

    /// The client's answer to the path round, as polynomials.
    pub fn marks(&self, rows: usize, reply: &[Vec<u32>]) -> Vec<Vec<u64>> {
        let (lanes, code) = (self.paths.route.lanes, self.paths.code());
        let per_bundle = self.shards * self.paths.route.outputs;
        let row = |row: usize| {
            lanes.extract(&reply[row / lanes.count * per_bundle..][..per_bundle], row % lanes.count)
        };
        self.leaves
            .encode(&(0..rows).flat_map(row).map(|value| code.convert(value)).collect::<Vec<_>>())
    }
}

/// The ciphertexts that a fixed map of this shape gives for `rows` rows, in the order they are sent:
/// by bundle of rows, then by shard.
pub fn parts(shape: &Shape, shards: usize, rows: usize) -> Vec<Part> {
    let lanes = shape.lanes.count;
    let bundles = (0..rows).step_by(lanes).map(|first| first..rows.min(first + lanes));
    let each = |rows: std::ops::Range<usize>| {
        (0..shards * shape.outputs).map(move |n| Part {
            rows: rows.clone(),
            shard: n / shape.outputs,
            output: n % shape.outputs,
        })
    };
    bundles.flat_map(each).collect()
}
