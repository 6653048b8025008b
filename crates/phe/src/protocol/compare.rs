//! The paper's protocols 1 and 2. Both leave the evaluator with encrypted outcomes, and show
//! neither party anything.

use rand::CryptoRng;

use super::party::{Evaluator, Holder, Party};
use super::shares::Ring;
use super::turn::{Outcome, Turn};
use super::{Secrets, raw, secrets};
use crate::wire::Kind;
use crate::{Blinding, Error, Packed, PackedSecret, Value};

/// Compares the evaluator's numbers `r` with the key holder's `c`, and encrypts `r <= c`.
///
/// It takes three messages, of which the key holder sends the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParSecureCompareRaw {
    /// The pairs to compare, at most the slots of the key for results.
    pub count: usize,
    /// Every number is below `2^bits`. From 1 to 64.
    pub bits: u32,
}

/// Compares two vectors that the evaluator holds encrypted, and encrypts `x <= y`.
///
/// It takes four messages, of which the evaluator sends the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParSecureCompare {
    /// The pairs to compare, at most the slots of the keys for values and for results.
    pub count: usize,
    /// The numbers have this many bits, from 1 to 64: all signed or all unsigned. Larger ones give
    /// a wrong outcome, and may show through their masks.
    pub bits: u32,
}

impl ParSecureCompareRaw {
    /// Starts the key holder, with its `c`.
    pub fn holder<'k, C: PackedSecret, R: PackedSecret>(
        self,
        comparing: &'k C,
        results: &'k R,
        numbers: &[u64],
        rng: &mut dyn CryptoRng,
    ) -> Result<Turn<'k, ()>, Error> {
        let numbers = self.check(comparing.public(), results.public(), numbers)?;
        send_share(raw::holder(comparing, &numbers, self.bits, rng), results, rng)
    }

    /// Starts the evaluator, with its `r`.
    pub fn evaluator<'k, C: Blinding, R: Blinding>(
        self,
        comparing: &'k C,
        results: &'k R,
        numbers: &[u64],
        rng: &mut dyn CryptoRng,
    ) -> Result<Turn<'k, R::Ciphertext>, Error> {
        let numbers = self.check(comparing, results, numbers)?;
        join_shares(raw::evaluator(comparing, &numbers, self.bits, rng), results, rng)
    }

    fn check(
        self,
        comparing: &impl Packed,
        results: &impl Packed,
        numbers: &[u64],
    ) -> Result<Secrets<u128>, Error> {
        check_sizes(results, self.count, self.bits)?;
        raw::check(comparing, self.count, self.bits)?;
        let numbers = secrets(numbers.iter().map(|&number| u128::from(number)));
        Error::require(
            numbers.len() == self.count && numbers.iter().all(|number| number >> self.bits == 0),
            "the numbers do not match the comparison",
            "give `count` numbers below 2^`bits`",
        )?;
        Ok(numbers)
    }
}

impl ParSecureCompare {
    /// Starts the key holder.
    pub fn holder<'k, C: PackedSecret, V: PackedSecret, R: PackedSecret>(
        self,
        comparing: &'k C,
        values: &'k V,
        results: &'k R,
    ) -> Result<Turn<'k, ()>, Error> {
        let ring = self.ring(comparing.public(), values.public(), results.public())?;
        let party = Holder { comparing, values, ring };
        Ok(ring.await_shares(values, 1, self.count, move |differences, rng| {
            send_share(party.signs(&differences, rng), results, rng)
        }))
    }

    /// Starts the evaluator, with `x` and `y`.
    pub fn evaluator<'k, C: Blinding, V: Blinding, R: Blinding>(
        self,
        comparing: &'k C,
        values: &'k V,
        results: &'k R,
        [x, y]: [&V::Ciphertext; 2],
        rng: &mut dyn CryptoRng,
    ) -> Result<Turn<'k, R::Ciphertext>, Error> {
        let ring = self.ring(comparing, values, results)?;
        let party = Evaluator { comparing, values, ring };
        let difference = values.add(y, &values.negate(x));
        ring.share(values, &[difference], self.count, rng)?.then(rng, move |differences, rng| {
            join_shares(party.signs(&differences, rng), results, rng)
        })
    }

    fn ring(
        self,
        comparing: &impl Packed,
        values: &impl Packed,
        results: &impl Packed,
    ) -> Result<Ring, Error> {
        check_sizes(values, self.count, self.bits)?;
        check_sizes(results, self.count, self.bits)?;
        let ring = Ring::new(values, self.count, self.bits)?;
        raw::check(comparing, self.count, ring.compared_bits()).map(|()| ring)
    }
}

/// For one ciphertext of `count` numbers.
pub(crate) fn check_sizes(key: &impl Packed, count: usize, bits: u32) -> Result<(), Error> {
    Error::require((1..=64).contains(&bits), "the width is out of range", "use 1 to 64 bits")?;
    Error::require(
        (1..=key.slots()).contains(&count),
        "the numbers do not fit one ciphertext",
        "give at least one, and no more than the key has slots",
    )
}

/// The key holder encrypts its share of the outcomes.
fn send_share<'k, R: PackedSecret>(
    compared: Turn<'k, Secrets<bool>>,
    key: &'k R,
    rng: &mut dyn CryptoRng,
) -> Outcome<'k, ()> {
    compared.then(rng, move |bits, rng| {
        let share = key.encrypt(&secrets(bits.iter().map(|&bit| Value::from(bit))), rng);
        Ok(Turn::done(()).after_sending(Kind::ResultShare, &share))
    })
}

/// The evaluator adds its own, as `a ^ b = (1 - 2b) a + b`.
fn join_shares<'k, R: Packed>(
    compared: Turn<'k, Secrets<bool>>,
    key: &'k R,
    rng: &mut dyn CryptoRng,
) -> Outcome<'k, R::Ciphertext> {
    compared.then(rng, move |bits, _| {
        Ok(Turn::wait(Kind::ResultShare, key.fresh_len(bits.len()), move |share, _| {
            let signs = secrets(bits.iter().map(|&bit| Value::from(1 - 2 * i32::from(bit))));
            let flipped = key.multiply(&key.read(share, bits.len())?, &signs, 1);
            Ok(Turn::done(key.add_plain(&flipped, &secrets(bits.iter().map(|&bit| bit.into())))))
        }))
    })
}
