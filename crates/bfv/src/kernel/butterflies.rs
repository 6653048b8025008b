//! SEAL's negacyclic transform, on vectors of doubles.
//!
//! A pass does [two layers](super::radix4). The first passes run over the whole polynomial, and the
//! others over one *stretch* of it at a time, which stays in the nearest cache. The last two layers
//! pair values within runs of four, so they work on blocks that are dealt.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use super::radix4::{Block, Deal, gather, spread, times};
use super::vector::{Factor, Field, centred};
use crate::linear::MODULUS;
use crate::modular::{inverse, multiply};
use crate::primes::{reversed_powers, root};

/// The values in a stretch, at most.
const STRETCH: usize = 1024;

/// Bits of a vector, as they lie in a polynomial. Between passes they are doubles.
type Stored<S> = <S as Simd>::u64s;

pub struct Tables<S: Deal> {
    simd: S,
    q: u64,
    forward: Twiddles<S>,
    inverse: Twiddles<S>,
    /// One over the degree, and that times the inverse twiddles of the first group.
    scale: [f64; 4],
}

struct Twiddles<S: Deal> {
    /// The twiddle of the first layer, whose square is -1.
    i: f64,
    /// The three twiddles of each butterfly group. Group `g` has `4g` to `4g + 3` two layers below.
    groups: Vec<[f64; 3]>,
    /// The same for the last two layers, with a group for each run of a block.
    blocks: Vec<[S::f64s; 3]>,
}

impl<S: Deal> Twiddles<S> {
    fn new(degree: usize, q: u64, root: u64) -> Self {
        let powers = reversed_powers(degree, q, root);
        let of = |g: usize| [powers[2 * g], powers[g], multiply(powers[2 * g], powers[g], q)];
        let mut groups: Vec<_> = (0..degree / 2).map(|g| of(g).map(|w| centred(w, q))).collect();
        let block = |runs: &[[f64; 3]]| {
            [0, 1, 2].map(|n| {
                let values: Vec<f64> = runs.iter().map(|run| run[n]).collect();
                bytemuck::pod_read_unaligned(cast_slice(&values))
            })
        };
        let blocks = groups.split_off(degree / 4).chunks(S::F64_LANES).map(block).collect();
        Self { i: centred(powers[1], q), groups, blocks }
    }

    #[inline(always)]
    fn of(&self, field: Field<S>, group: usize) -> [Factor<S>; 3] {
        let [a, b, c] = self.groups[group];
        [field.scalar(a), field.scalar(b), field.scalar(c)]
    }

    fn degree(&self) -> usize {
        4 * self.groups.len()
    }

    /// The groups of the second pass. An odd number of layers starts with a single one.
    fn second_groups(&self) -> usize {
        if self.degree().ilog2() % 2 == 1 { 2 } else { 4 }
    }

    /// The stretches, each of which is one butterfly group.
    fn stretches(&self) -> usize {
        (self.degree() / STRETCH).max(self.second_groups())
    }
}

impl<S: Deal> Tables<S> {
    pub fn new(simd: S, degree: usize, q: u64) -> Self {
        let root = root(degree, q);
        let (forward, backward) =
            (Twiddles::new(degree, q, root), Twiddles::new(degree, q, inverse(root, q)));
        let [a, b, c] = backward.groups[1];
        let scaled = |w: f64| multiply((w + q as f64) as u64, inverse(degree as u64, q), q);
        let scale = [1.0, a, b, c].map(|w| centred(scaled(w), q));
        Self { simd, q, forward, inverse: backward, scale }
    }

    /// If `READY`, coefficients and evaluations are both doubles near zero.
    pub fn forward<const READY: bool>(&self, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
        assert_eq!([coefficients.len(), out.len()], [self.forward.degree(); 2]);
        let (coefficients, out) = (cast_slice(coefficients), cast_slice_mut(out));
        Simd::vectorize(
            self.simd,
            Forward::<S, READY> { tables: self, coefficients, modulus, out },
        );
    }

