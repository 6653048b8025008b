//! The smallest 128-bit parameters that leave room to flood every reply's noise.

use super::caps::Comparison;
use super::noise;
use super::parameters::{MOST_LIMBS, MOST_PRIMES, PRIME_BITS, Parameters, WIDEST_LIMB};
use super::query::Layout;
use crate::linear::MODULUS;

/// The fewest primes, then the narrowest. `None` if the layout's ring is too small.
pub(crate) fn choose_parameters(layout: &Layout) -> Option<Parameters> {
    let degree = layout.compare.select.lanes.degree;
    let for_slots = (3..=MOST_PRIMES).flat_map(|primes| {
        (3..=primes).flat_map(move |path_primes| {
            PRIME_BITS.map(move |prime_bits| Parameters {
                degree,
                prime_bits,
                primes,
                path_primes,
                leaf_primes: primes,
                limbs: 1,
                limb_bits: 0,
            })
        })
    });
    let slots =
        for_slots.filter(Parameters::is_secure).find(|found| floods_slots(found, layout))?;

    let mut for_scores = (1..=MOST_LIMBS).flat_map(|limbs| {
        let limb_bits = layout.leaves.score_bits.div_ceil(limbs as u32);
        (2..=slots.primes).map(move |leaf_primes| Parameters {
            leaf_primes,
            limbs,
            limb_bits,
            ..slots
        })
    });
    for_scores.find(|found| found.limb_bits <= WIDEST_LIMB && floods_scores(found, layout))
}

fn floods_slots(parameters: &Parameters, layout: &Layout) -> bool {
    let Parameters { degree, primes, path_primes, .. } = *parameters;
    let flood_bits = parameters.flood_bits(path_primes, MODULUS.into());
    let hides = |noise: fn(&Layout, &Parameters) -> f64| {
        hides(flood_bits, degree, noise(layout, parameters))
    };
    hides(noise::paths)
        && hides(noise::label)
        && (layout.compare.comparison == Comparison::RangeCover
            || (path_primes == primes && hides(noise::compare)))
}

fn floods_scores(parameters: &Parameters, layout: &Layout) -> bool {
    let flood_bits = parameters.flood_bits(parameters.leaf_primes, (1 << parameters.limb_bits) - 1);
    hides(flood_bits, layout.leaves.stride, noise::leaves(layout, parameters))
}

/// Adding noise `e` to a flood of width `2B` moves it by `|e| / 2B` in statistical distance, and the
/// mean of `|e|` is at most its deviation.
pub(super) fn hides(flood_bits: u32, coefficients: usize, deviation: f64) -> bool {
    let width = 2f64.powi(flood_bits as i32 + 1);
    coefficients as f64 * deviation / width <= 2f64.powi(-40)
}
