//! Paillier's scheme with the generator `n + 1`: `m` becomes `(1 + m n) r^n` modulo `n^2`.
//!
//! Each slot is a number of its own. Fresh and hidden ciphertexts have one form, the textbook's:
//! those numbers, big-endian. So [`Packed::read`] and [`PackedSecret::decrypt`] take either.

use crypto_bigint::{BoxedUint, ConcatenatingMul, ConcatenatingSquare, NonZero, RandomMod};
use rand::CryptoRng;
use zeroize::Zeroizing;

use crate::group::{self, Element, Group, Halves};
pub use crate::slotwise::Ciphertext;
use crate::wire::{self, Kind};
use crate::{Blinding, Error, KeySize, Packed, PackedSecret, Value};

/// The modulus.
#[derive(Clone)]
pub struct PublicKey {
    n: NonZero<BoxedUint>,
    /// Modulo `n^2`.
    group: Group,
}

/// The two primes. It works modulo each one's square, for a quarter of the time.
pub struct SecretKey {
    public: PublicKey,
    primes: Halves,
    squares: Halves,
    /// Modulo each prime, the inverse of minus the other.
    scales: Zeroizing<[Element; 2]>,
}

impl PublicKey {
    /// Reads a key, which must have this size.
    pub fn from_bytes(bytes: &[u8], size: KeySize) -> Result<Self, Error> {
        Ok(Self::new(size.read_key(bytes, Kind::PaillierKey, 0)?.0.get()))
    }

    fn new(n: BoxedUint) -> Self {
        let group = Group::new(&n.concatenating_square());
        Self { n: NonZero::new(n).expect("the modulus is odd"), group }
    }

    /// `(n + 1)^value`, by the binomial theorem.
    fn encode(&self, value: Value) -> BoxedUint {
        value.wide_residue(&self.n).concatenating_mul(&*self.n).wrapping_add(BoxedUint::one())
    }

    /// Adding `2^bits` to every factor makes it a short positive exponent. One more term takes that
    /// off again, so there is one inversion whatever the signs are.
    fn signed_sum(&self, terms: &[(&Element, Value)], bits: u32) -> Element {
        let excess = group::invert(&self.group.product(terms.iter().map(|term| term.0)));
        let terms = terms.iter().copied().chain([(&excess, Value::ZERO)]);
        let terms: Vec<_> = terms.map(|(base, factor)| (base, factor.shifted(bits))).collect();
        self.group.product_of_powers(&terms, bits + 1)
    }
}

impl Packed for PublicKey {
    type Ciphertext = Ciphertext;

    fn slots(&self) -> usize {
        usize::MAX
    }

    fn modulus(&self, _: usize) -> Option<u32> {
        None
    }

    fn to_bytes(&self) -> Vec<u8> {
        wire::frame(Kind::PaillierKey, &self.n.to_be_bytes())
    }

    fn fresh_len(&self, count: usize) -> usize {
        count.saturating_mul(self.group.element_len())
    }

    fn read(&self, bytes: &[u8], count: usize) -> Result<Ciphertext, Error> {
        self.group.read(bytes, count).map(Ciphertext)
    }

    fn constant(&self, values: &[Value]) -> Ciphertext {
        Ciphertext(values.iter().map(|&value| self.group.element(self.encode(value))).collect())
    }

    fn add(&self, a: &Ciphertext, b: &Ciphertext) -> Ciphertext {
        a.add(b, &self.group)
    }

    fn negate(&self, a: &Ciphertext) -> Ciphertext {
        Ciphertext(a.0.iter().map(group::invert).collect())
    }

    fn sum_of_products(&self, terms: &[(&Ciphertext, &[Value])], bits: u32) -> Ciphertext {
        Ciphertext::sum_of_products(terms, |terms| self.signed_sum(terms, bits))
    }

    fn hide(
        &self,
        a: &Ciphertext,
        count: usize,
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        Ok(a.hide(count, || self.group.random(rng).pow(&self.n)))
    }
}

impl Blinding for PublicKey {
    /// The factor is uniform modulo `n`. A shorter one would leave the slot's divisors in view.
    fn pick_blinded(
        &self,
        sources: &[Ciphertext],
        picks: &[Vec<usize>],
        rng: &mut dyn CryptoRng,
    ) -> Vec<Ciphertext> {
        let blind = |slot: Element| slot.pow(&BoxedUint::random_mod_vartime(rng, &self.n));
        Ciphertext::pick(sources, picks, &self.group, blind)
    }
}

