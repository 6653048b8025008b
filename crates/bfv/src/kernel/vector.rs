//! Exact modular arithmetic in vectors of doubles, for any vector width.
//!
//! AVX2 and NEON have no wide integer product, but a fused multiply-add recovers the exact low half
//! of a product of doubles. With moduli below 2^48, every value here is an integer below 2^53.

use pulp::{Simd, WithSimd};

use super::portable::Term;

/// Its last bit is worth 1, so adding it to an integer below 2^52 leaves that in the mantissa.
const INTEGERS: f64 = (1u64 << 52) as f64;
/// Adding and subtracting it rounds a number within 2^51 of zero to an integer.
const ROUNDER: f64 = 1.5 * INTEGERS;
/// Its last bit is worth 2^48, so sums that start here round the low half of each product away.
const HIGH_HALVES: f64 = (1u128 << 100) as f64;
/// So many products of residues stay below `HIGH_HALVES`.
const LAZY_TERMS: usize = 16;

/// Arithmetic modulo `q` on signed representatives.
#[derive(Clone, Copy)]
pub struct Field<S: Simd> {
    pub simd: S,
    q: S::f64s,
    reciprocal: S::f64s,
}

/// Values within `q / 2` of zero, and their ratios to `q`.
#[derive(Clone, Copy)]
pub struct Factor<S: Simd> {
    pub value: S::f64s,
    ratio: S::f64s,
}

impl<S: Simd> Field<S> {
    #[inline(always)]
    pub fn new(simd: S, q: u64) -> Self {
        Self { simd, q: simd.splat_f64s(q as f64), reciprocal: simd.splat_f64s(1.0 / q as f64) }
    }

    #[inline(always)]
    pub fn load(self, x: S::u64s) -> S::f64s {
        let (simd, offset) = (self.simd, self.simd.splat_f64s(INTEGERS));
        simd.sub_f64s(
            simd.transmute_f64s_u64s(simd.or_u64s(x, simd.transmute_u64s_f64s(offset))),
            offset,
        )
    }

    /// A residue, which may have been [made ready](make_ready).
    #[inline(always)]
    fn operand<const READY: bool>(self, x: S::u64s) -> S::f64s {
        if READY { self.simd.transmute_f64s_u64s(x) } else { self.load(x) }
    }

    /// The representative nearest to zero of a residue modulo `modulus`.
    #[inline(always)]
    pub fn load_centred(self, x: S::u64s, modulus: u64) -> S::f64s {
        let (simd, x) = (self.simd, self.load(x));
        let high = simd.less_than_f64s(simd.splat_f64s((modulus / 2) as f64), x);
        simd.select_f64s(high, simd.sub_f64s(x, simd.splat_f64s(modulus as f64)), x)
    }

    /// The residue in `0..q` of a value that `reduce` gave.
    #[inline(always)]
    pub fn store(self, x: S::f64s) -> S::u64s {
        let (simd, offset) = (self.simd, self.simd.splat_f64s(INTEGERS));
        let negative = simd.less_than_f64s(x, simd.splat_f64s(0.0));
        let shifted =
            simd.add_f64s(x, simd.select_f64s(negative, simd.add_f64s(offset, self.q), offset));
        simd.xor_u64s(simd.transmute_u64s_f64s(shifted), simd.transmute_u64s_f64s(offset))
    }

    /// A representative within about `q / 2` of zero.
    #[inline(always)]
    pub fn reduce(self, x: S::f64s) -> S::f64s {
        let (simd, rounder) = (self.simd, self.simd.splat_f64s(ROUNDER));
        let quotient = simd.sub_f64s(simd.mul_add_f64s(x, self.reciprocal, rounder), rounder);
        simd.negate_mul_add_f64s(quotient, self.q, x)
    }

    /// For `|x| < 2^52` and `|w| <= q / 2`, a representative within `q * (1/2 + |x| / 2^53)` of zero.
    #[inline(always)]
    pub fn multiply(self, x: S::f64s, w: S::f64s) -> S::f64s {
        let high = self.simd.mul_f64s(x, w);
        let minus_low = self.simd.negate_mul_add_f64s(x, w, high);
        self.simd.sub_f64s(self.reduce(high), minus_low)
    }

