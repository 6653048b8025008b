//! The ring, and the ways into and out of it.

use std::sync::Arc;

use rand::CryptoRng;
use zeroize::Zeroize;

use crate::error::Error;
use crate::kernel::{Kernel, Term, Transform};
use crate::linear::{MODULUS, Rotation};
use crate::modular::{inverse, multiply};
use crate::parameters::Parameters;
use crate::poly::Poly;
use crate::primes::reverse;
use crate::sample::{self, ERROR_MODULUS};
use crate::tally::{Tally, Work};

/// Polynomials modulo `X^degree + 1` and some primes, of which the last is for keys only.
pub struct Ring {
    pub(crate) degree: usize,
    pub(crate) primes: Vec<u64>,
    /// All but the last, or all if there is no switching key.
    pub(crate) data_primes: usize,
    pub(crate) kernel: Kernel,
    #[cfg(feature = "seal")]
    pub(crate) seal: seal_sys::Context,
    pub(crate) transforms: Arc<[Transform]>,
    pub(crate) slot_transform: Transform,
    /// The evaluation that holds each slot.
    pub(crate) slot_order: Vec<u32>,
    pub(crate) tally: Tally,
}

impl Ring {
    /// A ring whose slots are modulo [`MODULUS`]. Below 128-bit security it is refused.
    pub fn new(kernel: Kernel, parameters: Parameters) -> Result<Self, Error> {
        Self::with_slot_modulus(kernel, parameters, MODULUS.into())
    }

    /// The same with slots modulo another prime, below 2^48 and 1 modulo `2 * degree`.
    pub fn with_slot_modulus(
        kernel: Kernel,
        parameters: Parameters,
        slot_modulus: u64,
    ) -> Result<Self, Error> {
        parameters.check()?;
        let Parameters { degree, primes: data_primes, prime_bits } = parameters;
        #[cfg(feature = "seal")]
        let mut primes = seal_sys::primes(degree, &vec![prime_bits; data_primes + 1])?;
        #[cfg(not(feature = "seal"))]
        let mut primes =
            Vec::from_iter(crate::primes::descending(degree, prime_bits).take(data_primes + 1));
        // Switching keys adds the least noise if their prime is the largest.
        primes.sort_unstable();
        check_plain_modulus(&primes, slot_modulus)?;
        let slot_transform = Transform::new(kernel, degree, slot_modulus)?;
        let generated = std::iter::successors(Some(1), |&power| Some(power * 3 % (2 * degree)))
            .take(degree / 2);
        let exponents = generated.clone().chain(generated.map(|power| 2 * degree - power));
        Ok(Self {
            degree,
            data_primes,
            kernel,
            #[cfg(feature = "seal")]
            seal: seal_sys::Context::new(degree, &primes, slot_modulus)?,
            transforms: primes
                .iter()
                .map(|&q| Transform::new(kernel, degree, q))
                .collect::<Result<_, _>>()?,
            slot_transform,
            slot_order: exponents.map(|exponent| reverse(exponent / 2, degree) as u32).collect(),
            primes,
            tally: Tally::default(),
        })
    }

    /// The coefficients in a polynomial, and the slots.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// The primes of a fresh ciphertext.
    pub fn data_primes(&self) -> usize {
        self.data_primes
    }

    /// The prime that slots are reduced by.
    pub fn slot_modulus(&self) -> u64 {
        self.slot_transform.q
    }

    /// The coefficients of the plaintext with these slots, and zero in the others.
    pub fn encode_sparse(&self, slots: impl Iterator<Item = (usize, impl Into<u64>)>) -> Poly {
        self.interpolate(self.evaluations(slots))
    }

    /// Its evaluations.
    pub(crate) fn evaluations(&self, slots: impl Iterator<Item = (usize, impl Into<u64>)>) -> Poly {
        let mut values = Poly::scratch(self.degree, 1);
        let evaluations = &mut values[..];
        evaluations.fill(0);
        slots.for_each(|(slot, value)| evaluations[self.slot_order[slot] as usize] = value.into());
        values
    }