    /// If `READY`, the coefficients are the doubles nearest to zero.
    pub fn inverse<const READY: bool>(&self, values: &mut [u64]) {
        assert_eq!(values.len(), self.inverse.degree());
        let values = cast_slice_mut(values);
        match self.q == MODULUS.into() {
            true => Simd::vectorize(self.simd, Inverse::<S, true, READY> { tables: self, values }),
            false => {
                Simd::vectorize(self.simd, Inverse::<S, false, READY> { tables: self, values })
            }
        }
    }
}

struct Forward<'a, S: Deal, const READY: bool> {
    tables: &'a Tables<S>,
    coefficients: &'a [Stored<S>],
    modulus: u64,
    out: &'a mut [Stored<S>],
}

impl<S: Deal, const READY: bool> WithSimd for Forward<'_, S, READY> {
    type Output = ();

    #[inline(always)]
    fn with_simd<Any: Simd>(self, _: Any) {
        let Self { tables, coefficients, modulus, out } = self;
        let (simd, twiddles, field) =
            (tables.simd, &tables.forward, Field::new(tables.simd, tables.q));
        let (i, w, quarter) = (field.scalar(twiddles.i), twiddles.of(field, 1), out.len() / 4);
        let mut groups = twiddles.second_groups();

        let (lower, upper) = coefficients.split_at(2 * quarter);
        let inputs = lower.iter().zip(&lower[quarter..]).zip(upper.iter().zip(&upper[quarter..]));
        for (targets, ((&a, &b), (&c, &d))) in quarters(out).zip(inputs) {
            let [a, b, c, d]: Block<S> = match READY {
                true => cast([a, b, c, d]),
                false => [
                    field.load_centred(a, modulus),
                    field.load_centred(b, modulus),
                    field.load_centred(c, modulus),
                    field.load_centred(d, modulus),
                ],
            };
            let block = if groups == 2 {
                let (c, d) = (field.times(c, i), field.times(d, i));
                [simd.add_f64s(a, c), simd.add_f64s(b, d), simd.sub_f64s(a, c), simd.sub_f64s(b, d)]
            } else {
                spread(field, [a, b, c, d], w, i)
            };
            put::<S>(targets, cast(block));
        }
        while groups < twiddles.stretches() {
            pass::<S, true, false>(field, out, twiddles, groups, groups);
            groups *= 4;
        }

        let vectors = out.len() / groups;
        let stretches =
            out.chunks_exact_mut(vectors).zip(twiddles.blocks.chunks_exact(vectors / 4));
        for ((stretch, blocks), group) in stretches.zip(groups..) {
            let mut count = 1;
            while count * groups < twiddles.groups.len() {
                pass::<S, true, false>(field, stretch, twiddles, group * count, count);
                count *= 4;
            }
            for (block, w) in stretch.as_chunks_mut::<4>().0.iter_mut().zip(blocks) {
                let values = spread(field, simd.deal(cast(*block)), field.vectors(*w), i);
                *block = cast(simd.undeal(values));
            }
            // By itself, since a longer chain of steps would wait on latency.
            for x in stretch {
                let reduced = field.reduce(cast(*x));
                *x = if READY { cast(reduced) } else { field.store(reduced) };
            }
        }
    }
}

struct Inverse<'a, S: Deal, const NARROW: bool, const READY: bool> {
    tables: &'a Tables<S>,
    values: &'a mut [Stored<S>],
}

