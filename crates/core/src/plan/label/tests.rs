use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::*;
use crate::layout::WIDEST_SCORE;
use crate::output::{LabelRule, TIE};
use crate::plan::twin::LabelView;

const FRACTION_BITS: i32 = 24;

/// One narrow limb, and the widest scores in two and in three.
fn limb_sets() -> [Vec<u64>; 3] {
    let limbs = |count: u64, bits: u32| (0..count).map(|n| (1 << bits) - 1 - 2 * n).collect();
    [limbs(1, 27), limbs(2, WIDEST_SCORE / 2), limbs(3, WIDEST_SCORE / 3)]
}

/// The class of each row of fixed-point scores, as the client finds it.
fn classes(rows: &[Vec<i64>], moduli: &[u64], rng: &mut StdRng) -> Vec<u32> {
    let label = LabelLayout::new(rows[0].len(), FRACTION_BITS, 1024);
    let veils: Vec<_> = rows.iter().map(|_| Veil::draw(&label, moduli, rng)).collect();
    let masked = |(row, veil): (&Vec<i64>, &Veil)| {
        let residue = |(seat, limb): (usize, usize)| {
            let ((class, mask), modulus) = (veil.seat(seat, limb), moduli[limb] as i64);
            (row[class] + mask as i64).rem_euclid(modulus) as u64
        };
        let limbs = |seat| (0..moduli.len()).map(move |limb| (seat, limb));
        (0..row.len()).flat_map(limbs).map(residue).collect()
    };
    let scores: Vec<_> = rows.iter().zip(&veils).map(masked).collect();
    LabelView::of(&label, &scores, moduli, &veils, rng).classes
}

#[test]
fn one_score_is_compared_with_zero_to_the_last_step() {
    let mut rng = StdRng::seed_from_u64(1);
    for moduli in limb_sets() {
        let largest = (moduli.iter().product::<u64>() / 3) as i64;
        let scores = [-largest, -2, -1, 0, 1, 2, largest].repeat(100);
        let rows: Vec<_> = scores.iter().map(|&score| vec![score]).collect();
        let expected: Vec<_> = scores.iter().map(|&score| u32::from(score > 0)).collect();
        assert_eq!(classes(&rows, &moduli, &mut rng), expected);
    }
}

#[test]
fn ties_and_chains_of_near_ties_go_as_the_clear_rule_has_them() {
    let mut rng = StdRng::seed_from_u64(2);
    let tie = (TIE * 2f64.powi(FRACTION_BITS)) as i64;
    for (moduli, seats) in limb_sets().iter().flat_map(|m| [2, 3, 5, 10, 33].map(|k| (m, k))) {
        let largest = (moduli.iter().product::<u64>() / 7) as i64;
        let near = [0, 1, tie - 1, tie, tie + 1, 2 * tie, 2 * tie + 1, 2 * tie + 2];
        let mut score = || match rng.random_range(0..4 * seats) {
            0 => largest,
            1..4 => -largest,
            _ => *near.choose(&mut rng).unwrap() - tie,
        };
        let rows: Vec<Vec<_>> =
            (0..1200 / seats / seats).map(|_| (0..seats).map(|_| score()).collect()).collect();
        let expected = rows.iter().map(|row| {
            let margins: Vec<_> =
                row.iter().map(|&score| score as f64 * 2f64.powi(-FRACTION_BITS)).collect();
            LabelRule::Largest.class(&margins) as u32
        });
        assert_eq!(classes(&rows, moduli, &mut rng), expected.collect::<Vec<_>>(), "{seats}");
    }
}
