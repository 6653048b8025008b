//! Random polynomials.

use rand::distr::Uniform;
use rand::rngs::ChaCha20Rng;
use rand::{CryptoRng, Rng, RngExt, SeedableRng};

use crate::poly::Poly;

/// What a uniform polynomial is expanded from.
pub type Seed = [u8; 32];

/// Errors are given modulo this.
pub const ERROR_MODULUS: u64 = 64;

/// One uniform component per prime. Part of the wire format: ChaCha20's output in little-endian words,
/// each cut to the width of the prime. After each component, words that are too large are drawn again.
pub fn uniform(seed: &Seed, degree: usize, primes: &[u64]) -> Poly {
    let mut rng = ChaCha20Rng::from_seed(*seed);
    let mut poly = Poly::scratch(degree, primes.len());
    for (component, &q) in poly.components_mut().zip(primes) {
        let mask = q.next_power_of_two() - 1;
        rng.fill(component);
        for residue in component {
            *residue &= mask;
            while *residue >= q {
                *residue = rng.next_u64() & mask;
            }
        }
    }
    poly
}

/// SEAL's error distribution: the difference of two sums of 21 bits, with deviation 3.24.
pub fn error(degree: usize, rng: &mut impl CryptoRng) -> Poly {
    let mut poly = bits(degree, 42, rng);
    for value in poly.iter_mut() {
        *value = (u64::from(value.count_ones()) + ERROR_MODULUS - 21) % ERROR_MODULUS;
    }
    poly
}

/// Coefficients that are uniform modulo 3.
pub fn ternary(degree: usize, rng: &mut impl CryptoRng) -> Poly {
    let (mut poly, trit) = (Poly::scratch(degree, 1), Uniform::new(0u32, 3).expect("0 is below 3"));
    poly.fill_with(|| rng.sample(trit).into());
    poly
}

/// Coefficients that are uniform below `2^bits`.
pub fn bits(degree: usize, bits: u32, rng: &mut impl CryptoRng) -> Poly {
    let mut poly = Poly::scratch(degree, 1);
    rng.fill(&mut poly[..]);
    poly.iter_mut().for_each(|value| *value &= (1 << bits) - 1);
    poly
}
