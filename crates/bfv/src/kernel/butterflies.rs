//! SEAL's negacyclic transform, on vectors of doubles.
//!
//! A pass does two layers of butterflies on four vectors. The last two layers pair values within
//! runs of four, so they work on a block of four vectors that is first *dealt*. With vectors of two:
//!
//! ```text
//! as stored   [a0 a1] [a2 a3] [b0 b1] [b2 b3]
//! dealt       [a0 b0] [a1 b1] [a2 b2] [a3 b3]
//! ```
//!
//! Going forward nothing is reduced until the end: a layer takes a bound `x` to
//! `x + q * (1/2 + x / 2^53)`, which after 15 layers is below 2^52.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use super::vector::{Field, centred};
use crate::modular::inverse;
use crate::primes::{reversed_powers, root};

/// Bits of a vector, as they lie in a polynomial. Between passes they are doubles.
type Stored<S> = <S as Simd>::u64s;
type Block<S> = [<S as Simd>::f64s; 4];

/// An instruction set that can deal a block.
pub trait Deal: Simd {
    /// Vector `k` gets value `k` of each run of four.
    fn deal(self, block: Block<Self>) -> Block<Self>;

    /// Undoes [`deal`](Self::deal).
    fn undeal(self, block: Block<Self>) -> Block<Self>;
}

pub struct Tables<S: Deal> {
    simd: S,
    q: u64,
    forward: Twiddles<S>,
    inverse: Twiddles<S>,
    degree_inverse: f64,
}

struct Twiddles<S: Deal> {
    /// Powers of the root in bit-reversed order: butterfly group `g` has groups `2g` and `2g + 1`
    /// below it.
    groups: Vec<f64>,
    /// The same for the last two layers: a group for each run of a block, and those below them.
    blocks: Vec<[S::f64s; 3]>,
}

impl<S: Deal> Twiddles<S> {
    fn new(degree: usize, q: u64, root: u64) -> Self {
        let mut groups: Vec<f64> =
            reversed_powers(degree, q, root).into_iter().map(|power| centred(power, q)).collect();
        let width = size_of::<S::f64s>() / size_of::<f64>();
        let vector = |first: usize, step: usize| {
            let values: Vec<f64> = (0..width).map(|n| groups[first + step * n]).collect();
            bytemuck::pod_read_unaligned(cast_slice(&values))
        };
        let block = |g: usize| [vector(g, 1), vector(2 * g, 2), vector(2 * g + 1, 2)];
        let blocks = (degree / 4..degree / 2).step_by(width).map(block).collect();
        groups.truncate(degree / 4);
        Self { groups, blocks }
    }

    #[inline(always)]
    fn of(&self, simd: S, group: usize) -> [S::f64s; 3] {
        let w = &self.groups;
        [
            simd.splat_f64s(w[group]),
            simd.splat_f64s(w[2 * group]),
            simd.splat_f64s(w[2 * group + 1]),
        ]
    }

    /// The runs of four in a polynomial.
    fn runs(&self) -> usize {
        self.groups.len()
    }
}

impl<S: Deal> Tables<S> {
    pub fn new(simd: S, degree: usize, q: u64) -> Self {
        let root = root(degree, q);
        Self {
            simd,
            q,
            forward: Twiddles::new(degree, q, root),
            inverse: Twiddles::new(degree, q, inverse(root, q)),
            degree_inverse: centred(inverse(degree as u64, q), q),
        }
    }

    pub fn forward(&self, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
        assert_eq!([coefficients.len(), out.len()], [4 * self.forward.runs(); 2]);
        let (coefficients, out) = (cast_slice(coefficients), cast_slice_mut(out));
        Simd::vectorize(self.simd, Forward { tables: self, coefficients, modulus, out });
    }

    pub fn inverse(&self, values: &mut [u64]) {
        assert_eq!(values.len(), 4 * self.inverse.runs());
        Simd::vectorize(self.simd, Inverse { tables: self, values: cast_slice_mut(values) });
    }
}

struct Forward<'a, S: Deal> {
    tables: &'a Tables<S>,
    coefficients: &'a [Stored<S>],
    modulus: u64,
    out: &'a mut [Stored<S>],
}