    /// The coefficients of the plaintext with these evaluations.
    pub(crate) fn interpolate(&self, mut values: Poly) -> Poly {
        self.tally.add(Work::Transform, 1);
        self.slot_transform.inverse(&mut values);
        values
    }

    /// Undoes [`interpolate`](Self::interpolate).
    pub(crate) fn evaluate(&self, coefficients: &[u64]) -> Poly {
        let mut values = Poly::scratch(self.degree, 1);
        self.tally.add(Work::Transform, 1);
        self.slot_transform.forward(coefficients, self.slot_modulus(), &mut values);
        values
    }

    /// The coefficients of the plaintext with these slots.
    pub fn encode(&self, slots: &[u32]) -> Poly {
        self.encode_sparse(slots.iter().copied().enumerate())
    }

    /// The same for a slot modulus of any width.
    #[cfg(feature = "wide")]
    pub fn encode_wide(&self, slots: &[u64]) -> Poly {
        self.encode_sparse(slots.iter().copied().enumerate())
    }

    /// The slots of a plaintext.
    pub fn decode(&self, coefficients: &[u64]) -> Vec<u32> {
        self.decode_as(coefficients, |value| value as u32)
    }

    /// The same for a slot modulus of any width.
    #[cfg(feature = "wide")]
    pub fn decode_wide(&self, coefficients: &[u64]) -> Vec<u64> {
        self.decode_as(coefficients, |value| value)
    }

    fn decode_as<T>(&self, coefficients: &[u64], convert: impl Fn(u64) -> T) -> Vec<T> {
        let evaluations = &self.evaluate(coefficients)[..];
        self.slot_order.iter().map(|&index| convert(evaluations[index as usize])).collect()
    }

    /// A polynomial with small coefficients, given modulo `modulus`, as evaluations modulo the first
    /// `primes` primes: the form in which a plaintext multiplies.
    pub fn lift(&self, coefficients: &[u64], modulus: u64, primes: usize) -> Poly {
        let mut poly = Poly::scratch(self.degree, primes);
        for (prime, component) in poly.components_mut().enumerate() {
            self.forward(prime, coefficients, modulus, component);
        }
        poly
    }

    /// Adds a plaintext modulo `t` to the first polynomial of a ciphertext.
    ///
    /// It is scaled to `round(Q m / t)`, which is `(Q m - [Q m]_t) / t` and so `-[Q m]_t / t` modulo
    /// each prime of `Q`.
    pub fn add_scaled(&self, body: &mut Poly, coefficients: &[u64], t: u64) {
        self.add_remainder(body, coefficients, t, |prime, remainder, lifted| {
            self.forward(prime, remainder, t, lifted);
        });
    }

    /// The same for a polynomial that is given as coefficients, which takes no transform.
    pub(crate) fn add_scaled_coefficients(&self, body: &mut Poly, coefficients: &[u64], t: u64) {
        self.add_remainder(body, coefficients, t, |prime, remainder, lifted| {
            self.kernel.lift(self.primes[prime], remainder, t, lifted);
        });
    }

    fn add_remainder(
        &self,
        body: &mut Poly,
        coefficients: &[u64],
        t: u64,
        lift: impl Fn(usize, &[u64], &mut [u64]),
    ) {
        let primes = &self.primes[..body.primes()];
        let (mut remainder, mut lifted) =
            (Poly::scratch(self.degree, 1), Poly::scratch(self.degree, 1));
        let q_mod_t = primes.iter().fold(1, |product, &q| multiply(product, q, t));
        self.kernel.combine(t, &mut remainder, 0, &[(coefficients, q_mod_t)]);
        for (prime, (component, &q)) in body.components_mut().zip(primes).enumerate() {
            lift(prime, &remainder, &mut lifted);
            self.kernel.combine(q, component, 1, &[(&lifted, q - inverse(t, q))]);
        }
    }

    /// A fresh error, as coefficients modulo the first `primes` primes.
    pub(crate) fn small_error(&self, primes: usize, rng: &mut impl CryptoRng) -> Poly {
        let mut error = sample::error(self.kernel, self.degree, rng);
        let mut lifted = Poly::scratch(self.degree, primes);
        for (component, &q) in lifted.components_mut().zip(&self.primes) {
            self.kernel.lift(q, &error, ERROR_MODULUS, component);
        }
        error.zeroize();
        lifted
    }

