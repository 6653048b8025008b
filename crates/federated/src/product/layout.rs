//! Which entry of a matrix lies in which slot of which diagonal.
//!
//! Slot `s` of diagonal `i` holds column `s + i` modulo the *period*, so it meets the vector's
//! entry for that column once the vector is repeated and turned left by `i`. A slot keeps its row
//! through all diagonals. Each period of slots has rows of its own (*input packing*), and a matrix
//! that is too large for that is cut into blocks (*input partitioning*). Four rows `A` to `D` of
//! four columns, in eight slots:
//!
//! ```text
//! diagonal 0:  A0 B1 A2 B3  C0 D1 C2 D3
//! diagonal 1:  A1 B2 A3 B0  C1 D2 C3 D0
//! ```

use silentwood_bfv::linear::Rotation;

use crate::scheme::{Rotations, STRIP};

/// The diagonals of a matrix. All but `rows` and `columns` are powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub rows: usize,
    pub columns: usize,
    /// The columns of a block.
    pub period: usize,
    /// The diagonals of a block, and the rows in a period of slots.
    pub width: usize,
    /// The slots after which a diagonal repeats.
    pub span: usize,
}

impl Layout {
    /// The fewest diagonals of `span` slots, or of one period if that is more.
    pub fn new(rows: usize, columns: usize, span: usize) -> Self {
        let period = columns.next_power_of_two().min(STRIP);
        let span = span.max(period);
        let width = rows.next_power_of_two().div_ceil(span / period).min(period);
        Self { rows, columns, period, width, span }
    }

    pub fn row_blocks(&self) -> usize {
        self.rows.div_ceil(self.height())
    }

    pub fn column_blocks(&self) -> usize {
        self.columns.div_ceil(self.period)
    }

    /// The slots of a block's diagonals, up to the last period that has a row.
    pub fn used(&self, block: usize) -> usize {
        ((self.rows - block * self.height()).div_ceil(self.width) * self.period).min(self.span)
    }

    /// The row of a slot, unless it is padding.
    pub fn row(&self, block: usize, slot: usize) -> Option<usize> {
        let periods =
            (block * self.span + (slot & (self.span - 1))) >> self.period.trailing_zeros();
        Some(periods * self.width + (slot & (self.width - 1))).filter(|&row| row < self.rows)
    }

    /// The column of a slot of diagonal `offset`, unless it is padding.
    pub fn column(&self, block: usize, slot: usize, offset: usize) -> Option<usize> {
        let column = block * self.period + ((slot + offset) & (self.period - 1));
        Some(column).filter(|&column| column < self.columns)
    }

    /// The keys from which a rotation by any offset can be put together.
    pub fn doublings(&self) -> Rotations {
        (0..self.width.ilog2()).map(|bit| Rotation::Left(1 << bit)).collect()
    }

    /// The rows of a block.
    fn height(&self) -> usize {
        self.span / self.period * self.width
    }
}
