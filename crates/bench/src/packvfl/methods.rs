//! The other ways to multiply a clear matrix by an encrypted vector, on the product's own ring.
//!
//! Each uses all slots that it can and all threads. Their sides are powers of two up to a strip.

use std::ops::Range;

use rayon::prelude::*;
use silentwood_bfv::linear::Rotation;
use silentwood_bfv::{Ciphertext, Poly, Ring};
use silentwood_federated::internals::field::MODULUS;
use silentwood_federated::internals::{
    Evaluator, PRIMES, Product, Rotations, SLOTS, STRIP, Schedule, Sums,
};
use silentwood_federated::ndarray::ArrayView2;

/// The products that share one reduction, as on the product's back end.
const BATCH: usize = 32;

/// Rows and columns.
pub type Shape = (usize, usize);

/// A way to multiply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// A row at a time.
    Naive,
    /// A ciphertext for each entry of the vector.
    ColumnOrder,
    /// Diagonals, whose products are rotated.
    Gala,
    /// Dot products as coefficients of a polynomial product.
    Cheetah,
    /// The product's.
    PackVfl(Schedule),
}

/// A method for one shape.
pub(super) trait Multiplier: Sync {
    fn rotations(&self) -> Rotations {
        Rotations::new()
    }

    /// The slots of each ciphertext of the vector.
    fn pack(&self, ring: &Ring, vector: &[u64]) -> Vec<Vec<u64>>;

    fn multiply(
        &self,
        evaluator: &Evaluator,
        matrix: ArrayView2<u64>,
        vector: &[Ciphertext],
    ) -> Vec<Ciphertext>;

    /// The product, from the slots of all those ciphertexts.
    fn unpack(&self, ring: &Ring, slots: &[u64]) -> Vec<u64>;
}

impl Method {
    /// The paper's order.
    pub const ALL: [Self; 6] = [
        Self::Naive,
        Self::ColumnOrder,
        Self::Gala,
        Self::Cheetah,
        Self::PackVfl(Schedule::Hoisted),
        Self::PackVfl(Schedule::BabyGiant),
    ];

    /// Its name in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Naive => "naive",
            Self::ColumnOrder => "column-order",
            Self::Gala => "GALA",
            Self::Cheetah => "Cheetah",
            Self::PackVfl(Schedule::Hoisted) => "hoisted",
            Self::PackVfl(Schedule::BabyGiant) => "baby-giant",
        }
    }

    pub(super) fn for_shape(self, shape @ (rows, columns): Shape) -> Box<dyn Multiplier> {
        let fits = |side: usize| side.is_power_of_two() && side <= STRIP;
        match self {
            Self::PackVfl(schedule) => Box::new(Product::with_schedule(rows, columns, schedule)),
            _ if !fits(rows) || !fits(columns) => panic!("{self:?} does not take {shape:?}"),
            Self::Naive => Box::new(Naive { rows, columns }),
            Self::ColumnOrder => Box::new(ColumnOrder { rows }),
            Self::Gala => {
                Box::new(Gala { rows, columns, diagonals: (rows * columns).div_ceil(SLOTS) })
            }
            Self::Cheetah => Box::new(Cheetah::new(shape)),
        }
    }
}

impl Multiplier for Product {
    fn rotations(&self) -> Rotations {
        self.rotations()
    }

    fn pack(&self, _: &Ring, vector: &[u64]) -> Vec<Vec<u64>> {
        self.pack(vector)
    }

    fn multiply(
        &self,
        evaluator: &Evaluator,
        matrix: ArrayView2<u64>,
        vector: &[Ciphertext],
    ) -> Vec<Ciphertext> {
        self.multiply(evaluator, matrix, vector)
    }

    fn unpack(&self, _: &Ring, slots: &[u64]) -> Vec<u64> {
        self.sums().total(slots)
    }
}

/// Sums each row's products into the first slot, clears the others, and turns it to its place.
struct Naive {
    rows: usize,
    columns: usize,
}

