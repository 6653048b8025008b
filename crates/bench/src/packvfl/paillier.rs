//! The three algorithms as published, on Paillier: one ciphertext for each number.
//!
//! Every part of a step does the same work for many numbers. A [`Run`] does that on all threads,
//! for all of them or for a sample whose time it scales up. Work in the clear is not counted.

pub mod steps;

use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;
use silentwood_federated::ndarray::{Array1, Array2, ArrayView2};
use silentwood_phe::paillier::{Ciphertext, SecretKey};
use silentwood_phe::{KeySize, Packed, PackedSecret, Value};

use super::methods::Shape;

/// The binary places of data, weights and shares, as in the product.
pub const PLACES: u32 = 12;
/// Narrower than privacy needs for some of the sums. Wider masks would only be slower.
const MASK_BITS: u32 = 40;

/// The cost of encrypted work so far.
pub struct Run {
    /// The most numbers of a part that are really worked on.
    sample: usize,
    pub seconds: f64,
    /// Of the ciphertexts that parties would send.
    pub bytes: usize,
}

pub fn key(size: KeySize) -> SecretKey {
    SecretKey::generate(size, &mut rand::rng())
}

/// Fixed-point numbers between -1 and 1.
pub fn random_matrix(shape: Shape) -> Array2<i128> {
    Array2::from_shape_simple_fn(shape, || rand::random_range(-1 << PLACES..1 << PLACES))
}

pub fn random_vector(length: usize) -> Array1<i128> {
    random_matrix((length, 1)).into_flat()
}

fn masks(count: usize) -> Array1<i128> {
    Array1::from_shape_simple_fn(count, || rand::random_range(0..1 << MASK_BITS))
}

impl Run {
    /// Its results are right.
    #[cfg(test)]
    pub fn whole() -> Self {
        Self { sample: usize::MAX, seconds: 0.0, bytes: 0 }
    }

    /// Its results repeat those of the sample.
    pub fn sampled(per_thread: usize) -> Self {
        Self { sample: per_thread * rayon::current_num_threads(), seconds: 0.0, bytes: 0 }
    }

    /// Without the encryption of the vector.
    pub fn seconds_of_a_product(mut self, key: &SecretKey, shape: Shape) -> Result<f64> {
        let vector = self.encrypt(key, &random_vector(shape.1).to_vec())?;
        self.seconds = 0.0;
        self.product(key, random_matrix(shape).view(), &vector)?;
        Ok(self.seconds)
    }

    fn each<T: Clone + Send>(
        &mut self,
        count: usize,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let timed = |index| {
            let start = Instant::now();
            Ok((work(index)?, start.elapsed()))
        };
        let done = (0..count.min(self.sample)).into_par_iter().map(timed);
        let (results, times): (Vec<_>, Vec<_>) = done.collect::<Result<_>>()?;
        // Scaling would multiply a busy moment, so the fastest counts, with no thread ever idle.
        let fastest = times.into_iter().min().unwrap_or_default().as_secs_f64();
        self.seconds += fastest * count as f64 / rayon::current_num_threads() as f64;
        Ok(results.into_iter().cycle().take(count).collect())
    }

    /// The key's holder encrypts, which its primes make faster, and sends.
    fn encrypt(
        &mut self,
        key: &SecretKey,
        values: &[impl Into<Value> + Copy + Sync],
    ) -> Result<Vec<Ciphertext>> {
        self.bytes += key.public().fresh_len(values.len());
        self.each(values.len(), |index| {
            Ok(key.public().read(&key.encrypt(&[values[index].into()], &mut rand::rng()), 1)?)
        })
    }

    /// Another party adds known numbers and fresh randomness, and sends.
    fn send(
        &mut self,
        key: &SecretKey,
        ciphertexts: &[Ciphertext],
        addends: &Array1<i128>,
    ) -> Result<Vec<Vec<u8>>> {
        let public = key.public();
        self.bytes += public.reply_len(ciphertexts.len());
        self.each(ciphertexts.len(), |index| {
            let sum = public.add_plain(&ciphertexts[index], &[addends[index].into()]);
            Ok(public.hide(&sum, 1, &mut rand::rng())?)
        })
    }

    /// The same, to a party without the key.
    fn pass(
        &mut self,
        key: &SecretKey,
        ciphertexts: &[Ciphertext],
        addends: &Array1<i128>,
    ) -> Result<Vec<Ciphertext>> {
        let sent = self.send(key, ciphertexts, addends)?;
        self.each(sent.len(), |index| Ok(key.public().read(&sent[index], 1)?))
    }

    /// The same, to the key's holder, who decrypts.
    fn reveal(
        &mut self,
        key: &SecretKey,
        ciphertexts: &[Ciphertext],
        addends: &Array1<i128>,
    ) -> Result<Array1<i128>> {
        let sent = self.send(key, ciphertexts, addends)?;
        // Only the shares of a sample, which do not belong together, can give a larger number.
        let decrypt = |index: usize| Ok(key.decrypt(&sent[index], 1)?[0].to_i128().unwrap_or(0));
        self.each(sent.len(), decrypt).map(Array1::from)
    }

    /// The key's holder decrypts them under a mask, which their sender then takes off.
    fn unmask(&mut self, key: &SecretKey, ciphertexts: &[Ciphertext]) -> Result<Array1<i128>> {
        let masks = masks(ciphertexts.len());
        Ok(self.reveal(key, ciphertexts, &masks)? - masks)
    }

    /// The shares of the key's holder and of the sender, with `dropped` fewer binary places.
    fn share(
        &mut self,
        key: &SecretKey,
        ciphertexts: &[Ciphertext],
        dropped: u32,
    ) -> Result<[Array1<i128>; 2]> {
        let kept = masks(ciphertexts.len());
        let revealed = self.reveal(key, ciphertexts, &kept.mapv(|mask| -mask << dropped))?;
        Ok([revealed >> i128::from(dropped), kept])
    }

    /// A clear matrix times an encrypted vector.
    fn product(
        &mut self,
        key: &SecretKey,
        matrix: ArrayView2<i128>,
        vector: &[Ciphertext],
    ) -> Result<Vec<Ciphertext>> {
        self.each(matrix.nrows(), |row| {
            Ok(dot(key, matrix.row(row).into_iter().copied().zip(vector)))
        })
    }
}

/// The powers share their squarings, and are no longer than the largest factor.
fn dot<'a>(key: &SecretKey, terms: impl Iterator<Item = (i128, &'a Ciphertext)>) -> Ciphertext {
    let mut largest = 1;
    let terms = terms.map(|(factor, ciphertext)| {
        largest = factor.unsigned_abs().max(largest);
        (ciphertext, [Value::from(factor)])
    });
    let terms: Vec<_> = terms.collect();
    let terms: Vec<_> =
        terms.iter().map(|(ciphertext, factor)| (*ciphertext, &factor[..])).collect();
    key.public().sum_of_products(&terms, largest.ilog2() + 1)
}
