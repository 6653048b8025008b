//! The sigmoid and the log loss of shared scores, in one multiplication level.
//!
//! CAESAR's cubic turns round near a score of 6, and training on it diverges on ordinary data. A
//! Fourier series stays bounded, and suits shares: they add modulo the field as angles add modulo
//! a turn, and `sin(a + b)` is `sin a cos b + cos a sin b`. So the host encrypts the sines and
//! cosines of its share, and the guest weighs them by those of its own.
//!
//! The series is that of a wave that rises as the sigmoid does at 0, and falls at half its period.
//! Its integral gives the loss. Shifted by a quarter period, the integral equals the score as far as
//! 128 either way, so the score less that is an *excess*: zero within the limit, and never beyond.

use std::f64::consts::{PI, TAU};

use ndarray::{Array1, Array2, Array3};
use rand::RngExt;

use super::range::{VALUE_BITS, WEIGHT_BITS};
use crate::Error;
use crate::link::Link;
use crate::product::{EncryptedMatrix, Packing};
use crate::scheme::field::{self, MODULUS};
use crate::scheme::{Evaluator, KeyHolder};

/// For each row: its error, its loss, and its excess times a random weight, so that two rarely cancel.
pub const OUTPUTS: usize = 3;
/// The bits after the point of each: one more than a score has, which halves a score for free.
pub const OUTPUT_BITS: i32 = SCORE_BITS + 1;

const SCORE_BITS: i32 = VALUE_BITS + WEIGHT_BITS;
const FACTOR_BITS: i32 = OUTPUT_BITS / 2;
/// The periods in the field, which makes a period 512 long.
const TURNS: u64 = 512;
const PERIOD: f64 = MODULUS as f64 / (TURNS << SCORE_BITS) as f64;
/// Only odd ones occur. With the share itself, their sines and cosines fill 127 slots of 128.
const HARMONICS: usize = 63;
const SHARE: usize = 2 * HARMONICS;

/// The host's shares of the outputs, row by row.
pub fn as_host(holder: &KeyHolder, peer: &mut Link, scores: &[u64]) -> Result<Vec<u64>, Error> {
    let mut factors = Array2::zeros((scores.len(), SHARE + 1));
    for (row, &score) in scores.iter().enumerate() {
        for (harmonic, (sin, cos)) in angles(score).enumerate() {
            factors[(row, 2 * harmonic)] = field::encode(sin, FACTOR_BITS);
            factors[(row, 2 * harmonic + 1)] = field::encode(cos, FACTOR_BITS);
        }
        factors[(row, SHARE)] = score;
    }
    let packing = packing(scores.len());
    peer.send_all(&holder.encrypt_all(&packing.pack(factors.view())))?;
    peer.receive_totals(holder, &packing.sums())
}

/// The guest's.
pub fn as_guest(
    evaluator: &Evaluator,
    peer: &mut Link,
    scores: &[u64],
    labels: &Array1<f64>,
) -> Result<Vec<u64>, Error> {
    let amplitudes: Vec<_> = (0..HARMONICS).map(amplitudes).collect();
    let mut factors = Array3::zeros((OUTPUTS, scores.len(), SHARE + 1));
    let (mut constants, mut rng) = (Vec::new(), silentwood_bfv::rng());
    for (row, (&score, &label)) in scores.iter().zip(labels).enumerate() {
        let weight = f64::from(rng.random_range(2..32) * [1, -1][rng.random_range(0..2)]);
        for (harmonic, ((sin, cos), &[error, loss, excess])) in
            angles(score).zip(&amplitudes).enumerate()
        {
            let pairs = [
                [error * cos, error * sin],
                [loss * sin, -loss * cos],
                [-weight * excess * cos, -weight * excess * sin],
            ];
            for (output, [of_sin, of_cos]) in pairs.into_iter().enumerate() {
                factors[(output, row, 2 * harmonic)] = field::encode(of_sin, FACTOR_BITS);
                factors[(output, row, 2 * harmonic + 1)] = field::encode(of_cos, FACTOR_BITS);
            }
        }
        // The loss is the integral, plus the score times a half less the label.
        let lines = [(0.5 - label, 0.0), (PERIOD / 8.0, 1.0 - 2.0 * label), (0.0, weight)];
        for (output, (constant, halves)) in lines.into_iter().enumerate() {
            let (constant, halves) =
                (field::encode(constant, OUTPUT_BITS), field::encode(halves, 0));
            factors[(output, row, SHARE)] = halves;
            let own = u128::from(halves) * u128::from(score);
            constants.push(field::reduce(own + u128::from(constant)));
        }
    }

    let packing = packing(scores.len());
    let matrix =
        EncryptedMatrix::new(packing, peer.receive_encrypted(evaluator, packing.inputs())?);
    let products = matrix.weigh(evaluator, |output, (row, column)| factors[(output, row, column)]);
    let (replies, kept) = evaluator.share(products, &packing.sums(), &constants);
    peer.send_all(&replies)?;
    Ok(kept)
}

/// Whether the sum of these rows' excesses is no more than rounding gives, at 0.02 each. A single
/// score beyond 240, where the series turns, adds at least 224.
pub fn is_in_range(excesses: f64, rows: usize) -> bool {
    excesses.abs() < (0.15 * (rows as f64).sqrt()).max(200.0)
}

fn packing(rows: usize) -> Packing {
    Packing::new(rows, SHARE + 1, OUTPUTS)
}

/// The sine and cosine of each harmonic of a share.
fn angles(share: u64) -> impl Iterator<Item = (f64, f64)> {
    let turn = field::reduce(u128::from(share) * u128::from(TURNS)) as f64 / MODULUS as f64;
    let (sin_step, cos_step) = (2.0 * TAU * turn).sin_cos();
    let next = move |&(sin, cos): &(f64, f64)| {
        Some((sin * cos_step + cos * sin_step, cos * cos_step - sin * sin_step))
    };
    std::iter::successors(Some((TAU * turn).sin_cos()), next).take(HARMONICS)
}

/// Of a harmonic's sine in the error, minus its cosine in the loss, and minus its sine in the
/// excess. The sigmoid's slope has the Fourier transform `pi w / sinh(pi w)`.
fn amplitudes(harmonic: usize) -> [f64; OUTPUTS] {
    let frequency = (2 * harmonic + 1) as f64 * TAU / PERIOD;
    let amplitude = 4.0 * PI / PERIOD / (PI * frequency).sinh();
    [amplitude, amplitude / frequency, amplitude / frequency * (-1f64).powi(harmonic as i32)]
}
