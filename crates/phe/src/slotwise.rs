//! Vectors for the schemes that cannot pack: one group element per slot.

use crate::Value;
use crate::group::{self, Element, Group};

/// A Paillier or Goldwasser-Micali ciphertext: as many numbers as it has slots in use.
#[derive(Clone)]
pub struct Ciphertext(pub(crate) Vec<Element>);

impl Ciphertext {
    pub(crate) fn add(&self, other: &Self, group: &Group) -> Self {
        let sum = |slot| group.product([self, other].iter().filter_map(|term| term.0.get(slot)));
        Self((0..self.0.len().max(other.0.len())).map(sum).collect())
    }

    /// Gives `sum` each slot's elements and factors.
    pub(crate) fn sum_of_products(
        terms: &[(&Self, &[Value])],
        sum: impl Fn(&[(&Element, Value)]) -> Element,
    ) -> Self {
        let count = terms.iter().map(|(term, _)| term.0.len()).max().unwrap_or(0);
        let slot = |slot| {
            let present = terms.iter().filter_map(|(term, factors)| {
                Some((term.0.get(slot)?, Value::factor(factors, slot)))
            });
            sum(&present.collect::<Vec<_>>())
        };
        Self((0..count).map(slot).collect())
    }

    /// Gives `blind` each slot of each output, which it finds by reading every source.
    pub(crate) fn pick(
        sources: &[Self],
        picks: &[Vec<usize>],
        group: &Group,
        mut blind: impl FnMut(Element) -> Element,
    ) -> Vec<Self> {
        let zero = group.one();
        let mut pick = |(slot, &pick): (usize, &usize)| {
            let column = sources.iter().map(|source| source.0.get(slot).unwrap_or(&zero));
            blind(group.pick(column, pick))
        };
        picks.iter().map(|picks| Self(picks.iter().enumerate().map(&mut pick).collect())).collect()
    }

    /// The wire form of the first `count` slots, each times a fresh encryption of zero.
    pub(crate) fn hide(&self, count: usize, mut zero: impl FnMut() -> Element) -> Vec<u8> {
        let hidden = |slot| self.0.get(slot).iter().fold(zero(), |zero, &element| zero * element);
        (0..count).map(hidden).flat_map(|element| group::to_bytes(&element)).collect()
    }
}