impl<S: Deal> WithSimd for Forward<'_, S> {
    type Output = ();

    #[inline(always)]
    fn with_simd<Any: Simd>(self, _: Any) {
        let Self { tables, coefficients, modulus, out } = self;
        let (simd, twiddles, vectors) = (tables.simd, &tables.forward, out.len());
        let field = Field::new(simd, tables.q);

        // An odd number of layers starts with a single one.
        let mut groups = 1 << (twiddles.runs().ilog2() % 2);
        let (lower, upper) = out.split_at_mut(vectors / 2);
        let inputs = coefficients.iter().zip(&coefficients[vectors / 2..]);
        for ((x, y), (&a, &b)) in lower.iter_mut().zip(upper).zip(inputs) {
            let mut pair = [field.load_centred(a, modulus), field.load_centred(b, modulus)];
            if groups == 2 {
                pair = spread(field, pair, simd.splat_f64s(twiddles.groups[1]));
            }
            [*x, *y] = cast::<_, [Stored<S>; 2]>(pair);
        }
        while groups < twiddles.runs() {
            pass::<S, true>(field, out, twiddles, groups);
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
            let dealt = [simd.deal(cast(blocks[0])), simd.deal(cast(blocks[1]))];
            for (block, values) in blocks.iter_mut().zip(two_layers::<S, true>(field, dealt, *w)) {
                for (out, x) in block.iter_mut().zip(simd.undeal(values)) {
                    *out = field.store(field.reduce(x));
                }
            }
        }
    }
}

struct Inverse<'a, S: Deal> {
    tables: &'a Tables<S>,
    values: &'a mut [Stored<S>],
}

impl<S: Deal> WithSimd for Inverse<'_, S> {
    type Output = ();

    #[inline(always)]
    fn with_simd<Any: Simd>(self, _: Any) {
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
            let mut loaded: [Block<S>; 2] = cast(*blocks);
            for x in loaded.as_flattened_mut() {
                *x = field.load(cast(*x));
            }
            let dealt = [simd.deal(loaded[0]), simd.deal(loaded[1])];
            let [first, second] = two_layers::<S, false>(field, dealt, *w);
            *blocks = cast([simd.undeal(first), simd.undeal(second)]);
        }
        let mut groups = twiddles.runs();
        while groups >= 4 {
            groups /= 4;
            pass::<S, false>(field, values, twiddles, groups);
        }
        let scale = simd.splat_f64s(tables.degree_inverse);
        let (lower, upper) = values.split_at_mut(vectors / 2);
        for (x, y) in lower.iter_mut().zip(upper) {
            let mut pair = cast([*x, *y]);
            if groups == 2 {
                pair = gather(field, pair, simd.splat_f64s(twiddles.groups[1]));
            }
            *x = field.store(field.multiply(pair[0], scale));
            *y = field.store(field.multiply(pair[1], scale));
        }
    }
}

/// The layer with `groups` butterfly groups, and the one below it.
#[inline(always)]
fn pass<S: Deal, const FORWARD: bool>(
    field: Field<S>,
    values: &mut [Stored<S>],
    twiddles: &Twiddles<S>,
    groups: usize,
) {
    let quarter = values.len() / groups / 4;
    if quarter == 1 {
        for (n, blocks) in values.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let w = [
                twiddles.of(field.simd, groups + 2 * n),
                twiddles.of(field.simd, groups + 2 * n + 1),
            ];
            *blocks = cast(two_layers::<S, FORWARD>(field, cast(*blocks), w));
        }
        return;
    }
    for (n, group) in values.as_chunks_mut::<2>().0.chunks_exact_mut(2 * quarter).enumerate() {
        let w = twiddles.of(field.simd, groups + n);
        let (lower, upper) = group.split_at_mut(quarter);
        let ((a, b), (c, d)) = (lower.split_at_mut(quarter / 2), upper.split_at_mut(quarter / 2));
        for (((a, b), c), d) in a.iter_mut().zip(b).zip(c).zip(d) {
            let loaded = cast([[a[0], b[0], c[0], d[0]], [a[1], b[1], c[1], d[1]]]);
            let [x, y]: [[Stored<S>; 4]; 2] = cast(two_layers::<S, FORWARD>(field, loaded, [w, w]));
            (*a, *b, *c, *d) = ([x[0], y[0]], [x[1], y[1]], [x[2], y[2]], [x[3], y[3]]);
        }
    }
}

/// Two independent sets of four vectors, side by side because one alone waits on latency.
#[inline(always)]
fn two_layers<S: Deal, const FORWARD: bool>(
    field: Field<S>,
    mut x: [Block<S>; 2],
    w: [[S::f64s; 3]; 2],
) -> [Block<S>; 2] {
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
fn spread<S: Simd>(field: Field<S>, [x, y]: [S::f64s; 2], w: S::f64s) -> [S::f64s; 2] {
    let product = field.multiply(y, w);
    [field.simd.add_f64s(x, product), field.simd.sub_f64s(x, product)]
}

/// The Gentleman-Sande butterfly.
#[inline(always)]
fn gather<S: Simd>(field: Field<S>, [x, y]: [S::f64s; 2], w: S::f64s) -> [S::f64s; 2] {
    [field.simd.add_f64s(x, y), field.multiply(field.simd.sub_f64s(x, y), w)]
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