    /// Adds `other`, or its first components.
    pub fn add(&self, sum: &mut Poly, other: &Poly) {
        for (prime, component) in sum.components_mut().enumerate() {
            self.kernel.add(self.primes[prime], component, other.component(prime));
        }
    }

    pub(crate) fn forward(
        &self,
        prime: usize,
        coefficients: &[u64],
        modulus: u64,
        out: &mut [u64],
    ) {
        self.tally.add(Work::Transform, 1);
        self.transforms[prime].forward(coefficients, modulus, out);
    }

    pub(crate) fn inverse(&self, prime: usize, component: &mut [u64]) {
        self.tally.add(Work::Transform, 1);
        self.transforms[prime].inverse(component);
    }

    pub(crate) fn dot<const W: usize>(
        &self,
        prime: usize,
        outs: [&mut [u64]; W],
        terms: &[Term<W>],
    ) {
        self.tally.add(Work::ComponentProduct, W * terms.len());
        self.kernel.dot(self.primes[prime], outs, terms);
    }

    /// Turns evaluations into coefficients.
    pub(crate) fn to_coefficients(&self, mut poly: Poly) -> Poly {
        poly.components_mut()
            .enumerate()
            .for_each(|(prime, component)| self.inverse(prime, component));
        poly
    }

    /// Turns coefficients into evaluations.
    pub(crate) fn to_evaluations(&self, coefficients: &[u64]) -> Poly {
        let mut poly = Poly::scratch(self.degree, coefficients.len() / self.degree);
        for (prime, (out, component)) in
            poly.components_mut().zip(coefficients.chunks(self.degree)).enumerate()
        {
            self.forward(prime, component, self.primes[prime], out);
        }
        poly
    }

    /// The first data primes, then the key prime, by index.
    pub(crate) fn key_primes(&self, data_primes: usize) -> Vec<usize> {
        (0..data_primes).chain([self.data_primes()]).collect()
    }

    /// One component of a polynomial's residues.
    pub(crate) fn component<'a>(&self, residues: &'a [u64], prime: usize) -> &'a [u64] {
        &residues[prime * self.degree..][..self.degree]
    }

    /// The primes with these indices.
    pub(crate) fn moduli(&self, primes: &[usize]) -> Vec<u64> {
        primes.iter().map(|&prime| self.primes[prime]).collect()
    }

    pub(crate) fn prime_bits(&self) -> u32 {
        self.primes[0].ilog2() + 1
    }

    /// The `g` for which `X -> X^g` moves the slots this way.
    pub fn galois_element(&self, rotation: Rotation) -> usize {
        match rotation {
            Rotation::Left(slots) => (0..slots).fold(1, |power, _| power * 3 % (2 * self.degree)),
            Rotation::Swap => 2 * self.degree - 1,
        }
    }

    /// For each evaluation after a rotation, the one that it was before.
    pub(crate) fn permutation(&self, rotation: Rotation) -> Vec<u16> {
        let (element, degree) = (self.galois_element(rotation), self.degree);
        let origin =
            |index| reverse((2 * reverse(index, degree) + 1) * element % (2 * degree) / 2, degree);
        (0..degree).map(|index| origin(index) as u16).collect()
    }
}

/// Scaling a plaintext divides by its modulus, modulo each prime. The last one is the keys'.
pub(crate) fn check_plain_modulus(primes: &[u64], t: u64) -> Result<(), Error> {
    let data_primes = &primes[..primes.len() - 1];
    let has_room = t < data_primes.iter().fold(1u64, |product, &q| product.saturating_mul(q));
    let fits =
        (2..1 << 48).contains(&t) && has_room && primes.iter().all(|&q| !t.is_multiple_of(q));
    let fault =
        "a plaintext modulus must be below 2^48 and the ciphertexts' own, and coprime to that";
    if fits { Ok(()) } else { Err(Error::Parameters { fault }) }
}
