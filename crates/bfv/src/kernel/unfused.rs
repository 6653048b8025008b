//! Products for WebAssembly's vectors, which have neither a wide integer product nor a fused one.
//!
//! Doubles find a product's quotient by `q` to within less than 1. The remainder is then small, so
//! the low 64 bits of the products give it exactly. Each step is an instruction of `simd128`, into
//! which the compiler turns these loops.

#[cfg(any(test, target_arch = "wasm32"))]
use super::portable::{Term, correct};

/// Its last bit is worth 1, so adding it to a number below 2^52 rounds that into the mantissa.
const INTEGERS: f64 = (1u64 << 52) as f64;

/// A public factor below `q`.
#[derive(Clone, Copy)]
pub struct Factor {
    value: u64,
    ratio: f64,
}

impl Factor {
    pub fn new(value: u64, q: u64) -> Self {
        Self { value, ratio: value as f64 / q as f64 }
    }

    /// The product with a number below 2^52. It is below `2 * q`.
    #[inline(always)]
    pub fn times(self, x: u64, q: u64) -> u64 {
        remainder(x.wrapping_mul(self.value), double(x) * self.ratio, q)
    }
}

#[inline(always)]
fn double(x: u64) -> f64 {
    f64::from_bits(x | INTEGERS.to_bits()) - INTEGERS
}

/// Of a product with these low bits and about this quotient. It is below `2 * q`.
#[inline(always)]
fn remainder(low: u64, quotient: f64, q: u64) -> u64 {
    let one_less = (quotient + INTEGERS).to_bits().wrapping_sub(INTEGERS.to_bits() + 1);
    low.wrapping_sub(one_less.wrapping_mul(q))
}

#[cfg(any(test, target_arch = "wasm32"))]
pub fn dot<const W: usize>(q: u64, outs: [&mut [u64]; W], adds: bool, terms: &[Term<W>]) {
    let reciprocal = 1.0 / q as f64;
    for (which, out) in outs.into_iter().enumerate() {
        if !adds {
            out.fill(0);
        }
        for (xs, ys) in terms {
            for ((sum, &x), &y) in out.iter_mut().zip(*xs).zip(ys[which]) {
                let product = remainder(x.wrapping_mul(y), double(x) * double(y) * reciprocal, q);
                *sum = correct(sum.wrapping_add(correct(product, q)), q);
            }
        }
    }
}

#[cfg(any(test, target_arch = "wasm32"))]
pub fn combine(q: u64, out: &mut [u64], own: u64, terms: &[(&[u64], u64)]) {
    match Factor::new(own % q, q) {
        Factor { value: 0, .. } => out.fill(0),
        own => out.iter_mut().for_each(|x| *x = correct(own.times(*x, q), q)),
    }
    for &(xs, scalar) in terms {
        let factor = Factor::new(scalar % q, q);
        for (sum, &x) in out.iter_mut().zip(xs) {
            *sum = correct(sum.wrapping_add(correct(factor.times(x, q), q)), q);
        }
    }
}
