//! The baby steps and giant steps of a map, which all back ends take alike.

use std::collections::BTreeSet;

use crate::linear::{LinearMap, Rotation, Shape, Source};

/// The inputs, straight or swapped, that some output reads.
pub fn sources(shape: &Shape) -> BTreeSet<Source> {
    (0..shape.outputs).flat_map(|output| shape.sources_of(output)).collect()
}

/// The slots and weights of a diagonal, turned back by the giant step that will follow its product.
/// Diagonals are numbered by output, source and offset.
pub fn turned(map: &LinearMap, diagonal: usize) -> impl Iterator<Item = (usize, u32)> {
    let shape @ Shape { sources, width, .. } = map.shape();
    let weights =
        map.diagonal(diagonal / width / sources, diagonal / width % sources, diagonal % width);
    let turn = turn(shape, diagonal % width);
    weights.iter().map(move |&(slot, weight)| (turn(slot as usize), weight))
}

/// The slot that the giant step of the diagonals at `offset` brings to a given one.
pub fn turn(shape: &Shape, offset: usize) -> impl Fn(usize) -> usize + use<> {
    let within_strip = shape.lanes.degree / 2 - 1;
    let slots = offset / shape.babies() * shape.giant_stride();
    move |slot| slot & !within_strip | (slot + slots) & within_strip
}

/// The diagonals of an output that share a giant step, each with its source and its baby step.
pub fn terms(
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
pub fn children(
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
