//! Bounds on the noise that each round leaves, as a standard deviation per coefficient.
//!
//! They follow from the layout alone. Variances add, because different rotations of one error are
//! uncorrelated, and every plaintext coefficient is taken at its worst, half its modulus. The
//! bound for a ciphertext product is the usual heuristic with a margin. Tests measure each.

use super::caps::Comparison;
use super::parameters::Parameters;
use super::query::Layout;
use crate::linear::{MODULUS, Shape};

/// A centred binomial error over 42 bits, and the rounding of the scaled plaintext.
const FRESH: f64 = 10.5 + 0.25;

/// No layout with the blind comparison has more rotation keys.
pub const MOST_KEYS: usize = 24;

/// After the compare round of the blind comparison.
pub fn compare(layout: &Layout, parameters: &Parameters) -> f64 {
    let selected = after_map(received(layout, parameters), &layout.compare.select, parameters);
    after_map(selected, &layout.compare.groups.shape(), parameters).sqrt()
}

/// After the path round.
pub fn paths(layout: &Layout, parameters: &Parameters) -> f64 {
    let bits = match layout.compare.comparison {
        Comparison::Blind => received(layout, parameters),
        Comparison::RangeCover => range_cover(layout, parameters),
    };
    let routed = after_map(bits, &layout.paths.route, parameters);
    after_map(routed, &layout.paths.groups.shape(), parameters).sqrt()
}

/// After the leaf round.
pub fn leaves(layout: &Layout, parameters: &Parameters) -> f64 {
    let terms = (layout.leaves.marks * layout.leaves.stride) as f64;
    (FRESH * terms).sqrt() * 2f64.powi(parameters.limb_bits as i32 - 1)
}

/// After a duel or a verdict, whose groups are no lower. Zero if there is neither.
pub fn label(layout: &Layout, parameters: &Parameters) -> f64 {
    let input = received(layout, parameters);
    layout.label.map_or(0.0, |label| after_map(input, &label.verdicts.shape(), parameters).sqrt())
}

/// Of a client's ciphertext of slots, before any map.
pub fn input(layout: &Layout, parameters: &Parameters) -> f64 {
    received(layout, parameters).sqrt()
}

/// After a sum of `terms` fresh ciphertexts times plaintexts, in a sheet.
pub fn slotwise(degree: usize, modulus: u64, terms: usize) -> f64 {
    (FRESH * degree as f64 * terms as f64).sqrt() * modulus as f64 / 2.0
}

/// Of a sum in which each of so many fresh ciphertexts is taken up to `times` times.
pub(super) fn sum(ciphertexts: usize, times: usize) -> f64 {
    (FRESH * ciphertexts as f64).sqrt() * times as f64
}

/// The fresh ciphertexts that a sheet's comparison is as noisy as. Each relation has two bits of
/// its own, of weights up to 1 and 2, and all share the cell's first bit, with a weight up to 2.
pub fn digit_terms(digits: usize) -> usize {
    5 * digits + (2 * digits).pow(2)
}

/// The canary starts as two errors times ternary polynomials and one more, and goes through each key.
fn received(layout: &Layout, parameters: &Parameters) -> f64 {
    let canary = FRESH * (1.0 + parameters.degree as f64 * 4.0 / 3.0)
        + MOST_KEYS as f64 * key_switch(parameters);
    if layout.is_guarded { FRESH + canary } else { FRESH }
}

fn range_cover(layout: &Layout, parameters: &Parameters) -> f64 {
    let (degree, modulus) = (parameters.degree as f64, f64::from(MODULUS));
    let mut variance = after_map(FRESH, &layout.compare.select, parameters);
    for depth in 1..=layout.compare.code.weight.ilog2() {
        // Both factors carry the same noise, times a power of the secret key that grows with depth.
        let growth = 4.0 * f64::from(depth + 1) * modulus.powi(2) * degree * rounding(parameters);
        variance = 2.0 * growth * variance + key_switch(parameters);
    }
    let dropped = (parameters.primes - parameters.path_primes) as u32 * parameters.prime_bits;
    let switched = variance * 4f64.powi(-(dropped as i32)) + rounding(parameters);
    (switched + key_switch(parameters)) * layout.compare.groups.height as f64
}

fn after_map(variance: f64, shape: &Shape, parameters: &Parameters) -> f64 {
    let rotated = variance + shape.babies() as f64 * key_switch(parameters);
    let product = parameters.degree as f64 * (f64::from(MODULUS) / 2.0).powi(2);
    rotated * product * (shape.sources * shape.width) as f64
        + shape.giants() as f64 * key_switch(parameters)
}

/// Centred digits times the key's errors, over a prime as large as they are.
fn key_switch(parameters: &Parameters) -> f64 {
    (parameters.primes * parameters.degree) as f64 * FRESH / 12.0 + rounding(parameters)
}

/// Rounding both polynomials, of which the second meets a ternary key.
fn rounding(parameters: &Parameters) -> f64 {
    (1.0 + parameters.degree as f64 * 2.0 / 3.0) / 12.0
}
