//! Where the server's linear maps are evaluated.
//!
//! A back end gets a whole map in sparse form, so it is free to choose how and where diagonals are
//! encoded and multiplied. Keys, randomness and flooding never depend on it. All back ends
//! give the same residues, so the planner's noise bounds hold for each.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod kind;
#[cfg(any(test, feature = "cuda"))]
mod schedule;

use std::collections::BTreeSet;

use silentwood_core::linear::{LinearMap, Rotation, Shape, Source};

pub use self::cpu::Cpu;
pub use self::kind::BackendKind;
use crate::Error;
use crate::bfv::{Ciphertext, EvaluationKeys};

/// An evaluator of linear maps.
pub trait Backend: Send + Sync {
    /// Prepares a map for ciphertexts modulo `primes` primes. The first `encoded` diagonals are
    /// encoded now, and the others whenever the map is applied.
    fn load(
        &self,
        map: LinearMap,
        primes: usize,
        encoded: usize,
    ) -> Result<Box<dyn LoadedMap>, Error>;

    /// Gives a client's keys whatever form this back end needs besides their own.
    fn load_keys(&self, _keys: &mut EvaluationKeys) -> Result<(), Error> {
        Ok(())
    }

    /// One rotation, for which there must be a key.
    fn rotate(
        &self,
        ciphertext: &Ciphertext,
        rotation: Rotation,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error>;

    /// The relinearised product of two ciphertexts modulo all data primes.
    fn multiply(
        &self,
        left: &Ciphertext,
        right: &Ciphertext,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error>;
}

/// A map in a back end's own form.
pub trait LoadedMap: Send + Sync {
    /// Does to the slots what [`LinearMap::apply`] does, with work that depends on the shape alone.
    fn apply(&self, inputs: &[Ciphertext], keys: &EvaluationKeys)
    -> Result<Vec<Ciphertext>, Error>;

    /// Whether [`complete`](Self::complete) takes less time than [`apply`](Self::apply).
    fn completes_sooner(&self) -> bool {
        false
    }

    /// The same residues as `apply`, given its outputs for the inputs' masks alone.
    fn complete(
        &self,
        inputs: &[Ciphertext],
        _of_masks: Vec<Ciphertext>,
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>, Error> {
        self.apply(inputs, keys)
    }
}

/// The inputs, straight or swapped, that some output reads.
fn sources(shape: &Shape) -> BTreeSet<Source> {
    (0..shape.outputs).flat_map(|output| shape.sources_of(output)).collect()
}

/// The slots and weights of a diagonal, turned back by the giant step that will follow its product.
/// Diagonals are numbered by output, source and offset.
fn turned(map: &LinearMap, diagonal: usize) -> impl Iterator<Item = (usize, u32)> {
    let shape @ Shape { sources, width, .. } = map.shape();
    let weights =
        map.diagonal(diagonal / width / sources, diagonal / width % sources, diagonal % width);
    let turn = turn(shape, diagonal % width);
    weights.iter().map(move |&(slot, weight)| (turn(slot as usize), weight))
}

/// The slot that the giant step of the diagonals at `offset` brings to a given one.
fn turn(shape: &Shape, offset: usize) -> impl Fn(usize) -> usize + use<> {
    let within_strip = shape.lanes.degree / 2 - 1;
    let slots = offset / shape.babies() * shape.giant_stride();
    move |slot| slot & !within_strip | (slot + slots) & within_strip
}

/// The diagonals of an output that share a giant step, each with its source and its baby step.
fn terms(
    shape: &Shape,
    output: usize,
    giant: usize,
) -> impl Iterator<Item = (usize, Source, usize)> {
    let offsets = giant * shape.babies()..shape.width.min((giant + 1) * shape.babies());
    shape.sources_of(output).enumerate().flat_map(move |(number, source)| {
        let first = (output * shape.sources + number) * shape.width;
        offsets.clone().enumerate().map(move |(baby, offset)| (first + offset, source, baby))
    })
}

/// The steps that are one key switch from step `node`, among `count` steps of `stride` slots.
///
/// A step's parent lacks its lowest set bit, or lies one longest key before it.
fn children(
    node: usize,
    (stride, count): (usize, usize),
    has_key: impl Fn(Rotation) -> bool + Copy,
) -> Vec<(usize, Rotation)> {
    let rotation = |steps: usize| Rotation::Left(steps * stride);
    let lengths = std::iter::successors(Some(1), |steps| Some(2 * steps));
    let lengths = lengths.take_while(|&steps| has_key(rotation(steps)));
    let longest = lengths.clone().last().unwrap_or(1);
    let is_child = |&steps: &usize| {
        node + steps < count && steps == longest.min(1 << (node + steps).trailing_zeros())
    };
    lengths.filter(is_child).map(|steps| (node + steps, rotation(steps))).collect()
}
