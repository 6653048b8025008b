//! Counters of work and a measure of noise, for tests and benchmarks.
//!
//! Nothing here runs in constant time, and the noise of a peer's ciphertext gives the key away.

use std::sync::atomic::Ordering::Relaxed;

use crate::modular::{inverse, multiply};
use crate::poly::Poly;
use crate::random::rng;
use crate::reply::{Hidden, uniform_noise};
use crate::ring::Ring;
use crate::secret::SecretKey;
use crate::tally::Work;

/// The work that a ring has done, on any thread, since this was made.
pub struct Meter<'a> {
    ring: &'a Ring,
    start: Vec<usize>,
}

/// The passes over a component that a ring has made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    /// Number-theoretic transforms.
    pub transforms: usize,
    /// Products of two components.
    pub products: usize,
}

/// The operations on whole ciphertexts that a ring has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operations {
    /// Sums of two ciphertexts.
    pub additions: usize,
    /// Products of a plaintext and a ciphertext.
    pub products: usize,
    /// Rotations that decompose their ciphertext themselves.
    pub rotations: usize,
    /// Rotations of a ciphertext that was hoisted.
    pub hoisted_rotations: usize,
    /// Decompositions that hoisted rotations share.
    pub hoists: usize,
}

impl<'a> Meter<'a> {
    /// Starts at zero.
    pub fn new(ring: &'a Ring) -> Self {
        ring.tally.meters.fetch_add(1, Relaxed);
        Self {
            ring,
            start: ring.tally.counters.iter().map(|counter| counter.load(Relaxed)).collect(),
        }
    }

    /// The passes over a component.
    pub fn counts(&self) -> Counts {
        Counts { transforms: self.of(Work::Transform), products: self.of(Work::ComponentProduct) }
    }

    /// The operations on whole ciphertexts.
    pub fn operations(&self) -> Operations {
        Operations {
            additions: self.of(Work::Addition),
            products: self.of(Work::Product),
            rotations: self.of(Work::Rotation),
            hoisted_rotations: self.of(Work::HoistedRotation),
            hoists: self.of(Work::Hoist),
        }
    }

    fn of(&self, work: Work) -> usize {
        self.ring.tally.counters[work as usize].load(Relaxed) - self.start[work as usize]
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        self.ring.tally.meters.fetch_sub(1, Relaxed);
    }
}

/// The noise of each coefficient, of a ciphertext in SEAL's form.
pub fn noise(ring: &Ring, secret: &SecretKey, ciphertext: &[u64], t: u64) -> Vec<f64> {
    let (body, mask) = ciphertext.split_at(ciphertext.len() / 2);
    let (mask, mut phase) = (ring.to_evaluations(mask), ring.to_evaluations(body));
    let mut product = phase.clone();
    for (prime, component) in product.components_mut().enumerate() {
        ring.dot(
            prime,
            [component],
            &[(mask.component(prime), [ring.component(secret.residues(), prime)])],
        );
    }
    ring.add(&mut phase, &product);
    let (phase, primes) = (ring.to_coefficients(phase), &ring.primes[..mask.primes()]);

    // Times `t`, the plaintext vanishes. What is left is read in signed mixed-radix digits.
    let inverses: Vec<Vec<u64>> =
        primes.iter().map(|&a| primes.iter().map(|&b| inverse(a, b)).collect()).collect();
    let coefficient = |index: usize| {
        let mut rest: Vec<u64> = primes
            .iter()
            .enumerate()
            .map(|(n, &q)| multiply(phase.component(n)[index], t, q))
            .collect();
        let (mut value, mut radix) = (0.0, 1.0);
        for (n, &q) in primes.iter().enumerate() {
            let digit = rest[n] as i64 - if rest[n] > q / 2 { q as i64 } else { 0 };
            (value, radix) = (value + digit as f64 * radix, radix * q as f64);
            for (m, &other) in primes.iter().enumerate().skip(n + 1) {
                rest[m] = multiply(
                    (rest[m] as i64 - digit).rem_euclid(other as i64) as u64,
                    inverses[n][m],
                    other,
                );
            }
        }
        value / t as f64
    };
    (0..ring.degree).map(coefficient).collect()
}

/// A client's ciphertext in its wire form, with more noise: uniform within `2^bits` of zero.
pub fn with_noise(ring: &Ring, ciphertext: &[u8], bits: u32) -> Vec<u8> {
    let noise = uniform_noise(ring, bits, ring.data_primes(), &mut rng());
    with_body_plus(ring, ciphertext, &ring.to_evaluations(&noise))
}

/// The same with `Q / divisor` times a polynomial, which lies in a small ideal if that does.
pub fn with_fraction(
    ring: &Ring,
    ciphertext: &[u8],
    coefficients: &[u64],
    divisor: u64,
) -> Vec<u8> {
    let (mut noise, primes) = (ring.empty_sum(ring.data_primes()).body().clone(), &ring.primes);
    let remainder =
        primes[..noise.primes()].iter().fold(1, |product, &q| multiply(product, q, divisor));
    for (component, &q) in noise.components_mut().zip(primes) {
        // `Q` less its remainder, over the divisor.
        let step = multiply(q - remainder, inverse(divisor, q), q);
        component
            .iter_mut()
            .zip(coefficients)
            .for_each(|(x, &times)| *x = multiply(step, times, q));
    }
    with_body_plus(ring, ciphertext, &ring.to_evaluations(&noise))
}

fn with_body_plus(ring: &Ring, ciphertext: &[u8], noise: &Poly) -> Vec<u8> {
    let mut body = ring.read(ciphertext, noise.primes()).expect("it is a client's").body().clone();
    ring.add(&mut body, noise);
    ring.write_seeded(ciphertext.first_chunk().expect("it has been read"), &body)
}

/// The root mean square.
pub fn deviation(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
}

impl Hidden {
    /// In SEAL's form, before it is rounded.
    pub fn export(&self) -> Vec<u64> {
        [&self.polys[0][..], &self.polys[1][..]].concat()
    }
}

#[cfg(feature = "seal")]
impl Ring {
    /// SEAL's context for this ring and the slot modulus.
    pub fn seal(&self) -> &seal_sys::Context {
        &self.seal
    }
}

#[cfg(feature = "seal")]
impl SecretKey {
    /// The key as SEAL takes it.
    pub fn seal(&self) -> &seal_sys::SecretKey {
        &self.0
    }
}
