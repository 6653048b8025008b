//! Goldwasser and Micali's scheme: a square is 0, and minus a square is 1.
//!
//! Both primes are 3 modulo 4, so -1 is a square modulo neither. Each slot is a number of its own
//! and computes modulo 2.

use crypto_bigint::{
    BoxedUint, Choice, ConcatenatingMul, CtSelect, Odd, U256, U512, U1024, U1536, Uint,
};
use rand::CryptoRng;
use zeroize::Zeroizing;

use crate::group::{Element, Group};
pub use crate::slotwise::Ciphertext;
use crate::wire::{self, Kind};
use crate::{Blinding, Error, KeySize, Packed, PackedSecret, Value};

/// The modulus.
#[derive(Clone)]
pub struct PublicKey {
    group: Group,
}

/// One of the two primes.
pub struct SecretKey {
    public: PublicKey,
    prime: Zeroizing<BoxedUint>,
    is_non_square: fn(&BoxedUint, &BoxedUint) -> bool,
}

impl PublicKey {
    /// Reads a key, which must have this size.
    pub fn from_bytes(bytes: &[u8], size: KeySize) -> Result<Self, Error> {
        Ok(Self { group: Group::new(&size.read_key(bytes, Kind::GmKey, 0)?.0) })
    }

    /// `element` if the value is odd, and otherwise one.
    fn power(&self, element: &Element, value: Value) -> Element {
        self.group.one().ct_select(element, Choice::from_u8_lsb(value.low() as u8))
    }

    fn hidden(&self, a: &Ciphertext, count: usize, rng: &mut dyn CryptoRng) -> Vec<u8> {
        a.hide(count, || self.group.random(rng).square())
    }
}

impl Packed for PublicKey {
    type Ciphertext = Ciphertext;

    fn slots(&self) -> usize {
        usize::MAX
    }

    fn modulus(&self, _: usize) -> Option<u32> {
        Some(2)
    }

    fn to_bytes(&self) -> Vec<u8> {
        wire::frame(Kind::GmKey, &self.group.modulus().to_be_bytes())
    }

    fn fresh_len(&self, count: usize) -> usize {
        count.saturating_mul(self.group.element_len())
    }

    fn read(&self, bytes: &[u8], count: usize) -> Result<Ciphertext, Error> {
        self.group.read(bytes, count).map(Ciphertext)
    }

    fn constant(&self, values: &[Value]) -> Ciphertext {
        let minus_one = -self.group.one();
        Ciphertext(values.iter().map(|&value| self.power(&minus_one, value)).collect())
    }

    fn add(&self, a: &Ciphertext, b: &Ciphertext) -> Ciphertext {
        a.add(b, &self.group)
    }

    fn negate(&self, a: &Ciphertext) -> Ciphertext {
        a.clone()
    }

    fn sum_of_products(&self, terms: &[(&Ciphertext, &[Value])], _: u32) -> Ciphertext {
        Ciphertext::sum_of_products(terms, |terms| {
            let powers = terms.iter().map(|&(base, factor)| self.power(base, factor));
            self.group.product(&powers.collect::<Vec<_>>())
        })
    }

    fn hide(
        &self,
        a: &Ciphertext,
        count: usize,
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        Ok(self.hidden(a, count, rng))
    }
}

impl Blinding for PublicKey {
    /// The only non-zero factor is 1.
    fn pick_blinded(
        &self,
        sources: &[Ciphertext],
        picks: &[Vec<usize>],
        _: &mut dyn CryptoRng,
    ) -> Vec<Ciphertext> {
        Ciphertext::pick(sources, picks, &self.group, |slot| slot)
    }
}

impl SecretKey {
    /// Makes a key.
    pub fn generate(size: KeySize, rng: &mut dyn CryptoRng) -> Self {
        let [prime, other] = [(); 2].map(|()| size.prime(rng));
        let public = PublicKey { group: Group::new(&prime.concatenating_mul(&*other)) };
        // The library has Jacobi symbols for numbers of a fixed size only.
        let is_non_square = match size {
            KeySize::Insecure512 => is_non_square::<{ U256::LIMBS }>,
            KeySize::Insecure1024 => is_non_square::<{ U512::LIMBS }>,
            KeySize::Bits2048 => is_non_square::<{ U1024::LIMBS }>,
            KeySize::Bits3072 => is_non_square::<{ U1536::LIMBS }>,
        };
        Self { public, prime, is_non_square }
    }
}

impl PackedSecret for SecretKey {
    type Public = PublicKey;

    fn public(&self) -> &PublicKey {
        &self.public
    }

    fn encrypt(&self, values: &[Value], rng: &mut dyn CryptoRng) -> Vec<u8> {
        self.public.hidden(&self.public.constant(values), values.len(), rng)
    }

    fn decrypt(&self, reply: &[u8], count: usize) -> Result<Vec<Value>, Error> {
        let numbers = self.public.group.read_numbers(reply, count)?;
        Ok(numbers.iter().map(|number| (self.is_non_square)(number, &self.prime).into()).collect())
    }
}

/// For a prime of `LIMBS` limbs, and a number of twice as many.
fn is_non_square<const LIMBS: usize>(number: &BoxedUint, prime: &BoxedUint) -> bool {
    let half = |number: &BoxedUint, half: usize| {
        Uint::<LIMBS>::from_words(std::array::from_fn(|word| {
            number.as_words()[half * LIMBS + word]
        }))
    };
    let prime = Zeroizing::new(Odd::new(half(prime, 0)).expect("the prime is odd"));
    let residue = Uint::rem_wide((half(number, 0), half(number, 1)), prime.as_nz_ref());
    residue.jacobi_symbol(&prime).is_minus_one().to_bool()
}
