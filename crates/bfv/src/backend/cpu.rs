//! Linear maps on this processor: baby-step giant-step, on evaluations throughout.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::interface::{Backend, LoadedMap};
use super::steps::{children, sources, terms, turned};
use crate::ciphertext::Ciphertext;
use crate::error::Error;
use crate::keys::EvaluationKeys;
use crate::linear::{LinearMap, Rotation, Shape, Source};
use crate::poly::Poly;
use crate::ready::{Factor, Factors, Ready};
use crate::ring::Ring;
use crate::tally::Work;

/// Diagonals that are not kept encoded are multiplied this many at a time, to bound memory.
const BATCH: usize = 32;

/// The back end that runs the kernels on the current rayon pool.
pub struct Cpu(pub Arc<Ring>);

struct Matrix {
    ring: Arc<Ring>,
    map: LinearMap,
    primes: usize,
    /// The first diagonals, by output, source and offset.
    encoded: Factors,
}

/// A map as the evaluation sees it, however its weights are kept.
struct Diagonals<'a> {
    ring: &'a Ring,
    shape: &'a Shape,
    primes: usize,
    /// A diagonal by its number, turned and lifted.
    plaintext: Box<dyn Fn(usize) -> Factor<'a> + Sync + 'a>,
}

#[cfg(feature = "wide")]
impl Cpu {
    /// Applies a map that is too dense to store, with any slot modulus. `diagonal` gives the first
    /// slots of the diagonal of an output, a source and an offset. The others are zero.
    pub fn apply_dense(
        &self,
        shape: &Shape,
        diagonal: &(dyn Fn(usize, Source, usize) -> Vec<u64> + Sync),
        inputs: &[Ciphertext],
        keys: &EvaluationKeys,
    ) -> Vec<Ciphertext> {
        let (ring, primes) = (&*self.0, inputs[0].primes());
        let plaintext = Box::new(move |number: usize| {
            let (pair, offset) = (number / shape.width, number % shape.width);
            let output = pair / shape.sources;
            let source = shape.sources_of(output).nth(pair % shape.sources);
            let slots = diagonal(output, source.expect("it is below their number"), offset);
            let turned = (0..).map(super::steps::turn(shape, offset));
            ring.factor(ring.evaluations(turned.zip(slots)), primes)
        });
        Diagonals { ring, shape, primes, plaintext }.apply(inputs, keys, |_| None)
    }
}

impl Backend for Cpu {
    fn load(
        &self,
        map: LinearMap,
        primes: usize,
        encoded: usize,
    ) -> Result<Box<dyn LoadedMap>, Error> {
        let ring = self.0.clone();
        let encoded =
            ring.factors(encoded, primes, |number| ring.evaluations(turned(&map, number)))?;
        Ok(Box::new(Matrix { ring, map, primes, encoded }))
    }

