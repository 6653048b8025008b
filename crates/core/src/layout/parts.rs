//! The ciphertexts of a reply, in the order that they are sent.

use std::ops::Range;

use super::leaves::LeafLayout;
use super::parameters::{Limb, Parameters};
use crate::linear::Shape;

/// The slots of some ciphertexts.
pub type Slots = Vec<Vec<u32>>;

/// One ciphertext of a reply in the compare or path round.
#[derive(Clone, Debug)]
pub struct Part {
    /// The rows in its lanes: a *bundle*.
    pub rows: Range<usize>,
    /// Its shard.
    pub shard: usize,
    /// Its number among the outputs of that shard's fixed map.
    pub output: usize,
}

/// One ciphertext of a reply in the leaf round.
#[derive(Clone, Debug)]
pub struct ScorePart {
    /// Its plaintext modulus.
    pub limb: Limb,
    /// Its row.
    pub row: usize,
    /// The margins in its first coefficients, or behind a label the seats.
    pub margins: Range<usize>,
}

/// The ciphertexts that a fixed map of this shape gives for `rows` rows. With 4 lanes:
///
/// ```text
/// bundle   | rows 0 to 3       | rows 4 and 5      |
/// shard    | 0       | 1       | 0       | 1       |
/// output   | 0  | 1  | 0  | 1  | 0  | 1  | 0  | 1  |
/// ```
pub fn parts(shape: &Shape, shards: usize, rows: usize) -> Vec<Part> {
    let lanes = shape.lanes.count;
    let bundles = (0..rows).step_by(lanes).map(|first| first..rows.min(first + lanes));
    let each = |rows: Range<usize>| {
        (0..shards * shape.outputs).map(move |n| Part {
            rows: rows.clone(),
            shard: n / shape.outputs,
            output: n % shape.outputs,
        })
    };
    bundles.flat_map(each).collect()
}

/// The ciphertexts of the scores of `rows` rows: by limb, then by row, then by run of margins.
pub fn score_parts(leaves: &LeafLayout, parameters: &Parameters, rows: usize) -> Vec<ScorePart> {
    let of_row = |limb, row| leaves.replies().map(move |margins| ScorePart { limb, row, margins });
    let of_limb =
        |(number, modulus)| (0..rows).flat_map(move |row| of_row(Limb { number, modulus }, row));
    parameters.limb_moduli().enumerate().flat_map(of_limb).collect()
}
