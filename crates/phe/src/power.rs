//! Exponentiation beyond a single base and exponent. Time and addresses depend on sizes only.

use crypto_bigint::BoxedUint;

use crate::group::{Element, Group};

impl Group {
    /// The product of bases to secret exponents of `bits` bits. All share one chain of squarings.
    pub fn product_of_powers(&self, terms: &[(&Element, BoxedUint)], bits: u32) -> Element {
        let products = |width: &u32| (1 << width) + bits.div_ceil(*width);
        let width = (1..=5).min_by_key(products).expect("there are widths");
        let tables: Vec<_> = terms.iter().map(|(base, _)| self.powers(base, 1 << width)).collect();
        let mut product: Option<Element> = None;
        for window in (0..bits.div_ceil(width)).rev() {
            product = product.map(|product| (0..width).fold(product, |power, _| power.square()));
            for (table, (_, exponent)) in tables.iter().zip(terms) {
                let power = self.pick(table, digit(exponent, window, width));
                product = Some(product.iter().fold(power, |power, product| power * product));
            }
        }
        product.unwrap_or_else(|| self.one())
    }

    /// The first `count` powers, from the zeroth. There are at least two.
    pub fn powers(&self, base: &Element, count: usize) -> Vec<Element> {
        let mut powers = vec![self.one(), base.clone()];
        while powers.len() < count {
            powers.push(base * &powers[powers.len() - 1]);
        }
        powers
    }
}

/// The time of `bit_vartime` depends on the index, not on the bit.
fn digit(number: &BoxedUint, window: u32, width: u32) -> usize {
    (0..width).map(|bit| usize::from(number.bit_vartime(window * width + bit)) << bit).sum()
}
