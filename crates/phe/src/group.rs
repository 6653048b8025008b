//! The units modulo an odd number, kept in Montgomery form.

use crypto_bigint::modular::{BoxedMontyForm, BoxedMontyParams};
use crypto_bigint::{
    BoxedUint, ConcatenatingMul, CtAssign, CtEq, Gcd, NonZero, Odd, RandomMod, Resize,
};
use rand::CryptoRng;
use zeroize::Zeroizing;

use crate::Error;

pub type Element = BoxedMontyForm;

#[derive(Clone)]
pub struct Group(BoxedMontyParams);

/// Two groups with coprime secret moduli of one size, joined by the Chinese remainder theorem.
pub struct Halves {
    pub groups: [Group; 2],
    /// The second modulus's inverse in the first group.
    inverse: Zeroizing<Element>,
}

impl Group {
    /// # Panics
    /// If the modulus is even.
    pub fn new(modulus: &BoxedUint) -> Self {
        Self(BoxedMontyParams::new(Odd::new(modulus.clone()).expect("the modulus is odd")))
    }

    pub fn modulus(&self) -> &NonZero<BoxedUint> {
        self.0.modulus().as_nz_ref()
    }

    pub fn one(&self) -> Element {
        Element::one(&self.0)
    }

    /// A number of any size, reduced.
    pub fn reduce(&self, number: &BoxedUint) -> Element {
        Element::new(number.rem(self.modulus()), &self.0)
    }

    /// A number that is below the modulus.
    pub fn element(&self, number: BoxedUint) -> Element {
        Element::new(number.resize_unchecked(self.0.bits_precision()), &self.0)
    }

    /// Uniform, and a unit unless it factors the modulus.
    pub fn random(&self, rng: &mut dyn CryptoRng) -> Element {
        Element::from_montgomery(BoxedUint::random_mod_vartime(rng, self.modulus()), &self.0)
    }

    /// The size of an element on the wire, where it is big-endian.
    pub fn element_len(&self) -> usize {
        self.0.bits_precision() as usize / 8
    }

    /// Reads `count` numbers that are above zero and below the modulus.
    pub fn read_numbers(&self, bytes: &[u8], count: usize) -> Result<Vec<BoxedUint>, Error> {
        Error::check_length(bytes, count.saturating_mul(self.element_len()))?;
        let number = |bytes| {
            let number = BoxedUint::from_be_slice_truncated(bytes, self.0.bits_precision());
            let in_range = number.is_nonzero().to_bool() && number < **self.modulus();
            in_range.then_some(number).ok_or(Error::Malformed { fault: "a number is out of range" })
        };
        bytes.chunks(self.element_len()).map(number).collect()
    }

    /// Reads `count` units. All are units if their product is.
    pub fn read(&self, bytes: &[u8], count: usize) -> Result<Vec<Element>, Error> {
        let numbers = self.read_numbers(bytes, count)?.into_iter();
        let elements: Vec<_> = numbers.map(|number| self.element(number)).collect();
        let product = self.product(&elements);
        match self.0.modulus().gcd_vartime(product.as_montgomery()).is_one().to_bool() {
            true => Ok(elements),
            false => Err(Error::Malformed { fault: "a number shares a factor with the modulus" }),
        }
    }

    pub fn product<'a>(&self, elements: impl IntoIterator<Item = &'a Element>) -> Element {
        let mut elements = elements.into_iter();
        let first = elements.next().cloned().unwrap_or_else(|| self.one());
        elements.fold(first, |product, element| product * element)
    }

    /// The entry at a secret index, by reading them all.
    pub fn pick<'a>(
        &self,
        entries: impl IntoIterator<Item = &'a Element>,
        index: usize,
    ) -> Element {
        let mut picked = self.one();
        for (place, entry) in entries.into_iter().enumerate() {
            picked.as_montgomery_mut().ct_assign(entry.as_montgomery(), place.ct_eq(&index));
        }
        picked
    }
}

/// Everything that [`Group::read`] lets in has an inverse. Anything else gives zero.
pub fn invert(element: &Element) -> Element {
    element.invert().unwrap_or(Element::zero(element.params()))
}

pub fn to_bytes(element: &Element) -> Box<[u8]> {
    element.retrieve().to_be_bytes()
}

impl Halves {
    pub fn new(moduli: [&BoxedUint; 2]) -> Self {
        let groups = moduli.map(Group::new);
        Self { inverse: Zeroizing::new(invert(&groups[0].reduce(moduli[1]))), groups }
    }

    /// The number below the product of the moduli that is each of these in its group.
    pub fn join(&self, [first, second]: [Element; 2]) -> BoxedUint {
        let second = second.retrieve();
        let quotient = ((first - self.groups[0].reduce(&second)) * &*self.inverse).retrieve();
        quotient.concatenating_mul(&**self.groups[1].modulus()).wrapping_add(&second)
    }
}
