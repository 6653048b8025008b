//! SEAL's negacyclic transform, on AVX2 doubles.
//!
//! A pass does two layers of butterflies on four vectors. The two layers that pair values within a
//! vector work on a transposed block of 16. Going forward nothing is reduced until the end: a layer
//! takes a bound `x` to `x + q * (1/2 + x / 2^53)`, which after 15 layers is below 2^52.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use pulp::x86::V3;
use pulp::{Simd, WithSimd, f64x4};

use super::vector::{Field, centred};
use crate::modular::{inverse, multiply};

/// Bits of a vector, as they lie in a polynomial. Between passes they are doubles.
type Stored = [u64; 4];

pub struct Tables {
    simd: V3,
    q: u64,
    forward: Twiddles,
    inverse: Twiddles,
    degree_inverse: f64,
}

struct Twiddles {
    /// Powers of the root in bit-reversed order: butterfly group `g` has groups `2g` and `2g + 1`
    /// below it.
    groups: Vec<f64>,
    /// The same for the last two layers: four groups and those below them, for each block of 16.
    blocks: Vec<[f64x4; 3]>,
}

impl Twiddles {
    fn new(degree: usize, q: u64, root: u64) -> Self {
        let mut groups = vec![0.0; degree];
        let powers = std::iter::successors(Some(1), |&power| Some(multiply(power, root, q)));
        for (exponent, power) in (0..degree).zip(powers) {
            groups[exponent.reverse_bits() >> (usize::BITS - degree.ilog2())] = centred(power, q);
        }
        let vector =
            |first: usize, step: usize| cast([0, 1, 2, 3].map(|n| groups[first + step * n]));
        let block = |g: usize| [vector(g, 1), vector(2 * g, 2), vector(2 * g + 1, 2)];
        let blocks = (degree / 4..degree / 2).step_by(4).map(block).collect();
        groups.truncate(degree / 4);
        Self { groups, blocks }
    }

    #[inline(always)]
    fn of(&self, simd: V3, group: usize) -> [f64x4; 3] {
        let w = &self.groups;
        [
            simd.splat_f64s(w[group]),
            simd.splat_f64s(w[2 * group]),
            simd.splat_f64s(w[2 * group + 1]),
        ]
    }
}

impl Tables {
    pub fn new(simd: V3, degree: usize, q: u64, root: u64) -> Self {
        Self {
            simd,
            q,
            forward: Twiddles::new(degree, q, root),
            inverse: Twiddles::new(degree, q, inverse(root, q)),
            degree_inverse: centred(inverse(degree as u64, q), q),
        }
    }

    pub fn forward(&self, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
        let (coefficients, out) = (cast_slice(coefficients), cast_slice_mut(out));
        Simd::vectorize(self.simd, Forward { tables: self, coefficients, modulus, out });
    }

    pub fn inverse(&self, values: &mut [u64]) {
        Simd::vectorize(self.simd, Inverse { tables: self, values: cast_slice_mut(values) });
    }
}

struct Forward<'a> {
    tables: &'a Tables,
    coefficients: &'a [Stored],
    modulus: u64,
    out: &'a mut [Stored],
}

impl WithSimd for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { tables, coefficients, modulus, out } = self;
        let (simd, twiddles, vectors) = (tables.simd, &tables.forward, out.len());
        let field = Field::new(simd, tables.q);
        assert_eq!(coefficients.len(), vectors);

        // An odd number of layers starts with a single one.
        let mut groups = 1 << (vectors.ilog2() % 2);
        let (lower, upper) = out.split_at_mut(vectors / 2);
        let inputs = coefficients.iter().zip(&coefficients[vectors / 2..]);
        for ((x, y), (&a, &b)) in lower.iter_mut().zip(upper).zip(inputs) {
            let mut pair =
                [field.load_centred(cast(a), modulus), field.load_centred(cast(b), modulus)];
            if groups == 2 {
                pair = spread(field, pair, simd.splat_f64s(twiddles.groups[1]));
            }
            [*x, *y] = cast(pair);
        }
        while groups < vectors {
            pass::<true>(field, out, twiddles, groups);
            groups *= 4;
        }
        for (blocks, w) in out
            .as_chunks_mut::<4>()
            .0
            .as_chunks_mut::<2>()
            .0
            .iter_mut()
            .zip(twiddles.blocks.as_chunks::<2>().0)
        {
            let transposed = [transpose(simd, cast(blocks[0])), transpose(simd, cast(blocks[1]))];
            for (block, values) in blocks.iter_mut().zip(two_layers::<true>(field, transposed, *w))
            {
                for (out, x) in block.iter_mut().zip(transpose(simd, values)) {
                    *out = cast(field.store(field.reduce(x)));
                }
            }
        }
    }
}

struct Inverse<'a> {
    tables: &'a Tables,
    values: &'a mut [Stored],
}

