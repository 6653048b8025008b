//! An encrypted matrix times several clear vectors.
//!
//! The diagonals are the ciphertexts, so only clear vectors have to be turned. Where a diagonal
//! repeats within a ciphertext, each repetition, or *lane*, meets another vector.

use ndarray::ArrayView2;
use rayon::prelude::*;
use silentwood_bfv::Ciphertext;
use silentwood_bfv::linear::Rotation;

use super::Sums;
use super::layout::Layout;
use crate::scheme::{Evaluator, Rotations, SLOTS, STRIP};

/// The public side of an encrypted matrix, or of its transpose.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    /// Of the matrix as it was encrypted.
    layout: Layout,
    vectors: usize,
    is_transposed: bool,
}

/// A matrix as its encrypted diagonals.
pub struct EncryptedMatrix {
    packing: Packing,
    diagonals: Vec<Ciphertext>,
}

/// A diagonal: its block of rows, its block of columns, and its offset.
type Diagonal = (usize, usize, usize);

impl Packing {
    /// For a matrix that will meet `vectors` vectors, with the fewest ciphertexts there and back.
    pub fn new(rows: usize, columns: usize, vectors: usize) -> Self {
        let layouts = (0..=SLOTS.ilog2()).map(|bit| Layout::new(rows, columns, SLOTS >> bit));
        let packings = layouts.map(|layout| Self { layout, vectors, is_transposed: false });
        let traffic = |packing: &Self| packing.inputs() + packing.blocks().0 * packing.rounds();
        packings.min_by_key(traffic).expect("there is a span")
    }

    /// That of the transpose, for as many vectors.
    pub fn transposed(self) -> Self {
        Self { is_transposed: true, ..self }
    }

    /// The keys that [`EncryptedMatrix::transposed`] needs.
    pub fn rotations(&self) -> Rotations {
        self.layout.doublings()
    }

    /// The ciphertexts of the matrix.
    pub fn inputs(&self) -> usize {
        self.layout.row_blocks() * self.layout.column_blocks() * self.layout.width
    }

    /// The slots of each of them.
    pub fn pack(&self, matrix: ArrayView2<u64>) -> Vec<Vec<u64>> {
        let slots = |number| {
            let diagonal = self.diagonal(number);
            (0..SLOTS).map(|slot| self.place(diagonal, slot).map_or(0, |at| matrix[at])).collect()
        };
        (0..self.inputs()).into_par_iter().map(slots).collect()
    }

    /// Where the entries of a product lie, by row and then by vector.
    pub fn sums(&self) -> Sums {
        let (layout, rounds) = (self.layout, self.rounds());
        let rows = if self.is_transposed { layout.columns } else { layout.rows };
        Sums::new(rows * self.vectors, self.blocks().0 * rounds, |output, slot| {
            let row = match self.is_transposed {
                false => layout.row(output / rounds, slot),
                true => layout.column(output / rounds, slot, layout.width - 1),
            };
            Some(row? * self.vectors + self.vector(output % rounds, slot)?)
        })
    }

    /// The blocks down and across.
    fn blocks(&self) -> (usize, usize) {
        let (rows, columns) = (self.layout.row_blocks(), self.layout.column_blocks());
        if self.is_transposed { (columns, rows) } else { (rows, columns) }
    }

    /// The products that each diagonal takes part in.
    fn rounds(&self) -> usize {
        self.vectors.div_ceil(SLOTS / self.layout.span)
    }

    /// The vector that a slot meets in a round, if any.
    fn vector(&self, round: usize, slot: usize) -> Option<usize> {
        let lane = (round * SLOTS + slot) >> self.layout.span.trailing_zeros();
        Some(lane).filter(|&vector| vector < self.vectors)
    }

    /// Diagonals are numbered so that those of the same rows lie together.
    fn diagonal(&self, number: usize) -> Diagonal {
        let (block, offset) = (number / self.layout.width, number % self.layout.width);
        let (down, across) = (block / self.blocks().1, block % self.blocks().1);
        if self.is_transposed { (across, down, offset) } else { (down, across, offset) }
    }

    /// The row and column of a slot, unless it is padding.
    fn place(&self, (rows, columns, offset): Diagonal, slot: usize) -> Option<(usize, usize)> {
        let turn = if self.is_transposed { self.turn(offset) } else { 0 };
        let slot = slot / STRIP * STRIP + (slot + turn) % STRIP;
        let (row, column) =
            (self.layout.row(rows, slot)?, self.layout.column(columns, slot, offset)?);
        Some(if self.is_transposed { (column, row) } else { (row, column) })
    }

    /// Turned left by this, every diagonal has the columns of the last one in the same slots.
    fn turn(&self, offset: usize) -> usize {
        self.layout.width - 1 - offset
    }
}

impl EncryptedMatrix {
    /// From the encryptions of what [`Packing::pack`] gave.
    pub fn new(packing: Packing, diagonals: Vec<Ciphertext>) -> Self {
        assert_eq!(diagonals.len(), packing.inputs(), "one ciphertext for each diagonal");
        Self { packing, diagonals }
    }

    /// The diagonal conversion, which saves sending the transpose too: its diagonals are rotations
    /// of this matrix's.
    pub fn transposed(&self, evaluator: &Evaluator) -> Self {
        assert!(!self.packing.is_transposed, "a matrix is transposed once");
        let (packing, layout) = (self.packing.transposed(), self.packing.layout);
        let convert = |number| {
            let (rows, columns, offset) = packing.diagonal(number);
            let source = (rows * layout.column_blocks() + columns) * layout.width + offset;
            let steps = (0..layout.width.ilog2()).map(|bit| packing.turn(offset) & (1 << bit));
            steps.filter(|&step| step != 0).fold(
                self.diagonals[source].clone(),
                |diagonal, step| {
                    evaluator.ring().rotate(&diagonal, Rotation::Left(step), evaluator.keys())
                },
            )
        };
        Self { packing, diagonals: (0..packing.inputs()).into_par_iter().map(convert).collect() }
    }

    /// The partial sums of its product with a clear matrix, which has a column for each vector.
    pub fn multiply(&self, evaluator: &Evaluator, vectors: ArrayView2<u64>) -> Vec<Ciphertext> {
        self.weigh(evaluator, |vector, (_, column)| vectors[(column, vector)])
    }

    /// The same for vectors that differ from row to row: `weight(vector, (row, column))`.
    pub fn weigh(
        &self,
        evaluator: &Evaluator,
        weight: impl Fn(usize, (usize, usize)) -> u64 + Sync,
    ) -> Vec<Ciphertext> {
        let packing = self.packing;
        let per_block = packing.inputs() / packing.blocks().0;
        let of_block = |(block, diagonals): (usize, &[Ciphertext])| {
            evaluator.apply(diagonals, (packing.rounds(), 1), |round, number, _| {
                let diagonal = packing.diagonal(block * per_block + number);
                let weight = |slot| {
                    Some(weight(packing.vector(round, slot)?, packing.place(diagonal, slot)?))
                };
                (0..SLOTS).map(|slot| weight(slot).unwrap_or(0)).collect()
            })
        };
        self.diagonals.chunks(per_block).enumerate().flat_map(of_block).collect()
    }
}
