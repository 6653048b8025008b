//! SEAL's negacyclic transform in plain code, for a build without SEAL.
//!
//! Each layer halves every group of values, and pairs the halves under one power of the root:
//!
//! ```text
//! layer 1   [        group 1        ]
//! layer 2   [ group 2  ][  group 3  ]
//! layer 3   [ 4 ][  5  ][  6  ][ 7  ]
//! ```
//!
//! A factor takes any value below 2^52, so values are seldom reduced.

use super::portable::correct;
use super::unfused::Factor;
use crate::modular::inverse;
use crate::primes::{reversed_powers, root};

pub struct Ntt {
    q: u64,
    /// By group.
    forward: Vec<Factor>,
    inverse: Vec<Factor>,
    degree_inverse: Factor,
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
        // Seven layers take `2 * q` to `16 * q`, and a narrow prime has room for all of them.
        let may_overflow = q >= 1 << 47;
        for layer in 0..values.len().ilog2() {
            if may_overflow && layer % 7 == 0 {
                self.scale(values, Factor::new(1, q));
            }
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