impl Multiplier for Naive {
    fn rotations(&self) -> Rotations {
        doublings(self.rows.max(self.columns))
    }

    fn pack(&self, _: &Ring, vector: &[u64]) -> Vec<Vec<u64>> {
        vec![vector.to_vec()]
    }

    fn multiply(
        &self,
        evaluator: &Evaluator,
        matrix: ArrayView2<u64>,
        vector: &[Ciphertext],
    ) -> Vec<Ciphertext> {
        let ring = evaluator.ring();
        let first_slot = plaintext(ring, [1].into_iter());
        let dot_product = |row: usize| {
            let row = plaintext(ring, matrix.row(row).into_iter().copied());
            let mut sum = ring.multiply_accumulate(&[(&row, &vector[0])]);
            for rotation in doublings(self.columns) {
                let turned = ring.rotate(&sum, rotation, evaluator.keys());
                ring.add_to(&mut sum, &turned);
            }
            ring.multiply_accumulate(&[(&first_slot, &sum)])
        };
        vec![turned_sum(evaluator, 0..self.rows, &dot_product)]
    }

    fn unpack(&self, _: &Ring, slots: &[u64]) -> Vec<u64> {
        (0..self.rows).map(|row| slots[(STRIP - row) % STRIP]).collect()
    }
}

/// Multiplies each column by a ciphertext that has its entry of the vector in every slot.
struct ColumnOrder {
    rows: usize,
}

impl Multiplier for ColumnOrder {
    fn pack(&self, _: &Ring, vector: &[u64]) -> Vec<Vec<u64>> {
        vector.iter().map(|&entry| vec![entry; self.rows]).collect()
    }

    fn multiply(
        &self,
        evaluator: &Evaluator,
        matrix: ArrayView2<u64>,
        vector: &[Ciphertext],
    ) -> Vec<Ciphertext> {
        let ring = evaluator.ring();
        let column = |column| plaintext(ring, matrix.column(column).into_iter().copied());
        vec![sum_of_products(ring, vector, column)]
    }

    fn unpack(&self, _: &Ring, slots: &[u64]) -> Vec<u64> {
        slots[..self.rows].to_vec()
    }
}

/// With its input packing, and with its last sums left until after decryption.
struct Gala {
    rows: usize,
    columns: usize,
    diagonals: usize,
}

impl Gala {
    /// The row whose partial sum ends in a slot.
    fn row(&self, slot: usize) -> Option<usize> {
        let copy = slot >> self.columns.trailing_zeros();
        Some(copy * self.diagonals + (slot & (self.diagonals - 1))).filter(|&row| row < self.rows)
    }
}

impl Multiplier for Gala {
    fn rotations(&self) -> Rotations {
        doublings(self.diagonals)
    }

    fn pack(&self, _: &Ring, vector: &[u64]) -> Vec<Vec<u64>> {
        vec![vector.repeat(SLOTS / self.columns)]
    }

    fn multiply(
        &self,
        evaluator: &Evaluator,
        matrix: ArrayView2<u64>,
        vector: &[Ciphertext],
    ) -> Vec<Ciphertext> {
        let ring = evaluator.ring();
        let product = |turn: usize| {
            let entry = |slot: usize| {
                let destination = slot & !(STRIP - 1) | slot.wrapping_sub(turn) & (STRIP - 1);
                self.row(destination).map_or(0, |row| matrix[(row, slot & (self.columns - 1))])
            };
            let diagonal = plaintext(ring, (0..SLOTS.min(matrix.len())).map(entry));
            ring.multiply_accumulate(&[(&diagonal, &vector[0])])
        };
        vec![turned_sum(evaluator, 0..self.diagonals, &product)]
    }

    fn unpack(&self, _: &Ring, slots: &[u64]) -> Vec<u64> {
        Sums::new(self.rows, 1, |_, slot| self.row(slot)).total(slots)
    }
}

