//! The key holder's side of DGK.

use crypto_bigint::{
    BoxedUint, ConcatenatingMul, CtAssign, CtEq, NonZero, RandomMod, Resize, U128, Word,
};
use crypto_primes::{Flavor, is_prime, random_prime};
use rand::CryptoRng;
use zeroize::{Zeroize, Zeroizing};

use super::PublicKey;
use super::slots::{self, Slots};
use crate::group::{self, Element, Group, Halves};
use crate::power::FixedBase;
use crate::{Error, KeySize, Packed, PackedSecret, Value};

/// The two primes and their subgroups. Decryption needs only the first.
pub struct SecretKey {
    public: PublicKey,
    primes: Halves,
    subgroups: [Subgroup; 2],
    /// For each slot and value, the low bits of what separating that slot gives.
    logarithms: Zeroizing<Vec<Vec<u128>>>,
}

/// What `h` generates modulo one prime.
struct Subgroup {
    order: Zeroizing<NonZero<BoxedUint>>,
    h: Zeroizing<FixedBase>,
}

/// A prime `2 u v r + 1`, with `g` of order `u v` and `h` of order `v`.
struct Half {
    prime: BoxedUint,
    v: BoxedUint,
    generators: [Element; 2],
}

impl SecretKey {
    /// Makes a key.
    pub fn generate(size: KeySize, slots: Slots, rng: &mut dyn CryptoRng) -> Result<Self, Error> {
        slots.check(size)?;
        let halves = [(); 2].map(|()| Half::generate(size, &slots, rng));
        let primes = Halves::new(halves.each_ref().map(|half| &half.prime));
        let group = Group::new(&halves[0].prime.concatenating_mul(&halves[1].prime));
        let joined =
            |n: usize| primes.join(halves.each_ref().map(|half| half.generators[n].clone()));
        let generators = [0, 1].map(|n| group.element(joined(n)));
        let subgroups = [0, 1].map(|n| {
            let (Half { v, generators: [_, h], .. }, field) = (&halves[n], &primes.groups[n]);
            let order = Zeroizing::new(NonZero::new(v.clone()).expect("a prime is not zero"));
            Subgroup { order, h: Zeroizing::new(FixedBase::new(h, size.subgroup_bits(), field)) }
        });

        let public = PublicKey::new(group, generators, size, slots);
        let mut key = Self { public, primes, subgroups, logarithms: Zeroizing::default() };
        let ones = key.public.constant(&vec![Value::from(1); key.public.slots()]);
        let ones = key.separate(&ones.element.retrieve(), key.public.slots());
        let table = |(one, &prime): (&Element, _)| {
            let powers = std::iter::successors(Some(key.primes.groups[0].one()), |x| Some(x * one));
            powers.take(prime as usize).map(|power| fingerprint(&power)).collect()
        };
        *key.logarithms = ones.iter().zip(key.public.slots.primes()).map(table).collect();
        Ok(key)
    }

    /// Pohlig and Hellman's reduction. The power `v` removes `h`, and leaves for each of the first
    /// slots an element whose order is that slot's prime, or one if the slot is zero.
    fn separate(&self, ciphertext: &BoxedUint, count: usize) -> Zeroizing<Vec<Element>> {
        let plain = self.primes.groups[0].reduce(ciphertext).pow(&self.subgroups[0].order);
        Zeroizing::new(slots::separate(&Zeroizing::new(plain), self.public.primes(count)))
    }
}

impl PackedSecret for SecretKey {
    type Public = PublicKey;

    fn public(&self) -> &PublicKey {
        &self.public
    }

    fn encrypt(&self, values: &[Value], rng: &mut dyn CryptoRng) -> Vec<u8> {
        let zero = self.primes.join([0, 1].map(|half| {
            let Subgroup { order, h } = &self.subgroups[half];
            let exponent = Zeroizing::new(BoxedUint::random_mod_vartime(rng, order));
            h.power(&exponent, &self.primes.groups[half])
        }));
        let plain = self.public.constant(values).element;
        group::to_bytes(&(self.public.group.element(zero) * plain)).into()
    }

    /// A number that is no ciphertext gives zeros rather than an error.
    fn decrypt(&self, reply: &[u8], count: usize) -> Result<Vec<Value>, Error> {
        let number = self.public.group.read_numbers(reply, 1)?.remove(0);
        let logarithm = |(slot, table): (&Element, &Vec<u128>)| {
            let (wanted, mut found) = (fingerprint(slot), 0u32);
            for (entry, value) in table.iter().zip(0..) {
                found.ct_assign(&value, entry.ct_eq(&wanted));
            }
            Value::from(found)
        };
        let slots = self.separate(&number, self.public.slots());
        Ok(slots[..count].iter().zip(&*self.logarithms).map(logarithm).collect())
    }

    /// It takes no logarithms, and separates only the slots in use.
    fn zeros(&self, reply: &[u8], count: usize) -> Result<Vec<bool>, Error> {
        let number = self.public.group.read_numbers(reply, 1)?.remove(0);
        let one = self.primes.groups[0].one();
        Ok(self.separate(&number, count).iter().map(|slot| slot.ct_eq(&one).to_bool()).collect())
    }
}

impl Half {
    /// The searches take variable time.
    fn generate(size: KeySize, slots: &Slots, rng: &mut dyn CryptoRng) -> Self {
        let bits = size.bits() / 2;
        let u = BoxedUint::from(slots::product(slots.primes()));
        let v: BoxedUint = random_prime(rng, Flavor::Any, size.subgroup_bits());
        let order = Zeroizing::new(u.concatenating_mul(&v).resize(bits));
        let step = Zeroizing::new(NonZero::new(order.shl(1)).expect("the order is not zero"));
        let prime = prime_after_multiple(&step, rng);

        let field = Group::new(&prime);
        let index = Zeroizing::new(prime.wrapping_div(&step).shl(1));
        loop {
            let g = field.random(rng).pow(&index);
            let h = field.random(rng).pow(&index).pow(&u);
            // If no prime can be left out of an element's order, it has the whole.
            let mut parts = Zeroizing::new(slots::separate(&g.pow(&v), slots.primes()));
            parts.extend([g.pow(&u), h.clone()]);
            if !parts.contains(&field.one()) {
                return Self { prime, v, generators: [g, h] };
            }
        }
    }
}

impl Drop for Half {
    fn drop(&mut self) {
        self.prime.zeroize();
        self.v.zeroize();
        self.generators.zeroize();
    }
}

/// A prime that is 1 modulo `step`. It fills the step's precision with its top two bits set.
fn prime_after_multiple(step: &NonZero<BoxedUint>, rng: &mut dyn CryptoRng) -> BoxedUint {
    let bits = step.bits_precision();
    let small: Vec<_> = slots::odd_primes(0..2 * bits).map(slots::divisor).collect();
    let most = Zeroizing::new(BoxedUint::max(bits).wrapping_div(step));
    let most = Zeroizing::new(NonZero::new((*most).clone()).expect("the step leaves room"));
    loop {
        let multiple = BoxedUint::random_mod_vartime(rng, &most).wrapping_mul(&**step);
        let candidate = multiple.wrapping_add(BoxedUint::one());
        if candidate.bit_vartime(bits - 1)
            && candidate.bit_vartime(bits - 2)
            && small.iter().all(|&divisor| candidate.rem_limb(divisor).0 != 0)
            && is_prime(Flavor::Any, &candidate)
        {
            return candidate;
        }
    }
}

fn fingerprint(element: &Element) -> u128 {
    let words: &[Word] = element.as_montgomery().as_words();
    U128::from_words(std::array::from_fn(|word| words[word])).into()
}
