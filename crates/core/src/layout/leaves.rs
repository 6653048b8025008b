//! The leaf round: from a 1 at each reached leaf to the scores.
//!
//! The marks are polynomial coefficients, `stride` apart. The server writes the leaf values in
//! reverse, so that coefficient `k` of the product is the dot product for margin `k`, for `stride`
//! margins at once. Scores are fixed-point numbers. One that is too wide for a plaintext is split
//! into limbs by the Chinese remainder theorem, since each residue is a function of the score,
//! whereas sums of digits without their carries would say more.
//!
//! For a degree of 8, and margins `a` and `b` in one reply:
//!
//! ```text
//! power of X    0     1     2    3    4    5    6    7
//! marks         m0    .     m1   .    m2   .    m3   .
//! weights       a0    b0   -a3  -b3  -a2  -b2  -a1  -b1
//! product       m.a   m.b   (the rest is not sent)
//! ```

use std::ops::Range;

use silentwood_bfv::modular::inverse;

use super::caps::Caps;
use crate::output::Reveal;
use crate::schema::Schema;

/// A client's ciphertext is about this many times the size of a reply.
const UPLOAD_COST: usize = 3;

/// The public layout of the marks and scores.
#[derive(Clone, Copy, Debug)]
pub struct LeafLayout {
    /// The marks of one row: one for each position of each shard.
    pub marks: usize,
    /// The margins of one row.
    pub margins: usize,
    /// The margins in one reply.
    pub stride: usize,
    /// A score is an integer multiple of two to the minus this.
    pub fraction_bits: i32,
    /// The width of that integer, with its sign and room for rounding.
    pub score_bits: u32,
    degree: usize,
}

/// The polynomial to multiply one of the client's ciphertexts by.
pub struct Weights {
    /// The ciphertext's number among those of one limb.
    pub ciphertext: usize,
    /// Residues of that limb.
    pub coefficients: Vec<u64>,
}

impl LeafLayout {
    pub(super) fn new(schema: &Schema, caps: &Caps) -> Self {
        let (marks, margins, degree) = (caps.leaves(), schema.output.margins, caps.degree);
        let bytes = |stride: &usize| {
            UPLOAD_COST * marks.div_ceil(degree / stride) + margins.div_ceil(*stride)
        };
        let stride = (1..=margins.min(degree)).min_by_key(bytes).unwrap_or(1);
        // All roundings together stay below 2^-21, and below 2^-25 of the range.
        let roundings = (caps.trees() + 1).next_power_of_two().ilog2() as i32;
        let fraction_bits = roundings + (24 - caps.range_bits).max(20);
        // A duel takes the difference of two scores.
        let has_differences = margins > 1 && schema.output.reveal() == Reveal::Label;
        let score_bits = (fraction_bits + caps.range_bits + 2) as u32 + u32::from(has_differences);
        Self { marks, margins, stride, fraction_bits, score_bits, degree }
    }

    /// The client's ciphertexts for each limb.
    pub fn ciphertexts(&self, rows: usize) -> usize {
        (rows * self.marks).div_ceil(self.capacity())
    }

    /// The margins of each reply, for one row and limb.
    pub fn replies(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let (margins, stride) = (self.margins, self.stride);
        (0..margins).step_by(stride).map(move |first| first..margins.min(first + stride))
    }

    /// The client's polynomials for the marks of all rows.
    pub fn encode(&self, marks: &[u32]) -> Vec<Vec<u64>> {
        let polynomial = |marks: &[u32]| {
            let mut coefficients = vec![0; self.degree];
            let targets = coefficients.iter_mut().step_by(self.stride);
            targets.zip(marks).for_each(|(coefficient, &mark)| *coefficient = mark.into());
            coefficients
        };
        marks.chunks(self.capacity()).map(polynomial).collect()
    }

    /// The weights for each ciphertext that holds marks of `row`. `values[k][i]` is what mark `i` adds
    /// to the reply's `k`-th margin.
    pub fn weights(&self, row: usize, values: &[Vec<u64>], modulus: u64) -> Vec<Weights> {
        let (marks, capacity) = (row * self.marks..(row + 1) * self.marks, self.capacity());
        let polynomial = |ciphertext: usize| {
            let mut coefficients = vec![0; self.degree];
            let first = ciphertext * capacity;
            for (margin, values) in values.iter().enumerate() {
                for mark in marks.start.max(first)..marks.end.min(first + capacity) {
                    let value = values[mark - marks.start];
                    match (mark - first) * self.stride {
                        0 => coefficients[margin] = value,
                        // X^degree is -1.
                        power => {
                            coefficients[self.degree + margin - power] = negate(value, modulus)
                        }
                    }
                }
            }
            Weights { ciphertext, coefficients }
        };
        (marks.start / capacity..marks.end.div_ceil(capacity)).map(polynomial).collect()
    }

    /// An amount as a fixed-point residue.
    pub fn residue(&self, amount: f64, modulus: u64) -> u64 {
        let fixed = (amount * 2f64.powi(self.fraction_bits)).round() as i128;
        fixed.rem_euclid(modulus.into()) as u64
    }

    /// A row's margins, from its residues by margin and then by limb.
    pub fn margins(
        &self,
        residues: &[u64],
        moduli: impl ExactSizeIterator<Item = u64> + Clone,
    ) -> Vec<f64> {
        let margin = |limbs: &[u64]| self.score(limbs.iter().copied().zip(moduli.clone()));
        residues.chunks(moduli.len()).map(margin).collect()
    }

    /// The score that has these residues, each given with its modulus.
    pub fn score(&self, limbs: impl Iterator<Item = (u64, u64)>) -> f64 {
        let (value, product) =
            limbs.fold((0, 1), |(value, product): (i128, i128), (residue, modulus)| {
                let wide = i128::from(modulus);
                let missing = (i128::from(residue) - value).rem_euclid(wide);
                let digit = missing * i128::from(inverse((product % wide) as u64, modulus)) % wide;
                (value + digit * product, product * wide)
            });
        let signed = if value > product / 2 { value - product } else { value };
        signed as f64 * 2f64.powi(-self.fraction_bits)
    }

    fn capacity(&self) -> usize {
        self.degree / self.stride
    }
}

fn negate(value: u64, modulus: u64) -> u64 {
    if value == 0 { 0 } else { modulus - value }
}