    fn rotate(
        &self,
        ciphertext: &Ciphertext,
        rotation: Rotation,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error> {
        Ok(self.0.rotate(ciphertext, rotation, keys))
    }

    fn multiply(
        &self,
        left: &Ciphertext,
        right: &Ciphertext,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error> {
        self.0.multiply(left, right, keys)
    }
}

impl LoadedMap for Matrix {
    fn apply(
        &self,
        inputs: &[Ciphertext],
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>, Error> {
        let constants = |output| Some(self.ring.encode(self.map.constants(output)));
        Ok(self.diagonals().apply(inputs, keys, constants))
    }

    /// Bodies alone need no key switch, and half the products.
    fn completes_sooner(&self) -> bool {
        true
    }

    fn complete(
        &self,
        inputs: &[Ciphertext],
        mut outputs: Vec<Ciphertext>,
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>, Error> {
        let (ring, shape) = (&*self.ring, self.map.shape());
        let left = |body: &Poly, slots| ring.permute(body, Rotation::Left(slots), keys);

        let baby_steps = |source: Source| {
            let body = inputs[source.input].body();
            let first = if source.swapped {
                ring.permute(body, Rotation::Swap, keys)
            } else {
                body.clone()
            };
            let mut steps = vec![first];
            (1..shape.babies()).for_each(|n| steps.push(left(&steps[n - 1], shape.baby_stride())));
            (source, steps.into_iter().map(|body| [ring.ready(body)]).collect())
        };
        let babies: BTreeMap<_, _> = sources(shape).into_par_iter().map(baby_steps).collect();

        let diagonals = self.diagonals();
        outputs.par_iter_mut().enumerate().for_each(|(output, sum)| {
            let partial = |giant| {
                let [body] = diagonals.partial_sum((output, giant), &babies);
                body
            };
            let partials: Vec<_> = (0..shape.giants()).into_par_iter().map(partial).collect();
            let body = partials.into_iter().rev().reduce(|later, mut body| {
                ring.add(&mut body, &left(&later, shape.giant_stride()));
                body
            });
            ring.add_body(sum, &body.expect("a map has a giant step"));
        });
        Ok(outputs)
    }
}

impl Matrix {
    fn diagonals(&self) -> Diagonals<'_> {
        let Self { ring, map, primes, encoded } = self;
        let encode = |number| ring.factor(ring.evaluations(turned(map, number)), *primes);
        let plaintext =
            Box::new(move |number| encoded.get(number).unwrap_or_else(|| encode(number)));
        Diagonals { ring, shape: map.shape(), primes: *primes, plaintext }
    }
}

impl Diagonals<'_> {
    fn apply(
        &self,
        inputs: &[Ciphertext],
        keys: &EvaluationKeys,
        constants: impl Fn(usize) -> Option<Poly> + Sync,
    ) -> Vec<Ciphertext> {
        let (ring, shape) = (self.ring, self.shape);
        let steps = |stride, count| Steps { ring, keys, primes: self.primes, stride, count };

        let baby_steps = |source: Source| {
            let input = &inputs[source.input];
            let first = if source.swapped {
                Cow::Owned(ring.rotate(input, Rotation::Swap, keys))
            } else {
                Cow::Borrowed(input)
            };
            let steps = steps(shape.baby_stride(), shape.babies()).spread(0, first).into_par_iter();
            (source, steps.map(|step| step.into_owned().0.map(|poly| ring.ready(poly))).collect())
        };
        let babies: BTreeMap<_, _> = sources(shape).into_par_iter().map(baby_steps).collect();

        let output = |output| {
            let partial = |giant| {
                let products = terms(shape, output, giant).count();
                ring.tally.add(Work::Product, products);
                ring.tally.add(Work::Addition, products - 1);
                Ciphertext(self.partial_sum((output, giant), &babies))
            };
            let sum = || steps(shape.giant_stride(), shape.giants()).gather(0, &partial);
            let (mut sum, constants) = rayon::join(sum, || constants(output));
            constants.iter().for_each(|constants| ring.add_plain(&mut sum, constants));
            sum
        };
        (0..shape.outputs).into_par_iter().map(output).collect()
    }

    /// The products that share an output's giant step, of ciphertexts or of bodies.
    fn partial_sum<const W: usize>(
        &self,
        (output, giant): (usize, usize),
        babies: &BTreeMap<Source, Vec<[Ready; W]>>,
    ) -> [Poly; W] {
        let terms = terms(self.shape, output, giant)
            .map(|(diagonal, source, baby)| (diagonal, &babies[&source][baby]));
        let multiply = |terms: &[(usize, &[Ready; W])]| {
            let pairs =
                terms.par_iter().map(|&(diagonal, baby)| ((self.plaintext)(diagonal), baby));
            let mut sums = [(); W].map(|()| Poly::scratch(self.ring.degree, self.primes));
            self.ring.sum_ready(&mut sums, false, &pairs.collect::<Vec<_>>());
            sums
        };
        let add = |mut sums: [Poly; W], others: [Poly; W]| {
            sums.iter_mut().zip(&others).for_each(|(sum, other)| self.ring.add(sum, other));
            sums
        };
        let sums = terms.collect::<Vec<_>>().par_chunks(BATCH).map(multiply).reduce_with(add);
        sums.expect("a giant step has a diagonal")
    }
}

/// The rotations by `0, stride, ..`, `count` in all, as a tree whose edges are keys.
///
/// With only the key for `stride` it is a chain. Each key for a further doubling shortens it, and
/// lets more rotations share a parent and so its hoisting.
struct Steps<'a> {
    ring: &'a Ring,
    keys: &'a EvaluationKeys,
    primes: usize,
    stride: usize,
    count: usize,
}

impl Steps<'_> {
    /// The rotations of a ciphertext by step `node` and by all below it in the tree, in order.
    fn spread<'a>(&self, node: usize, ciphertext: Cow<'a, Ciphertext>) -> Vec<Cow<'a, Ciphertext>> {
        let children = self.children(node);
        if children.is_empty() {
            return vec![ciphertext];
        }
        let hoisted = self.ring.hoist(&ciphertext);
        // The last child has the most below it, so it starts first.
        let subtrees = children.into_par_iter().rev().map(|(child, rotation)| {
            self.spread(child, Cow::Owned(self.ring.rotate_hoisted(&hoisted, rotation, self.keys)))
        });
        let subtrees: Vec<_> = subtrees.collect();
        drop(hoisted);
        std::iter::once(ciphertext).chain(subtrees.into_iter().rev().flatten()).collect()
    }

    /// The sum of `partial(step)` rotated by `step - node`, over `node` and all below it.
    fn gather(&self, node: usize, partial: &(impl Fn(usize) -> Ciphertext + Sync)) -> Ciphertext {
        let rotated =
            |(child, rotation)| self.ring.rotate(&self.gather(child, partial), rotation, self.keys);
        let children =
            || self.children(node).into_par_iter().rev().map(rotated).collect::<Vec<_>>();
        let (children, mut sum) = rayon::join(children, || partial(node));
        children.iter().for_each(|child| self.ring.add_to(&mut sum, child));
        sum
    }

    fn children(&self, node: usize) -> Vec<(usize, Rotation)> {
        children(node, (self.stride, self.count), |rotation| self.keys.can(rotation, self.primes))
    }
}
