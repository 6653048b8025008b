//! Random polynomials.

use rand::distr::Uniform;
use rand::rngs::ChaCha20Rng;
use rand::{CryptoRng, Rng, RngExt, SeedableRng};

use crate::kernel::Kernel;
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
        let mut excess = 0;
        for residue in &mut *component {
            *residue &= mask;
            excess |= (q - 1).wrapping_sub(*residue);
        }
        if excess >> 63 == 0 {
            continue;
        }
        for residue in component {
            while *residue >= q {
                *residue = rng.next_u64() & mask;
            }
        }
    }
    poly
}

/// SEAL's error distribution: the difference of two sums of 21 bits, with deviation 3.24.
pub fn error(kernel: Kernel, degree: usize, rng: &mut impl CryptoRng) -> Poly {
    let mut poly = bits(degree, 42, rng);
    kernel.run(
        #[inline(always)]
        || {
            for value in poly.iter_mut() {
                *value = (u64::from(value.count_ones()) + ERROR_MODULUS - 21) % ERROR_MODULUS;
            }
        },
    );
    poly
}

/// Coefficients that are uniform modulo 3.
pub fn ternary(degree: usize, rng: &mut impl CryptoRng) -> Poly {
    const TRITS: usize = 16;
    let numbers = Uniform::new(0, 3u32.pow(TRITS as u32)).expect("a power is positive");
    let mut poly = Poly::scratch(degree, 1);
    for trits in poly.as_chunks_mut::<TRITS>().0 {
        let mut number = rng.sample(numbers);
        trits.iter_mut().for_each(|trit| (*trit, number) = ((number % 3).into(), number / 3));
    }
    poly
}

/// Coefficients that are uniform below `2^bits`.
pub fn bits(degree: usize, bits: u32, rng: &mut impl CryptoRng) -> Poly {
    let mut poly = Poly::scratch(degree, 1);
    if bits <= 32 {
        for values in poly.as_chunks_mut::<64>().0 {
            let mut words = [0u32; 64];
            rng.fill(&mut words);
            *values = words.map(u64::from);
        }
    } else {
        rng.fill(&mut poly[..]);
    }
    poly.iter_mut().for_each(|value| *value &= (1 << bits) - 1);
    poly
}
