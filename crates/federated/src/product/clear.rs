//! A clear matrix times an encrypted vector.

use ndarray::ArrayView2;
use rayon::prelude::*;
use silentwood_bfv::Ciphertext;
use silentwood_bfv::linear::Rotation;

use super::Sums;
use super::layout::Layout;
use crate::scheme::{Evaluator, Rotations, SLOTS};

/// How the vector meets the `d` diagonals of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// The paper's: `d - 1` rotations of the vector, all of them hoisted.
    Hoisted,
    /// The back end's baby steps and giant steps: about `2 * sqrt(d)` rotations, of which the giant
    /// ones are not hoisted, and `log2(d)` keys.
    BabyGiant,
}

/// The public side of a product: all that follows from the matrix's shape.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    layout: Layout,
    schedule: Schedule,
}

impl Product {
    /// For a matrix with at least one row and one column, by the faster schedule.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self::with_schedule(rows, columns, Schedule::BabyGiant)
    }

    /// The same by either schedule.
    pub fn with_schedule(rows: usize, columns: usize, schedule: Schedule) -> Self {
        Self { layout: Layout::new(rows, columns, SLOTS), schedule }
    }

    /// The keys that it needs.
    pub fn rotations(&self) -> Rotations {
        match self.schedule {
            Schedule::BabyGiant => self.layout.doublings(),
            Schedule::Hoisted => {
                let starts = (0..self.layout.width).step_by(self.run()).skip(1);
                (1..self.run()).chain(starts).map(Rotation::Left).collect()
            }
        }
    }

    /// The ciphertexts of the vector.
    pub fn inputs(&self) -> usize {
        self.layout.column_blocks()
    }

    /// The slots of each of them.
    pub fn pack(&self, vector: &[u64]) -> Vec<Vec<u64>> {
        let entry = |block, slot| self.layout.column(block, slot, 0).map_or(0, |at| vector[at]);
        (0..self.inputs())
            .map(|block| (0..SLOTS).map(|slot| entry(block, slot)).collect())
            .collect()
    }

    /// Where the entry of each row lies in the result.
    pub fn sums(&self) -> Sums {
        let layout = self.layout;
        Sums::new(layout.rows, layout.row_blocks(), |block, slot| layout.row(block, slot))
    }

    /// The partial sums of the product.
    pub fn multiply(
        &self,
        evaluator: &Evaluator,
        matrix: ArrayView2<u64>,
        vector: &[Ciphertext],
    ) -> Vec<Ciphertext> {
        let layout = self.layout;
        assert_eq!((matrix.dim(), vector.len()), ((layout.rows, layout.columns), self.inputs()));
        let diagonal = |row_block, column_block, offset| {
            let place =
                |slot| layout.row(row_block, slot).zip(layout.column(column_block, slot, offset));
            (0..layout.used(row_block))
                .map(|slot| place(slot).map_or(0, |place| matrix[place]))
                .collect()
        };
        // A single diagonal has no rotation to schedule.
        if self.schedule == Schedule::Hoisted && layout.width > 1 {
            return self.by_hoisting(evaluator, vector, diagonal);
        }
        evaluator.apply(vector, (layout.row_blocks(), layout.width), diagonal)
    }

    /// A key for every offset would take gigabytes. So the offsets come in runs: the start of each
    /// is a hoisted rotation of the vector, and the rest are hoisted rotations of the start.
    fn by_hoisting(
        &self,
        evaluator: &Evaluator,
        vector: &[Ciphertext],
        diagonal: impl Fn(usize, usize, usize) -> Vec<u64> + Sync,
    ) -> Vec<Ciphertext> {
        let (ring, run, outputs) = (evaluator.ring(), self.run(), self.layout.row_blocks());
        let steps = |first: Ciphertext, stride: usize, count: usize| {
            let mut steps = Vec::new();
            if count > 1 {
                let hoisted = ring.hoist(&first);
                steps.par_extend((1..count).into_par_iter().map(|step| {
                    ring.rotate_hoisted(&hoisted, Rotation::Left(step * stride), evaluator.keys())
                }));
            }
            steps.insert(0, first);
            steps
        };
        let starts = vector.iter().enumerate().flat_map(|(block, input)| {
            let starts = steps(input.clone(), run, self.layout.width / run).into_iter().enumerate();
            starts.map(move |(number, start)| (block, number * run, start))
        });
        let partials = starts.map(|(block, offset, start)| {
            evaluator.apply(&steps(start, 1, run), (outputs, 1), |output, step, _| {
                diagonal(output, block, offset + step)
            })
        });
        let total = partials.reduce(|mut sums, more| {
            sums.iter_mut().zip(&more).for_each(|(sum, more)| ring.add_to(sum, more));
            sums
        });
        total.expect("a matrix has a column")
    }

    /// The offsets in a run.
    fn run(&self) -> usize {
        let width = self.layout.width;
        (1 << (width.ilog2() / 2)).max(width.min(16))
    }
}
