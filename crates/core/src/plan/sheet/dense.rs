//! Forms with a weight for every level, whose time does not show how many are zero.

use crate::conversion::Form;
use crate::linear::MODULUS;

const T: i32 = MODULUS as i32;

/// The forms of some groups of one height. Secret.
pub(super) struct DenseForms {
    height: usize,
    /// For each group: the forms' weights of level 0, those of level 1 and so on, and last their
    /// constants.
    columns: Vec<i16>,
}

impl DenseForms {
    pub fn new(height: usize) -> Self {
        Self { height, columns: Vec::new() }
    }

    /// Adds a group's forms, and returns where they start.
    pub fn push(&mut self, forms: &[Form]) -> u32 {
        let (start, height) = (self.columns.len(), self.height);
        self.columns.resize(start + (height + 1) * height, 0);
        for (form, at) in forms.iter().zip(start..) {
            for &(level, weight) in &form.terms {
                self.columns[at + usize::from(level) * height] = weight;
            }
            self.columns[at + height * height] = form.constant as i16;
        }
        start as u32
    }

    /// Where a group starts.
    pub fn start(&self, group: usize) -> u32 {
        (group * (self.height + 1) * self.height) as u32
    }

    /// The weights of a level. Form `f` of a group has its own at the group's start plus `f`.
    #[inline(always)]
    pub fn weights(&self, level: usize) -> &[i16] {
        &self.columns[level * self.height..]
    }

    /// The value of each form of a group, for [`centred`] inputs. A path has at most 255 tests of at
    /// most 256 bits each, so nothing wraps.
    #[inline(always)]
    pub fn evaluate(&self, start: u32, inputs: &[i32], values: &mut [i32]) {
        let columns = &self.columns[start as usize..][..(self.height + 1) * self.height];
        match self.height {
            2 | 4 => Self::evaluate_by::<2>(columns, inputs, values),
            8 | 16 => Self::evaluate_by::<8>(columns, inputs, values),
            _ => Self::evaluate_by::<32>(columns, inputs, values),
        }
    }

    /// `N` forms at a time, whose sums then stay in registers.
    #[inline(always)]
    fn evaluate_by<const N: usize>(columns: &[i16], inputs: &[i32], values: &mut [i32]) {
        let (runs, values) = (columns.as_chunks::<N>().0, values.as_chunks_mut::<N>().0);
        let per_column = values.len();
        for (number, values) in values.iter_mut().enumerate() {
            let mut sums = [0; N];
            for (sum, &constant) in sums.iter_mut().zip(&runs[inputs.len() * per_column + number]) {
                *sum = constant.into();
            }
            for (level, &input) in inputs.iter().enumerate() {
                for (sum, &weight) in sums.iter_mut().zip(&runs[level * per_column + number]) {
                    *sum = i32::from(weight).wrapping_mul(input).wrapping_add(*sum);
                }
            }
            *values = sums;
        }
    }
}

/// Any number's residue, without a division: 2^16 is -1.
#[inline(always)]
pub(super) fn residue(x: i32) -> i32 {
    let less = (x & 0xffff).wrapping_sub(x >> 16).wrapping_sub(T);
    let once = less.wrapping_add(less >> 31 & T);
    once.wrapping_add(once >> 31 & T)
}

/// Its representative within 2^15 of zero.
#[inline(always)]
pub(super) fn centred(x: i32) -> i32 {
    let x = residue(x);
    x.wrapping_sub((T / 2).wrapping_sub(x) >> 31 & T)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn residues_are_right_at_every_edge() {
        let edges = [i32::MIN + 2, -T * T.isqrt(), -T, -T / 2, 0, T / 2, T, 1 << 30, i32::MAX - 2];
        for x in edges.into_iter().flat_map(|edge| edge - 2..=edge + 2) {
            assert_eq!(residue(x), x.rem_euclid(T));
            assert!(centred(x).abs() <= 1 << 15 && residue(centred(x)) == residue(x));
        }
    }
}