impl WithSimd for Inverse<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { tables, values } = self;
        let (simd, twiddles, vectors) = (tables.simd, &tables.inverse, values.len());
        let field = Field::new(simd, tables.q);

        for (blocks, w) in values
            .as_chunks_mut::<4>()
            .0
            .as_chunks_mut::<2>()
            .0
            .iter_mut()
            .zip(twiddles.blocks.as_chunks::<2>().0)
        {
            let mut loaded: [[f64x4; 4]; 2] = cast(*blocks);
            for x in loaded.as_flattened_mut() {
                *x = field.load(cast(*x));
            }
            let transposed = [transpose(simd, loaded[0]), transpose(simd, loaded[1])];
            let [first, second] = two_layers::<false>(field, transposed, *w);
            *blocks = cast([transpose(simd, first), transpose(simd, second)]);
        }
        let mut groups = vectors;
        while groups >= 4 {
            groups /= 4;
            pass::<false>(field, values, twiddles, groups);
        }
        let scale = simd.splat_f64s(tables.degree_inverse);
        let (lower, upper) = values.split_at_mut(vectors / 2);
        for (x, y) in lower.iter_mut().zip(upper) {
            let mut pair = cast([*x, *y]);
            if groups == 2 {
                pair = gather(field, pair, simd.splat_f64s(twiddles.groups[1]));
            }
            *x = cast(field.store(field.multiply(pair[0], scale)));
            *y = cast(field.store(field.multiply(pair[1], scale)));
        }
    }
}

/// The layer with `groups` butterfly groups, and the one below it.
#[inline(always)]
fn pass<const FORWARD: bool>(
    field: Field<V3>,
    values: &mut [Stored],
    twiddles: &Twiddles,
    groups: usize,
) {
    let quarter = values.len() / groups / 4;
    if quarter == 1 {
        for (n, blocks) in values.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let w = [
                twiddles.of(field.simd, groups + 2 * n),
                twiddles.of(field.simd, groups + 2 * n + 1),
            ];
            *blocks = cast(two_layers::<FORWARD>(field, cast(*blocks), w));
        }
        return;
    }
    for (n, group) in values.as_chunks_mut::<2>().0.chunks_exact_mut(2 * quarter).enumerate() {
        let w = twiddles.of(field.simd, groups + n);
        let (lower, upper) = group.split_at_mut(quarter);
        let ((a, b), (c, d)) = (lower.split_at_mut(quarter / 2), upper.split_at_mut(quarter / 2));
        for (((a, b), c), d) in a.iter_mut().zip(b).zip(c).zip(d) {
            let loaded = cast([[a[0], b[0], c[0], d[0]], [a[1], b[1], c[1], d[1]]]);
            let [x, y]: [[Stored; 4]; 2] = cast(two_layers::<FORWARD>(field, loaded, [w, w]));
            (*a, *b, *c, *d) = ([x[0], y[0]], [x[1], y[1]], [x[2], y[2]], [x[3], y[3]]);
        }
    }
}

/// Two independent sets of four vectors, side by side because one alone waits on latency.
#[inline(always)]
fn two_layers<const FORWARD: bool>(
    field: Field<V3>,
    mut x: [[f64x4; 4]; 2],
    w: [[f64x4; 3]; 2],
) -> [[f64x4; 4]; 2] {
    if FORWARD {
        for (x, w) in x.iter_mut().zip(w) {
            [x[0], x[2]] = spread(field, [x[0], x[2]], w[0]);
            [x[1], x[3]] = spread(field, [x[1], x[3]], w[0]);
        }
        for (x, w) in x.iter_mut().zip(w) {
            [x[0], x[1]] = spread(field, [x[0], x[1]], w[1]);
            [x[2], x[3]] = spread(field, [x[2], x[3]], w[2]);
        }
    } else {
        for (x, w) in x.iter_mut().zip(w) {
            [x[0], x[1]] = gather(field, [x[0], x[1]], w[1]);
            [x[2], x[3]] = gather(field, [x[2], x[3]], w[2]);
        }
        for (x, w) in x.iter_mut().zip(w) {
            [x[0], x[2]] = gather(field, [x[0], x[2]], w[0]);
            [x[1], x[3]] = gather(field, [x[1], x[3]], w[0]);
            // The only value that met no product.
            x[0] = field.reduce(x[0]);
        }
    }
    x
}

/// The Cooley-Tukey butterfly.
#[inline(always)]
fn spread(field: Field<V3>, [x, y]: [f64x4; 2], w: f64x4) -> [f64x4; 2] {
    let product = field.multiply(y, w);
    [field.simd.add_f64s(x, product), field.simd.sub_f64s(x, product)]
}

/// The Gentleman-Sande butterfly.
#[inline(always)]
fn gather(field: Field<V3>, [x, y]: [f64x4; 2], w: f64x4) -> [f64x4; 2] {
    [field.simd.add_f64s(x, y), field.multiply(field.simd.sub_f64s(x, y), w)]
}

#[inline(always)]
fn transpose(simd: V3, rows: [f64x4; 4]) -> [f64x4; 4] {
    let (avx, [a, b, c, d]): (_, [_; 4]) = (simd.avx, cast(rows));
    let (ab_even, ab_odd) = (avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
    let (cd_even, cd_odd) = (avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
    cast([
        avx._mm256_permute2f128_pd::<0x20>(ab_even, cd_even),
        avx._mm256_permute2f128_pd::<0x20>(ab_odd, cd_odd),
        avx._mm256_permute2f128_pd::<0x31>(ab_even, cd_even),
        avx._mm256_permute2f128_pd::<0x31>(ab_odd, cd_odd),
    ])
}
