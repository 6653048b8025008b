//! A map as a few large batches, for a back end that does a step for all ciphertexts at once.

use super::steps::{sources, terms};
use crate::linear::{Shape, Source};

/// Rotated inputs lie by baby step and then by source, and partial sums by giant step and then by
/// output. So the ciphertexts that take the same rotation lie side by side.
pub struct Schedule {
    /// The inputs that are sources as they are, and then those that are sources when swapped.
    pub inputs: [Vec<usize>; 2],
    /// For each partial sum, its diagonals and the rotated input that each multiplies.
    pub sums: Vec<Vec<(usize, usize)>>,
}

impl Schedule {
    pub fn new(shape: &Shape) -> Self {
        let sources = sources(shape);
        let inputs = [false, true].map(|swapped| {
            let alike = sources.iter().filter(|source| source.swapped == swapped);
            alike.map(|source| source.input).collect::<Vec<_>>()
        });
        let place = |Source { input, swapped }| {
            let half = usize::from(swapped);
            half * inputs[0].len() + inputs[half].partition_point(|&other| other < input)
        };
        let sum = |number: usize| {
            terms(shape, number % shape.outputs, number / shape.outputs)
                .map(|(diagonal, source, baby)| (diagonal, baby * sources.len() + place(source)))
                .collect()
        };
        let sums = (0..shape.giants() * shape.outputs).map(sum).collect();
        Self { inputs, sums }
    }

    /// The ciphertexts of one baby step.
    pub fn sources(&self) -> usize {
        self.inputs[0].len() + self.inputs[1].len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::steps::turned;
    use crate::linear::{Lanes, LinearMap, reduce};

    #[test]
    fn the_batches_add_up_to_the_map() {
        const HALF: usize = 64;
        let lanes = Lanes { degree: 2 * HALF, count: 2 };
        let shape = Shape { lanes, inputs: 3, outputs: 2, sources: 4, stride: 2, width: 11 };
        assert!(shape.babies() > 1 && shape.giants() > 1);
        let map = LinearMap::random(shape, &mut rand::rng());
        let inputs: Vec<Vec<u32>> =
            (0..3).map(|input| (0..2 * HALF as u32).map(|n| 1000 * input + n).collect()).collect();

        let schedule = Schedule::new(&shape);
        let left = |slot: usize, by: usize| slot / HALF * HALF + (slot + by) % HALF;
        let mut outputs: Vec<_> = (0..2).map(|output| map.constants(output).to_vec()).collect();
        for (number, terms) in schedule.sums.iter().enumerate() {
            let back = HALF - number / shape.outputs * shape.giant_stride() % HALF;
            for &(diagonal, rotated) in terms {
                let (baby, source) = (rotated / schedule.sources(), rotated % schedule.sources());
                let swap = if source < schedule.inputs[0].len() { 0 } else { HALF };
                let input = &inputs[schedule.inputs.concat()[source]];
                for (slot, weight) in turned(&map, diagonal) {
                    let value = input[left(slot, baby * shape.baby_stride()) ^ swap];
                    let sum = &mut outputs[number % shape.outputs][left(slot, back)];
                    *sum = reduce(i64::from(*sum) + i64::from(weight) * i64::from(value));
                }
            }
        }
        assert_eq!(outputs, map.apply(&inputs));
    }
}
