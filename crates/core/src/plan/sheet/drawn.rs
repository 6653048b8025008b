//! One row's fresh maps of some groups.

use super::dense::{DenseForms, centred, residue};
use super::maps::SheetMaps;
use crate::layout::Exchange;

/// Output `n` is `factors[n]` times form `forms[n]` of its group. Secret.
pub(super) struct Drawn {
    /// For each group, where its forms start: among the plan's, or in the label rounds among `own`.
    pub starts: Vec<u32>,
    pub own: DenseForms,
    pub forms: Vec<u8>,
    /// Not zero, and within 2^15 of it.
    pub factors: Vec<i32>,
    /// For each input, -1 if it is `1 - x` in place of `x`, and else 1.
    pub signs: Vec<i8>,
}

impl Drawn {
    pub fn new(exchange: &Exchange) -> Self {
        let (starts, forms, factors, signs) = Default::default();
        Self { starts, own: DenseForms::new(exchange.height), forms, factors, signs }
    }

    /// Replaces what goes into the maps by the residues that come out.
    pub fn apply(&self, maps: &SheetMaps, exchange: &Exchange, values: &mut [i32]) {
        let (dense, height) = (maps.forms(exchange.round, &self.own), exchange.height);
        maps.kernel.run(
            #[inline(always)]
            || {
                for (value, &sign) in values.iter_mut().zip(&self.signs) {
                    let sign = i32::from(sign);
                    *value = centred(value.wrapping_mul(sign).wrapping_add((1 - sign) >> 1));
                }
                let (mut sums, mut start) = ([0; 256], self.starts.iter());
                for (values, forms) in values.chunks_mut(height).zip(self.forms.chunks(height)) {
                    dense.evaluate(
                        *start.next().expect("each group has one"),
                        values,
                        &mut sums[..height],
                    );
                    for (value, &form) in values.iter_mut().zip(forms) {
                        *value = sums[usize::from(form)];
                    }
                }
                for (value, &factor) in values.iter_mut().zip(&self.factors) {
                    *value = residue(centred(*value).wrapping_mul(factor));
                }
            },
        );
    }
}
