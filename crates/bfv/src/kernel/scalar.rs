//! SEAL's negacyclic transform in plain integers, for a build without SEAL.
//!
//! Each layer halves every group of values, and pairs the halves under one power of the root:
//!
//! ```text
//! layer 1   [        group 1        ]
//! layer 2   [ group 2  ][  group 3  ]
//! layer 3   [ 4 ][  5  ][  6  ][ 7  ]
//! ```
//!
//! Primes leave 16 bits of a word free, so values are fully reduced only at the end.

use super::portable::correct;
use crate::modular::inverse;
use crate::primes::{reversed_powers, root};

pub struct Ntt {
    q: u64,
    /// By group.
    forward: Vec<Factor>,
    inverse: Vec<Factor>,
    degree_inverse: Factor,
}

/// A public factor with Shoup's quotient, which stands in for a division by `q`.
#[derive(Clone, Copy)]
struct Factor {
    value: u64,
    quotient: u64,
}

impl Factor {
    fn new(value: u64, q: u64) -> Self {
        Self { value, quotient: ((u128::from(value) << 64) / u128::from(q)) as u64 }
    }

    /// The product with any word, below `2 * q`.
    #[inline]
    fn times(self, x: u64, q: u64) -> u64 {
        let quotient = ((u128::from(x) * u128::from(self.quotient)) >> 64) as u64;
        x.wrapping_mul(self.value).wrapping_sub(quotient.wrapping_mul(q))
    }
}

impl Ntt {
    pub fn new(degree: usize, q: u64) -> Self {
        let factors = |root| {
            reversed_powers(degree, q, root)
                .into_iter()
                .map(|power| Factor::new(power, q))
                .collect()
        };
        let root = root(degree, q);
        Self {
            q,
            forward: factors(root),
            inverse: factors(inverse(root, q)),
            degree_inverse: Factor::new(inverse(degree as u64, q), q),
        }
    }

    /// A layer adds less than `2 * q` to the bound on the values.
    pub fn forward(&self, values: &mut [u64]) {
        let q = self.q;
        for layer in 0..values.len().ilog2() {
            butterflies(values, &self.forward, layer, |x, y, factor| {
                let product = factor.times(y, q);
                (x + product, x + 2 * q - product)
            });
        }
        self.scale(values, Factor::new(1, q));
    }

    /// Values stay below `2 * q`.
    pub fn inverse(&self, values: &mut [u64]) {
        let q = self.q;
        for layer in (0..values.len().ilog2()).rev() {
            butterflies(values, &self.inverse, layer, |x, y, factor| {
                (correct(x + y, 2 * q), factor.times(x + 2 * q - y, q))
            });
        }
        self.scale(values, self.degree_inverse);
    }

    fn scale(&self, values: &mut [u64], factor: Factor) {
        values.iter_mut().for_each(|x| *x = correct(factor.times(*x, self.q), self.q));
    }
}

#[inline(always)]
fn butterflies(
    values: &mut [u64],
    factors: &[Factor],
    layer: u32,
    butterfly: impl Fn(u64, u64, Factor) -> (u64, u64),
) {
    assert_eq!(values.len(), factors.len(), "a transform takes one polynomial");
    let size = values.len() >> layer;
    for (group, &factor) in values.chunks_exact_mut(size).zip(&factors[1 << layer..]) {
        let (lower, upper) = group.split_at_mut(size / 2);
        lower.iter_mut().zip(upper).for_each(|(x, y)| (*x, *y) = butterfly(*x, *y, factor));
    }
}