impl SecretKey {
    /// Makes a key.
    pub fn generate(size: KeySize, rng: &mut dyn CryptoRng) -> Self {
        let [p, q] = [(); 2].map(|()| size.prime(rng));
        let squares = [&p, &q].map(|prime| Zeroizing::new(prime.concatenating_square()));
        let primes = Halves::new([&p, &q]);
        let scale = |half: usize, other| group::invert(&-primes.groups[half].reduce(other));
        Self {
            public: PublicKey::new(p.concatenating_mul(&*q)),
            scales: Zeroizing::new([scale(0, &q), scale(1, &p)]),
            squares: Halves::new([&squares[0], &squares[1]]),
            primes,
        }
    }

    /// The plaintexts modulo `n`.
    fn residues(&self, reply: &[u8], count: usize) -> Result<Vec<BoxedUint>, Error> {
        let half = |number: &BoxedUint, half: usize| {
            let (field, square) = (&self.primes.groups[half], &self.squares.groups[half]);
            let order = Zeroizing::new(field.modulus().wrapping_sub(BoxedUint::one()));
            // This is 1 - m q p modulo p^2.
            let power = square.reduce(number).pow(&order).retrieve();
            field.element(power.wrapping_div(field.modulus())) * &self.scales[half]
        };
        let numbers = self.public.group.read_numbers(reply, count)?.into_iter();
        Ok(numbers.map(|number| self.primes.join([0, 1].map(|n| half(&number, n)))).collect())
    }
}

impl PackedSecret for SecretKey {
    type Public = PublicKey;

    fn public(&self) -> &PublicKey {
        &self.public
    }

    /// Modulo `p^2` the `n`-th powers are the `p`-th powers, so the exponent is half as long too.
    fn encrypt(&self, values: &[Value], rng: &mut dyn CryptoRng) -> Vec<u8> {
        let encrypt = |&value: &Value| {
            let encoded = self.public.encode(value);
            let halves = [0, 1].map(|half| {
                let (field, square) = (&self.primes.groups[half], &self.squares.groups[half]);
                square.random(rng).pow(field.modulus()) * square.reduce(&encoded)
            });
            self.squares.join(halves).to_be_bytes()
        };
        values.iter().flat_map(encrypt).collect()
    }

    fn decrypt(&self, reply: &[u8], count: usize) -> Result<Vec<Value>, Error> {
        let residues = self.residues(reply, count)?;
        Ok(residues.iter().map(|residue| Value::centred(residue, &self.public.n)).collect())
    }

    fn zeros(&self, reply: &[u8], count: usize) -> Result<Vec<bool>, Error> {
        Ok(self.residues(reply, count)?.iter().map(|residue| residue.is_zero().into()).collect())
    }
}

#[cfg(test)]
mod tests {
    use fast_paillier::DecryptionKey;
    use fast_paillier::backend::Integer;
    use rand::RngExt;

    use super::*;

    #[test]
    fn an_independent_implementation_agrees_in_both_directions() {
        let rng = &mut rand::rng();
        for size in [KeySize::Insecure1024, KeySize::default()] {
            let ours = SecretKey::generate(size, rng);
            let (public, len) = (ours.public(), size.bits() as usize / 4);
            let integer = |number: &BoxedUint| Integer::from_bytes_msf(&number.to_be_bytes());
            let [p, q] = ours.primes.groups.each_ref().map(|field| integer(field.modulus()));
            let theirs = DecryptionKey::from_primes(p, q).unwrap();
            let signed = |number: i128| Integer::from_str_radix(&number.to_string(), 10).unwrap();
            let decrypt = |bytes: &[u8]| theirs.decrypt(&Integer::from_bytes_msf(bytes)).unwrap();

            for number in [0, -1, i64::MAX, i64::MIN, rng.random()].map(i128::from) {
                assert_eq!(decrypt(&ours.encrypt(&[number.into()], rng)), signed(number));

                let nonce = integer(&BoxedUint::random_mod_vartime(rng, &public.n));
                let sent = theirs.encrypt_with(&signed(number), &nonce).unwrap().to_bytes_msf();
                let sent = [vec![0; len - sent.len()], sent].concat();
                assert_eq!(ours.decrypt(&sent, 1).unwrap(), [number.into()]);

                let product = public.multiply(&public.read(&sent, 1).unwrap(), &[(-77).into()], 7);
                let reply = public.hide(&public.add_plain(&product, &[5.into()]), 1, rng).unwrap();
                assert_eq!(decrypt(&reply), signed(5 - 77 * number));
            }
        }
    }
}
