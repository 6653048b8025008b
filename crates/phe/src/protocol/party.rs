//! The two steps on [`shares`](super::shares) from which the protocols are built. Each takes one
//! round trip, and shows neither party anything.

use rand::CryptoRng;

use super::shares::Ring;
use super::turn::Turn;
use super::{Secrets, affine, raw, secrets};
use crate::{Blinding, PackedSecret, Value};

/// Numbers are shared by addition, and bits by exclusive or.
pub trait Party<'k>: Send + 'k {
    fn ring(&self) -> Ring;

    /// Whether each number is at least zero.
    fn signs(&self, numbers: &[i128], rng: &mut dyn CryptoRng) -> Turn<'k, Secrets<bool>>;

    /// Each number times its bit.
    ///
    /// For the key holder's shares `a` and `x`, and the evaluator's `b` and `y`, that is
    /// `a x + b y + b (1 - 2a) x + a (1 - 2b) y`. The last two terms are computed under encryption.
    fn products(
        &self,
        terms: Secrets<(bool, i128)>,
        rng: &mut dyn CryptoRng,
    ) -> Turn<'k, Secrets<i128>>;
}

pub struct Holder<'k, C, V> {
    pub comparing: &'k C,
    pub values: &'k V,
    pub ring: Ring,
}

pub struct Evaluator<'k, C, V> {
    pub comparing: &'k C,
    pub values: &'k V,
    pub ring: Ring,
}

impl<'k, C: PackedSecret, V: PackedSecret> Party<'k> for Holder<'k, C, V> {
    fn ring(&self) -> Ring {
        self.ring
    }

    fn signs(&self, numbers: &[i128], rng: &mut dyn CryptoRng) -> Turn<'k, Secrets<bool>> {
        let compare = |parts: &[u128], bits| raw::holder(self.comparing, parts, bits, rng);
        signs(self.ring, numbers.iter().copied(), compare)
    }

    fn products(
        &self,
        terms: Secrets<(bool, i128)>,
        rng: &mut dyn CryptoRng,
    ) -> Turn<'k, Secrets<i128>> {
        let ring = self.ring;
        let turn = affine::holder(self.values, &bits_and_flipped(&terms), rng);
        turn.map(move |crossed| finish_products(ring, &terms, &crossed))
    }
}

impl<'k, C: Blinding, V: Blinding> Party<'k> for Evaluator<'k, C, V> {
    fn ring(&self) -> Ring {
        self.ring
    }

    fn signs(&self, numbers: &[i128], rng: &mut dyn CryptoRng) -> Turn<'k, Secrets<bool>> {
        let compare = |parts: &[u128], bits| raw::evaluator(self.comparing, parts, bits, rng);
        signs(self.ring, numbers.iter().map(|number| -number), compare)
    }

    fn products(
        &self,
        terms: Secrets<(bool, i128)>,
        rng: &mut dyn CryptoRng,
    ) -> Turn<'k, Secrets<i128>> {
        let masks = secrets(terms.iter().map(|_| self.ring.mask(rng)));
        let shares = finish_products(self.ring, &terms, &secrets(masks.iter().map(|&mask| -mask)));
        let [bits, flipped] = bits_and_flipped(&terms);
        affine::evaluator(self.values, vec![flipped, bits], self.ring.bits(), masks)
            .map(|()| shares)
    }
}

fn signs<'k>(
    ring: Ring,
    numbers: impl Iterator<Item = i128>,
    compare: impl FnOnce(&[u128], u32) -> Turn<'k, Secrets<bool>>,
) -> Turn<'k, Secrets<bool>> {
    let parts = secrets(numbers.map(|number| ring.sign_parts(number)));
    let compared = compare(&secrets(parts.iter().map(|part| part.0)), ring.compared_bits());
    compared.map(move |bits| secrets(bits.iter().zip(&*parts).map(|(bit, part)| bit ^ part.1)))
}

/// `a` and `(1 - 2a) x`.
fn bits_and_flipped(terms: &[(bool, i128)]) -> [Secrets<Value>; 2] {
    let flipped = |&(bit, number): &(bool, i128)| ((1 - 2 * i128::from(bit)) * number).into();
    [secrets(terms.iter().map(|term| term.0.into())), secrets(terms.iter().map(flipped))]
}

/// `a x` plus a share of the two crossed terms.
fn finish_products(ring: Ring, terms: &[(bool, i128)], crossed: &[Value]) -> Secrets<i128> {
    let own = terms.iter().map(|&(bit, number)| Value::from(i128::from(bit) * number));
    secrets(own.zip(crossed).map(|(own, &crossed)| ring.reduce(own + crossed)))
}
