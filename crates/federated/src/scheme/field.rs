//! The numbers in a slot. Secret shares are the same numbers, so they hide perfectly.

use ndarray::{Array2, ArrayView2};
use rand::RngExt;
use rand::distr::Uniform;

/// The width of the modulus: the most that a reply's wire form takes.
pub const BITS: u32 = 45;
/// The largest prime of that width that has a slot for every coefficient.
pub const MODULUS: u64 = (1 << BITS) - 29 * (1 << 14) + 1;

/// The sum of two residues.
pub fn add(a: u64, b: u64) -> u64 {
    (a + b) % MODULUS
}

/// The difference of two residues.
pub fn subtract(a: u64, b: u64) -> u64 {
    (a + MODULUS - b) % MODULUS
}

/// The residue of a number below 2^112, without a division, whose time would depend on it.
pub fn reduce(wide: u128) -> u64 {
    let fold = |x: u128| (x >> BITS) * u128::from((1 << BITS) - MODULUS) + (x & ((1 << BITS) - 1));
    fold(fold(wide)) as u64 % MODULUS
}

/// The residue of `value` with `bits` bits after the point. It must be within the modulus of zero.
pub fn encode(value: f64, bits: i32) -> u64 {
    let scaled = value * 2f64.powi(bits);
    MODULUS.wrapping_add_signed((scaled + 0.5f64.copysign(scaled)) as i64) % MODULUS
}

/// The number nearest to zero that a residue with `bits` bits after the point stands for.
pub fn decode(residue: u64, bits: i32) -> f64 {
    (add(residue, MODULUS / 2) as f64 - (MODULUS / 2) as f64) * 2f64.powi(-bits)
}

/// Uniform residues, from a cryptographic generator.
pub fn random(count: usize) -> Vec<u64> {
    let uniform = Uniform::new(0, MODULUS).expect("the modulus is positive");
    silentwood_bfv::rng().sample_iter(uniform).take(count).collect()
}

/// The product of two matrices in the clear.
pub fn product(left: ArrayView2<u64>, right: ArrayView2<u64>) -> Array2<u64> {
    Array2::from_shape_fn((left.nrows(), right.ncols()), |(row, column)| {
        let pairs = left.row(row).into_iter().zip(right.column(column));
        reduce(pairs.map(|(&a, &b)| u128::from(a) * u128::from(b)).sum())
    })
}
