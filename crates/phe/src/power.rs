//! Exponentiation beyond a single base and exponent. No secret steers a branch or an address.

use crypto_bigint::{BoxedUint, U512};
use zeroize::{Zeroize, Zeroizing};

use crate::group::{Element, Group};

const FIXED_WIDTH: u32 = 4;

/// One base's powers for every digit of an exponent, so that raising it takes no squaring.
#[derive(Clone)]
pub struct FixedBase(Vec<Vec<Element>>);

impl FixedBase {
    /// For exponents of up to `bits` bits.
    pub fn new(base: &Element, bits: u32, group: &Group) -> Self {
        let mut base = base.clone();
        let table = |_| {
            let mut powers = group.powers(&base, (1 << FIXED_WIDTH) + 1);
            base = powers.pop().expect("there are powers");
            powers
        };
        Self((0..bits.div_ceil(FIXED_WIDTH)).map(table).collect())
    }

    /// The power for a secret exponent.
    pub fn power(&self, exponent: &BoxedUint, group: &Group) -> Element {
        let pick = |(table, window)| group.pick(table, digit(exponent, window, FIXED_WIDTH));
        let factors = self.0.iter().zip(0..).map(pick);
        factors.reduce(|product, factor| product * factor).unwrap_or_else(|| group.one())
    }
}

impl Zeroize for FixedBase {
    fn zeroize(&mut self) {
        self.0.zeroize();
    }
}

/// The power for a public exponent above zero, whose bits the time shows.
pub fn public_power(base: &Element, exponent: &U512) -> Element {
    (0..exponent.bit_width() - 1).rev().fold(base.clone(), |power, bit| {
        if exponent.bit_vartime(bit) { power.square() * base } else { power.square() }
    })
}

impl Group {
    /// The product of bases to secret exponents of `bits` bits. All share one chain of squarings.
    pub fn product_of_powers(
        &self,
        terms: &[(&Element, Zeroizing<BoxedUint>)],
        bits: u32,
    ) -> Element {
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