    /// The same, with a quotient that does not wait for the product.
    #[inline(always)]
    pub fn times(self, x: S::f64s, w: Factor<S>) -> S::f64s {
        let (simd, rounder) = (self.simd, self.simd.splat_f64s(ROUNDER));
        let quotient = simd.sub_f64s(simd.mul_add_f64s(x, w.ratio, rounder), rounder);
        let high = simd.mul_f64s(x, w.value);
        let minus_low = simd.negate_mul_add_f64s(x, w.value, high);
        simd.sub_f64s(simd.negate_mul_add_f64s(quotient, self.q, high), minus_low)
    }

    /// The same factor in every lane.
    #[inline(always)]
    pub fn scalar(self, value: f64) -> Factor<S> {
        self.factor(self.simd.splat_f64s(value))
    }

    #[inline(always)]
    pub fn vectors(self, [a, b, c]: [S::f64s; 3]) -> [Factor<S>; 3] {
        [self.factor(a), self.factor(b), self.factor(c)]
    }

    #[inline(always)]
    fn factor(self, value: S::f64s) -> Factor<S> {
        Factor { value, ratio: self.simd.mul_f64s(value, self.reciprocal) }
    }
}

/// The representative of a residue that is nearest to zero.
pub fn centred(x: u64, q: u64) -> f64 {
    if x > q / 2 { -((q - x) as f64) } else { x as f64 }
}

pub fn dot<const W: usize, const READY: bool>(
    simd: impl Simd,
    prefetch: impl Prefetch,
    q: u64,
    outs: [&mut [u64]; W],
    adds: bool,
    terms: &[Term<W>],
) {
    simd.vectorize(Dot::<_, W, READY> { prefetch, q, outs, adds, terms });
}

/// Turns each residue into the bits of its representative nearest to zero, as a double.
#[inline(always)]
pub fn make_ready(q: u64, residues: &mut [u64]) {
    for residue in residues {
        let x = f64::from_bits(*residue | INTEGERS.to_bits()) - INTEGERS;
        let is_high = 0u64.wrapping_sub(u64::from(x > (q / 2) as f64));
        *residue = (x - f64::from_bits((q as f64).to_bits() & is_high)).to_bits();
    }
}

pub fn lift(simd: impl Simd, q: u64, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
    simd.vectorize(Lift { q, coefficients, modulus, out });
}

pub fn combine(simd: impl Simd, q: u64, out: &mut [u64], own: u64, terms: &[(&[u64], u64)]) {
    simd.vectorize(Combine { q, out, own, terms });
}

struct Dot<'a, 'b, P, const W: usize, const READY: bool> {
    prefetch: P,
    q: u64,
    outs: [&'a mut [u64]; W],
    adds: bool,
    terms: &'a [Term<'b, W>],
}

/// Two vectors a step: whole cache lines, and sums that do not wait for each other.
fn pairs<S: Simd>(values: &[u64]) -> &[[S::u64s; 2]] {
    S::as_simd_u64s(values).0.as_chunks().0
}

impl<P: Prefetch, const W: usize, const READY: bool> WithSimd for Dot<'_, '_, P, W, READY> {
    type Output = ();

    /// High and low halves are summed apart, and reduced once per `LAZY_TERMS` products.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let field = Field::new(simd, self.q);
        // Ready operands have signs, so their sums start in the middle of that range.
        let start = simd.splat_f64s(if READY { 1.5 * HIGH_HALVES } else { HIGH_HALVES });
        let zero = simd.splat_f64s(0.0);
        let mut outs = self.outs.map(|out| S::as_mut_simd_u64s(out).0.as_chunks_mut::<2>().0);

