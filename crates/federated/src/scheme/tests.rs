//! The parameters, held against the noise that products really leave.

use ndarray::Array2;
use proptest::prelude::*;
use silentwood_bfv::Ciphertext;

use super::field::{self, MODULUS};
use super::*;
use crate::data::MOST_COLUMNS;
use crate::product::{Product, Sums};

/// Both sides of one key.
pub(crate) struct Pair {
    pub holder: KeyHolder,
    pub evaluator: Evaluator,
}

impl Pair {
    pub fn new(rotations: &Rotations) -> Self {
        let scheme = Scheme::new().unwrap();
        let (holder, keys) = KeyHolder::generate(&scheme, rotations).unwrap();
        Self { holder, evaluator: Evaluator::new(&scheme, rotations, &keys).unwrap() }
    }

    pub fn encrypt(&self, plaintexts: impl IntoIterator<Item = Vec<u64>>) -> Vec<Ciphertext> {
        let encrypt = |slots: Vec<u64>| self.evaluator.read(&self.holder.encrypt(&slots)).unwrap();
        plaintexts.into_iter().map(encrypt).collect()
    }

    /// All slots that the key holder sees of a reply with no addends.
    pub fn seen(&self, ciphertexts: Vec<Ciphertext>, sums: &Sums) -> Vec<u64> {
        let replies = self.evaluator.reply(ciphertexts, sums, &vec![0; sums.count()]);
        self.holder.decrypt(&replies).unwrap()
    }
}

pub(crate) fn random_matrix(rows: usize, columns: usize) -> Array2<u64> {
    Array2::from_shape_vec((rows, columns), field::random(rows * columns)).unwrap()
}

/// The bits of the deviation of the noise in a sum of `terms` products. Each is of a public-key
/// encryption, rotated by every key, and a plaintext whose coefficients are all at their largest.
fn noise_bits(terms: usize) -> f64 {
    let (degree, fresh) = (SLOTS as f64, 10.75);
    let key_switch = PRIMES as f64 * degree * fresh / 12.0 + (1.0 + degree * 2.0 / 3.0) / 12.0;
    let rotated = fresh * (degree * 4.0 / 3.0 + 1.0) + f64::from(STRIP.ilog2()) * key_switch;
    (rotated * degree * terms as f64).sqrt().log2() + f64::from(field::BITS - 1)
}

#[test]
fn the_flood_hides_the_noise_of_the_widest_product() {
    assert!(PARAMETERS.is_secure());
    // Noise moves each coefficient of a flood by its own size over the flood's width.
    let width = f64::from(Scheme::reply_format().flood_bits + 1);
    let distance = f64::from(SLOTS.ilog2()) + noise_bits(MOST_COLUMNS + STRIP) - width;
    assert!(distance <= -40.0, "{distance}");
}

#[test]
fn a_product_leaves_no_more_noise_than_its_bound() {
    let product = Product::new(128, STRIP);
    let Pair { holder, evaluator } = Pair::new(&product.rotations());
    let ring = evaluator.ring();
    let input = ring.read_whole(&evaluator.encrypt(&field::random(SLOTS)), PRIMES).unwrap();
    let output = product.multiply(&evaluator, random_matrix(128, STRIP).view(), &[input]);

    let decryptor = ring.seal().decryptor(holder.secret().seal()).unwrap();
    let budget = decryptor.noise_budget(&ring.export(&output[0])).unwrap();
    let largest = f64::from(PRIMES as u32 * PARAMETERS.prime_bits - field::BITS - 1 - budget);
    // The largest of all coefficients is about four deviations, and the budget is in whole bits.
    let excess = largest - 2.0 - noise_bits(64);
    assert!((-4.0..=0.5).contains(&excess), "{excess}");
}

proptest! {
    #[test]
    fn reducing_is_the_remainder(wide in 0..1u128 << 112) {
        prop_assert_eq!(u128::from(field::reduce(wide)), wide % u128::from(MODULUS));
    }

    #[test]
    fn fixed_point_is_within_half_a_step(value in -1e9..1e9f64) {
        let back = field::decode(field::encode(value, 12), 12);
        prop_assert!((back - value).abs() <= 2f64.powi(-13));
    }
}