impl<S: Deal, const NARROW: bool, const READY: bool> WithSimd for Inverse<'_, S, NARROW, READY> {
    type Output = ();

    #[inline(always)]
    fn with_simd<Any: Simd>(self, _: Any) {
        let Self { tables, values } = self;
        let (simd, twiddles, field) =
            (tables.simd, &tables.inverse, Field::new(tables.simd, tables.q));
        let (i, mut groups) = (field.scalar(twiddles.i), twiddles.stretches());

        let vectors = values.len() / groups;
        let stretches =
            values.chunks_exact_mut(vectors).zip(twiddles.blocks.chunks_exact(vectors / 4));
        for ((stretch, blocks), group) in stretches.zip(groups..) {
            for (block, w) in stretch.as_chunks_mut::<4>().0.iter_mut().zip(blocks) {
                let [a, b, c, d] = *block;
                let dealt = simd.deal([field.load(a), field.load(b), field.load(c), field.load(d)]);
                *block = cast(simd.undeal(gather::<S, NARROW>(field, dealt, field.vectors(*w), i)));
            }
            let mut count = twiddles.groups.len() / groups;
            while count > 1 {
                count /= 4;
                pass::<S, false, NARROW>(field, stretch, twiddles, group * count, count);
            }
        }
        while groups > twiddles.second_groups() {
            groups /= 4;
            pass::<S, false, NARROW>(field, values, twiddles, groups, groups);
        }

        let [scale, w1, w2, w3] = tables.scale;
        let (scale, w) =
            (field.scalar(scale), [field.scalar(w1), field.scalar(w2), field.scalar(w3)]);
        for targets in quarters(values) {
            let block @ [a, b, c, d]: Block<S> = get::<S>(&targets);
            let [a, b, c, d] = if groups == 2 {
                [
                    times::<S, NARROW>(field, simd.add_f64s(a, c), scale),
                    times::<S, NARROW>(field, simd.add_f64s(b, d), scale),
                    times::<S, NARROW>(field, simd.sub_f64s(a, c), w[1]),
                    times::<S, NARROW>(field, simd.sub_f64s(b, d), w[1]),
                ]
            } else {
                let [a, b, c, d] = gather::<S, NARROW>(field, block, w, i);
                [times::<S, NARROW>(field, a, scale), b, c, d]
            };
            let block = match (READY, NARROW) {
                (true, true) => cast([a, b, c, d]),
                (true, false) => {
                    cast([field.reduce(a), field.reduce(b), field.reduce(c), field.reduce(d)])
                }
                _ => [field.store(a), field.store(b), field.store(c), field.store(d)],
            };
            put::<S>(targets, block);
        }
    }
}

/// Two layers of `count` neighbouring butterfly groups, which make up `values`.
#[inline(always)]
fn pass<S: Deal, const FORWARD: bool, const NARROW: bool>(
    field: Field<S>,
    values: &mut [Stored<S>],
    twiddles: &Twiddles<S>,
    first: usize,
    count: usize,
) {
    let i = field.scalar(twiddles.i);
    if values.len() == 4 * count {
        for (block, &[a, b, c]) in
            values.as_chunks_mut::<4>().0.iter_mut().zip(&twiddles.groups[first..])
        {
            let w = [field.scalar(a), field.scalar(b), field.scalar(c)];
            *block = cast(step::<S, FORWARD, NARROW>(field, cast(*block), w, i));
        }
        return;
    }
    for (values, group) in values.chunks_exact_mut(values.len() / count).zip(first..) {
        let w = twiddles.of(field, group);
        for targets in quarters(values) {
            let block = step::<S, FORWARD, NARROW>(field, get::<S>(&targets), w, i);
            put::<S>(targets, cast(block));
        }
    }
}

#[inline(always)]
fn step<S: Simd, const FORWARD: bool, const NARROW: bool>(
    field: Field<S>,
    block: Block<S>,
    w: [Factor<S>; 3],
    i: Factor<S>,
) -> Block<S> {
    if FORWARD { spread(field, block, w, i) } else { gather::<S, NARROW>(field, block, w, i) }
}

/// A vector from each quarter, in turn.
#[inline(always)]
fn quarters<T>(values: &mut [T]) -> impl Iterator<Item = [&mut T; 4]> {
    let quarter = values.len() / 4;
    let (lower, upper) = values.split_at_mut(2 * quarter);
    let ((a, b), (c, d)) = (lower.split_at_mut(quarter), upper.split_at_mut(quarter));
    a.iter_mut().zip(b).zip(c).zip(d).map(|(((a, b), c), d)| [a, b, c, d])
}

#[inline(always)]
fn get<S: Simd>([a, b, c, d]: &[&mut Stored<S>; 4]) -> Block<S> {
    cast([**a, **b, **c, **d])
}

#[inline(always)]
fn put<S: Simd>([a, b, c, d]: [&mut Stored<S>; 4], block: [Stored<S>; 4]) {
    [*a, *b, *c, *d] = block;
}