        for (batch, terms) in self.terms.chunks(LAZY_TERMS).enumerate() {
            let terms: Vec<_> =
                terms.iter().map(|&(x, ys)| (pairs::<S>(x), ys.map(pairs::<S>))).collect();
            for index in 0..outs[0].len() {
                let (mut highs, mut lows) = ([[start; 2]; W], [[zero; 2]; W]);
                for (x, ys) in &terms {
                    self.prefetch.ahead_of(&x[index]);
                    ys.iter().for_each(|y| self.prefetch.ahead_of(&y[index]));
                    for n in 0..2 {
                        let x = field.operand::<READY>(x[index][n]);
                        for w in 0..W {
                            let y = field.operand::<READY>(ys[w][index][n]);
                            let high = simd.mul_add_f64s(x, y, highs[w][n]);
                            let low = simd.mul_add_f64s(x, y, simd.sub_f64s(highs[w][n], high));
                            (highs[w][n], lows[w][n]) = (high, simd.add_f64s(lows[w][n], low));
                        }
                    }
                }
                for (w, out) in outs.iter_mut().enumerate() {
                    for (n, out) in out[index].iter_mut().enumerate() {
                        // Its quotient may be too large to round to the nearest, which only leaves a few `q` more.
                        let high = field.reduce(simd.sub_f64s(highs[w][n], start));
                        let earlier =
                            if batch == 0 && !self.adds { zero } else { field.load(*out) };
                        let sum = simd.add_f64s(high, simd.add_f64s(lows[w][n], earlier));
                        *out = field.store(field.reduce(sum));
                    }
                }
            }
        }
    }
}

/// A way to ask for the memory some way after a value.
pub trait Prefetch: Copy {
    fn ahead_of<T>(self, current: &T);
}

/// None: stable Rust has no such instruction for AArch64.
impl Prefetch for () {
    #[inline(always)]
    fn ahead_of<T>(self, _: &T) {}
}

#[cfg(target_arch = "x86_64")]
impl Prefetch for pulp::core_arch::x86::Sse {
    #[inline(always)]
    fn ahead_of<T>(self, current: &T) {
        const CACHE_LINE: usize = 64;
        // A sum of products reads more streams than the processor's own prefetcher follows.
        let ahead = std::ptr::from_ref(current).cast::<i8>().wrapping_add(8 * CACHE_LINE);
        for line in 0..size_of::<T>() / CACHE_LINE {
            self._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(
                ahead.wrapping_add(line * CACHE_LINE),
            );
        }
    }
}

struct Lift<'a> {
    q: u64,
    coefficients: &'a [u64],
    modulus: u64,
    out: &'a mut [u64],
}

impl WithSimd for Lift<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let field = Field::new(simd, self.q);
        for (out, &x) in
            S::as_mut_simd_u64s(self.out).0.iter_mut().zip(S::as_simd_u64s(self.coefficients).0)
        {
            *out = field.store(field.reduce(field.load_centred(x, self.modulus)));
        }
    }
}

struct Combine<'a> {
    q: u64,
    out: &'a mut [u64],
    own: u64,
    terms: &'a [(&'a [u64], u64)],
}

impl WithSimd for Combine<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(self.terms.len() < LAZY_TERMS, "the sum would not be exact");
        let field = Field::new(simd, self.q);
        let own = simd.splat_f64s(centred(self.own, self.q));
        let terms: Vec<_> = self
            .terms
            .iter()
            .map(|&(x, scalar)| (pairs::<S>(x), centred(scalar, self.q)))
            .collect();

        for (index, out) in
            S::as_mut_simd_u64s(self.out).0.as_chunks_mut::<2>().0.iter_mut().enumerate()
        {
            let mut sums = [simd.splat_f64s(0.0); 2];
            if self.own != 0 {
                sums = [
                    field.multiply(field.load(out[0]), own),
                    field.multiply(field.load(out[1]), own),
                ];
            }
            for &(x, scalar) in &terms {
                for (sum, x) in sums.iter_mut().zip(x[index]) {
                    *sum =
                        simd.add_f64s(*sum, field.multiply(field.load(x), simd.splat_f64s(scalar)));
                }
            }
            *out = [field.store(field.reduce(sums[0])), field.store(field.reduce(sums[1]))];
        }
    }
}
