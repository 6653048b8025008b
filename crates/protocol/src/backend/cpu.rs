//! Linear maps on this processor: baby-step giant-step, on evaluations throughout.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use silentwood_core::linear::{LinearMap, MODULUS, Rotation, Source};

use super::{Backend, LoadedMap, children, terms, turned};
use crate::Error;
use crate::bfv::{Ciphertext, EvaluationKeys, Poly, Ring};

/// Diagonals that are not kept encoded are multiplied this many at a time, to bound memory.
const BATCH: usize = 32;

/// The back end that runs the kernels on the current rayon pool.
pub struct Cpu(pub Arc<Ring>);

struct Matrix {
    ring: Arc<Ring>,
    map: LinearMap,
    primes: usize,
    /// The first diagonals, by output, source and offset.
    encoded: Vec<Poly>,
}

impl Backend for Cpu {
    fn load(
        &self,
        map: LinearMap,
        primes: usize,
        encoded: usize,
    ) -> Result<Box<dyn LoadedMap>, Error> {
        let mut matrix = Matrix { ring: self.0.clone(), map, primes, encoded: Vec::new() };
        matrix.encoded =
            (0..encoded).into_par_iter().map(|diagonal| matrix.encode(diagonal)).collect();
        Ok(Box::new(matrix))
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
        let (ring, shape) = (&*self.ring, self.map.shape());
        let steps = |stride, count| Steps { ring, keys, primes: self.primes, stride, count };

        let baby_steps = |source: Source| {
            let input = &inputs[source.input];
            let first = if source.swapped {
                ring.rotate(input, Rotation::Swap, keys)
            } else {
                input.clone()
            };
            (source, steps(shape.baby_stride(), shape.babies()).spread(0, first))
        };
        let sources: BTreeSet<Source> =
            (0..shape.outputs).flat_map(|output| shape.sources_of(output)).collect();
        let babies: BTreeMap<Source, Vec<Ciphertext>> =
            sources.into_par_iter().map(baby_steps).collect();

        let output = |output| {
            let partial = |giant| self.partial_sum(output, giant, &babies);
            let sum = || steps(shape.giant_stride(), shape.giants()).gather(0, &partial);
            let (mut sum, constants) = rayon::join(sum, || ring.encode(self.map.constants(output)));
            ring.add_plain(&mut sum, &constants);
            sum
        };
        Ok((0..shape.outputs).into_par_iter().map(output).collect())
    }
}

impl Matrix {
    /// The products that share a giant step.
    fn partial_sum(
        &self,
        output: usize,
        giant: usize,
        babies: &BTreeMap<Source, Vec<Ciphertext>>,
    ) -> Ciphertext {
        let terms = terms(self.map.shape(), output, giant)
            .map(|(diagonal, source, baby)| (diagonal, &babies[&source][baby]));
        let multiply = |terms: &[(usize, &Ciphertext)]| {
            let plaintext = |&(diagonal, _): &(usize, _)| {
                self.encoded
                    .get(diagonal)
                    .map_or_else(|| Cow::Owned(self.encode(diagonal)), Cow::Borrowed)
            };
            let plaintexts: Vec<Cow<Poly>> = terms.par_iter().map(plaintext).collect();
            let pairs =
                plaintexts.iter().zip(terms).map(|(plaintext, &(_, baby))| (&**plaintext, baby));
            self.ring.multiply_accumulate(&pairs.collect::<Vec<_>>())
        };
        let sums = terms.collect::<Vec<_>>().par_chunks(BATCH).map(multiply).reduce_with(
            |mut sum, other| {
                self.ring.add_to(&mut sum, &other);
                sum
            },
        );
        sums.expect("a giant step has a diagonal")
    }

    fn encode(&self, diagonal: usize) -> Poly {
        let coefficients = self.ring.encode_sparse(turned(&self.map, diagonal));
        self.ring.lift(&coefficients, MODULUS.into(), self.primes)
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
    fn spread(&self, node: usize, ciphertext: Ciphertext) -> Vec<Ciphertext> {
        let children = self.children(node);
        if children.is_empty() {
            return vec![ciphertext];
        }
        let hoisted = self.ring.hoist(&ciphertext);
        // The last child has the most below it, so it starts first.
        let subtrees = children.into_par_iter().rev().map(|(child, rotation)| {
            self.spread(child, self.ring.rotate_hoisted(&hoisted, rotation, self.keys))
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
