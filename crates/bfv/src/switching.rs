//! Key switching, as SEAL defines it: one digit per data prime, and one more prime to divide by.

use rayon::prelude::*;

use crate::ciphertext::Ciphertext;
use crate::error::Error;
use crate::keys::{EvaluationKeys, SwitchingKey};
use crate::linear::Rotation;
use crate::modular::inverse;
use crate::poly::Poly;
use crate::ring::Ring;
use crate::tally::Work;

/// A ciphertext with the part of a key switch that all its rotations share.
pub struct Hoisted<'a> {
    ciphertext: &'a Ciphertext,
    digits: Digits<'a>,
}

/// Each component of a polynomial, as evaluations modulo each data prime and the key prime.
struct Digits<'a> {
    /// Modulo its own prime, a digit is this polynomial's component.
    poly: &'a Poly,
    /// By prime, then by digit.
    others: Vec<Poly>,
}

impl Ring {
    /// Prepares a ciphertext for several rotations.
    pub fn hoist<'a>(&self, ciphertext: &'a Ciphertext) -> Hoisted<'a> {
        self.tally.add(Work::Hoist, 1);
        Hoisted { ciphertext, digits: self.decompose(&ciphertext.0[1]) }
    }

    /// One rotation, for which there must be a key.
    pub fn rotate(
        &self,
        ciphertext: &Ciphertext,
        rotation: Rotation,
        keys: &EvaluationKeys,
    ) -> Ciphertext {
        self.tally.add(Work::Rotation, 1);
        let digits = self.decompose(&ciphertext.0[1]);
        self.switch(&Hoisted { ciphertext, digits }, rotation, keys)
    }

    /// One of several rotations of a ciphertext.
    pub fn rotate_hoisted(
        &self,
        hoisted: &Hoisted,
        rotation: Rotation,
        keys: &EvaluationKeys,
    ) -> Ciphertext {
        self.tally.add(Work::HoistedRotation, 1);
        self.switch(hoisted, rotation, keys)
    }

    fn switch(&self, hoisted: &Hoisted, rotation: Rotation, keys: &EvaluationKeys) -> Ciphertext {
        let finish = |sum: Poly, addend| {
            self.permute(&self.divide(sum, self.data_primes(), addend), rotation, keys)
        };
        let [body, mask] = self.multiply_by_key(&hoisted.digits, &keys.rotations[&rotation].key);
        Ciphertext(
            rayon::join(|| finish(body, Some(&hoisted.ciphertext.0[0])), || finish(mask, None))
                .into(),
        )
    }

    /// The end of a rotation, and all of it for a body whose mask is zero.
    pub fn permute(&self, poly: &Poly, rotation: Rotation, keys: &EvaluationKeys) -> Poly {
        let origins = &keys.rotations[&rotation].permutation;
        let mut rotated = Poly::scratch(self.degree, poly.primes());
        for (out, component) in rotated.components_mut().zip(poly.chunks(self.degree)) {
            out.iter_mut()
                .zip(origins)
                .for_each(|(out, &origin)| *out = component[usize::from(origin)]);
        }
        rotated
    }

    /// The product of two ciphertexts, by SEAL, relinearised.
    #[cfg(feature = "seal")]
    pub fn multiply(
        &self,
        left: &Ciphertext,
        right: &Ciphertext,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error> {
        let key = keys.relinearization.as_ref().expect("a key set for products relinearises");
        let product = self.seal.multiply(&self.export(left), &self.export(right))?;
        let polys: Vec<Poly> =
            product.par_chunks(product.len() / 3).map(|poly| self.to_evaluations(poly)).collect();
        let [body, mask] = self.multiply_by_key(&self.decompose(&polys[2]), key);
        let finish = |sum, addend| self.divide(sum, self.data_primes(), Some(addend));
        Ok(Ciphertext(rayon::join(|| finish(body, &polys[0]), || finish(mask, &polys[1])).into()))
    }

    /// Without the `seal` feature, ciphertexts cannot be multiplied.
    #[cfg(not(feature = "seal"))]
    pub fn multiply(
        &self,
        _: &Ciphertext,
        _: &Ciphertext,
        _: &EvaluationKeys,
    ) -> Result<Ciphertext, Error> {
        Err(Error::Parameters {
            fault: "products of ciphertexts need SEAL, which this build lacks; compute in a native build",
        })
    }

    /// Switches a ciphertext down to its first `primes` primes.
    pub fn keep_primes(&self, ciphertext: Ciphertext, primes: usize) -> Ciphertext {
        let dropped = (primes..ciphertext.primes()).rev();
        Ciphertext(
            ciphertext
                .0
                .map(|poly| dropped.clone().fold(poly, |poly, last| self.divide(poly, last, None))),
        )
    }

    fn decompose<'a>(&self, poly: &'a Poly) -> Digits<'a> {
        let mut coefficients = poly.clone();
        let components = coefficients.par_chunks_mut(self.degree).enumerate();
        components.for_each(|(prime, component)| self.inverse(prime, component));
        let modulo = |prime| {
            let mut digits = Poly::scratch(self.degree, poly.primes());
            for (digit, out) in
                digits.components_mut().enumerate().filter(|&(digit, _)| digit != prime)
            {
                self.forward(prime, coefficients.component(digit), self.primes[digit], out);
            }
            digits
        };
        Digits {
            poly,
            others: self.key_primes(poly.primes()).into_par_iter().map(modulo).collect(),
        }
    }

    fn multiply_by_key(&self, digits: &Digits, key: &SwitchingKey) -> [Poly; 2] {
        let count = digits.poly.primes();
        let [mut body, mut mask] = [(); 2].map(|()| Poly::scratch(self.degree, count + 1));
        let components = body.par_chunks_mut(self.degree).zip(mask.par_chunks_mut(self.degree));
        components.zip(&digits.others).zip(self.key_primes(count)).for_each(
            |(((body, mask), others), prime)| {
                // A key may have fewer data primes than the ring; its last component is for the key
                // prime.
                let component = prime.min(key.0.len());
                let term = |digit: usize| {
                    let source = if digit == prime { digits.poly } else { others };
                    (
                        source.component(digit),
                        key.0[digit].each_ref().map(|poly| poly.component(component)),
                    )
                };
                self.dot(prime, [body, mask], &(0..count).map(term).collect::<Vec<_>>());
            },
        );
        [body, mask]
    }

    /// Divides by prime `last`, to which the last component belongs, rounds, and adds `addend`.
    fn divide(&self, mut poly: Poly, last: usize, addend: Option<&Poly>) -> Poly {
        let (count, divisor) = (poly.primes() - 1, self.primes[last]);
        let (kept, remainder) = poly.split_at_mut(count * self.degree);
        self.inverse(last, remainder);
        let mut quotient = Poly::scratch(self.degree, count);
        for (prime, (out, component)) in
            quotient.components_mut().zip(kept.chunks(self.degree)).enumerate()
        {
            let q = self.primes[prime];
            let factor = inverse(divisor, q);
            self.forward(prime, remainder, divisor, out);
            let terms: Vec<_> = [(component, factor)]
                .into_iter()
                .chain(addend.map(|poly| (poly.component(prime), 1)))
                .collect();
            self.kernel.combine(q, out, q - factor, &terms);
        }
        quotient
    }
}