/// Cut, as Cheetah cuts it, into the blocks that need the fewest ciphertexts there and back.
struct Cheetah {
    rows: usize,
    height: usize,
    width: usize,
}

impl Cheetah {
    fn new((rows, columns): Shape) -> Self {
        let widths = (0..=columns.ilog2()).map(|bits| 1 << bits);
        let blocks = widths.map(|width| (rows.min(SLOTS / width), width));
        let best = blocks.min_by_key(|(height, width)| rows / height + columns / width);
        let (height, width) = best.expect("a matrix has a column");
        Self { rows, height, width }
    }
}

impl Multiplier for Cheetah {
    fn pack(&self, ring: &Ring, vector: &[u64]) -> Vec<Vec<u64>> {
        let slots =
            |piece: &[u64]| ring.decode_wide(&[piece, &vec![0; SLOTS - piece.len()]].concat());
        vector.chunks(self.width).map(slots).collect()
    }

    fn multiply(
        &self,
        evaluator: &Evaluator,
        matrix: ArrayView2<u64>,
        vector: &[Ciphertext],
    ) -> Vec<Ciphertext> {
        let (ring, &Self { height, width, .. }) = (evaluator.ring(), self);
        let block = |down: usize, across: usize| {
            let mut coefficients = vec![0; SLOTS];
            for (row, reversed) in coefficients.chunks_mut(width).take(height).enumerate() {
                for (column, coefficient) in reversed.iter_mut().rev().enumerate() {
                    *coefficient = matrix[(down * height + row, across * width + column)];
                }
            }
            ring.lift(&coefficients, MODULUS, PRIMES)
        };
        let output = |down| sum_of_products(ring, vector, |across| block(down, across));
        (0..self.rows / height).into_par_iter().map(output).collect()
    }

    fn unpack(&self, ring: &Ring, slots: &[u64]) -> Vec<u64> {
        let rows = |slots: &[u64]| {
            let coefficients = ring.encode_wide(slots);
            (1..=self.height).map(move |row| coefficients[row * self.width - 1])
        };
        slots.chunks(SLOTS).flat_map(rows).collect()
    }
}

/// The rotations by the powers of two below `limit`.
fn doublings(limit: usize) -> Rotations {
    (0..limit.ilog2()).map(|bit| Rotation::Left(1 << bit)).collect()
}

fn plaintext(ring: &Ring, slots: impl Iterator<Item = u64>) -> Poly {
    ring.lift(&ring.encode_sparse(slots.enumerate()), MODULUS, PRIMES)
}

/// The sum of each term turned left by its place in the range: a rotation for each but the first.
fn turned_sum(
    evaluator: &Evaluator,
    Range { start, end }: Range<usize>,
    term: &(impl Fn(usize) -> Ciphertext + Sync),
) -> Ciphertext {
    let (ring, half) = (evaluator.ring(), (end - start) / 2);
    if half == 0 {
        return term(start);
    }
    let later = || turned_sum(evaluator, start + half..end, term);
    let (mut sum, turned) = rayon::join(
        || turned_sum(evaluator, start..start + half, term),
        || ring.rotate(&later(), Rotation::Left(half), evaluator.keys()),
    );
    ring.add_to(&mut sum, &turned);
    sum
}

fn sum_of_products(
    ring: &Ring,
    ciphertexts: &[Ciphertext],
    plaintext: impl Fn(usize) -> Poly + Sync,
) -> Ciphertext {
    let batch = |(number, batch): (usize, &[Ciphertext])| {
        let indices = (0..batch.len()).into_par_iter();
        let plaintexts: Vec<_> = indices.map(|index| plaintext(number * BATCH + index)).collect();
        ring.multiply_accumulate(&plaintexts.iter().zip(batch).collect::<Vec<_>>())
    };
    let sum = ciphertexts.par_chunks(BATCH).enumerate().map(batch).reduce_with(|mut sum, other| {
        ring.add_to(&mut sum, &other);
        sum
    });
    sum.expect("a vector has a ciphertext")
}
