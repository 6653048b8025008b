//! Two layers of butterflies at once, on four vectors of doubles.
//!
//! The twiddles of a group `g` and of the groups `2g` and `2g + 1` below it are `w^2`, `w` and `w i`,
//! where `i^2 = -1`. So three products by powers of `w` run side by side, and one by `i` follows.
//!
//! Going forward nothing is reduced: a step takes a bound `x` to `x + 3q (1/2 + x / 2^53)`, which
//! after 15 layers is below 2^52.

use bytemuck::cast;
use pulp::Simd;

use super::vector::{Factor, Field};

/// Four vectors.
pub type Block<S> = [<S as Simd>::f64s; 4];

/// An instruction set that can deal a block. With vectors of two:
///
/// ```text
/// as stored   [a0 a1] [a2 a3] [b0 b1] [b2 b3]
/// dealt       [a0 b0] [a1 b1] [a2 b2] [a3 b3]
/// ```
pub trait Deal: Simd {
    /// Vector `k` gets value `k` of each run of four.
    fn deal(self, block: Block<Self>) -> Block<Self>;

    /// Undoes [`deal`](Self::deal).
    fn undeal(self, block: Block<Self>) -> Block<Self>;
}

/// Cooley and Tukey's butterflies, given `w`, `w^2` and `w^3`.
#[inline(always)]
pub fn spread<S: Simd>(
    field: Field<S>,
    [a, b, c, d]: Block<S>,
    w: [Factor<S>; 3],
    i: Factor<S>,
) -> Block<S> {
    let simd = field.simd;
    let (b, d, c) = (field.times(b, w[0]), field.times(d, w[2]), field.times(c, w[1]));
    let (sum, turned) = (simd.add_f64s(b, d), field.times(simd.sub_f64s(b, d), i));
    let (upper, lower) = (simd.add_f64s(a, c), simd.sub_f64s(a, c));
    [
        simd.add_f64s(upper, sum),
        simd.sub_f64s(upper, sum),
        simd.add_f64s(lower, turned),
        simd.sub_f64s(lower, turned),
    ]
}

/// Gentleman and Sande's, with the inverse twiddles. The first result meets no product.
///
/// `NARROW` is for the modulus 65537, whose `i` is 256 or its negative. Values then stay below 2^31,
/// so every product is exact and the first result needs no reducing.
#[inline(always)]
pub fn gather<S: Simd, const NARROW: bool>(
    field: Field<S>,
    [a, b, c, d]: Block<S>,
    w: [Factor<S>; 3],
    i: Factor<S>,
) -> Block<S> {
    let simd = field.simd;
    let (upper, lower) = (simd.add_f64s(a, b), simd.add_f64s(c, d));
    let (left, right) = (simd.sub_f64s(a, b), simd.sub_f64s(c, d));
    let turned = if NARROW { simd.mul_f64s(right, i.value) } else { field.times(right, i) };
    let sum = simd.add_f64s(upper, lower);
    [
        if NARROW { sum } else { field.reduce(sum) },
        times::<S, NARROW>(field, simd.add_f64s(left, turned), w[0]),
        times::<S, NARROW>(field, simd.sub_f64s(upper, lower), w[1]),
        times::<S, NARROW>(field, simd.sub_f64s(left, turned), w[2]),
    ]
}

#[inline(always)]
pub fn times<S: Simd, const NARROW: bool>(field: Field<S>, x: S::f64s, w: Factor<S>) -> S::f64s {
    if NARROW { field.reduce(field.simd.mul_f64s(x, w.value)) } else { field.times(x, w) }
}

#[cfg(target_arch = "x86_64")]
impl Deal for pulp::x86::V3 {
    #[inline(always)]
    fn deal(self, block: Block<Self>) -> Block<Self> {
        let (avx, [a, b, c, d]): (_, [_; 4]) = (self.avx, cast(block));
        let (ab_even, ab_odd) = (avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
        let (cd_even, cd_odd) = (avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
        cast([
            avx._mm256_permute2f128_pd::<0x20>(ab_even, cd_even),
            avx._mm256_permute2f128_pd::<0x20>(ab_odd, cd_odd),
            avx._mm256_permute2f128_pd::<0x31>(ab_even, cd_even),
            avx._mm256_permute2f128_pd::<0x31>(ab_odd, cd_odd),
        ])
    }

    /// With vectors of four, dealing transposes.
    #[inline(always)]
    fn undeal(self, block: Block<Self>) -> Block<Self> {
        self.deal(block)
    }
}

#[cfg(target_arch = "aarch64")]
impl Deal for pulp::aarch64::Neon {
    #[inline(always)]
    fn deal(self, block: Block<Self>) -> Block<Self> {
        let [a0, a1, a2, a3, b0, b1, b2, b3]: [f64; 8] = cast(block);
        cast([a0, b0, a1, b1, a2, b2, a3, b3])
    }

    #[inline(always)]
    fn undeal(self, block: Block<Self>) -> Block<Self> {
        let [a0, b0, a1, b1, a2, b2, a3, b3]: [f64; 8] = cast(block);
        cast([a0, a1, a2, a3, b0, b1, b2, b3])
    }
}
