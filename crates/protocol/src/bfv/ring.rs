//! The ring, and the ways into and out of it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use silentwood_core::linear::{MODULUS, Rotation};
use silentwood_core::round::leaves::inverse;

use super::Poly;
use crate::Error;
use crate::kernel::{Kernel, Term, Transform, multiply};

/// Polynomials modulo `X^degree + 1` and some primes, of which the last is for keys only.
pub struct Ring {
    pub(super) degree: usize,
    pub(super) primes: Vec<u64>,
    pub(super) kernel: Kernel,
    pub(super) seal: seal_sys::Context,
    transforms: Vec<Transform>,
    slot_transform: Transform,
    /// The evaluation that holds each slot.
    pub(super) slot_order: Vec<u32>,
    counters: [AtomicUsize; 2],
    operations: Mutex<Operations>,
}

/// The passes over a limb that a ring has made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    /// Number-theoretic transforms.
    pub transforms: usize,
    /// Products of two limbs.
    pub products: usize,
}

/// The operations on whole ciphertexts that a ring has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operations {
    /// Sums of two ciphertexts.
    pub additions: usize,
    /// Products of a plaintext and a ciphertext.
    pub products: usize,
    /// Rotations that decompose their ciphertext themselves.
    pub rotations: usize,
    /// Rotations of a ciphertext that was hoisted.
    pub hoisted_rotations: usize,
    /// Decompositions that hoisted rotations share.
    pub hoists: usize,
}

impl Ring {
    /// A ring with `primes` primes for data and one more for keys. SEAL refuses it below 128-bit
    /// security.
    pub fn new(
        kernel: Kernel,
        degree: usize,
        primes: usize,
        prime_bits: u32,
    ) -> Result<Self, Error> {
        Self::with_slot_modulus(kernel, degree, primes, prime_bits, MODULUS.into())
    }

    /// The same with slots modulo another prime, below 2^48 and 1 modulo `2 * degree`.
    pub fn with_slot_modulus(
        kernel: Kernel,
        degree: usize,
        primes: usize,
        prime_bits: u32,
        slot_modulus: u64,
    ) -> Result<Self, Error> {
        let mut primes = seal_sys::primes(degree, &vec![prime_bits; primes + 1])?;
        // Switching keys adds the least noise if their prime is the largest.
        primes.sort_unstable();
        let generated = std::iter::successors(Some(1), |&power| Some(power * 3 % (2 * degree)))
            .take(degree / 2);
        let exponents = generated.clone().chain(generated.map(|power| 2 * degree - power));
        Ok(Self {
            degree,
            kernel,
            seal: seal_sys::Context::new(degree, &primes, slot_modulus)?,
            transforms: primes
                .iter()
                .map(|&q| Transform::new(kernel, degree, q))
                .collect::<Result<_, _>>()?,
            slot_transform: Transform::new(kernel, degree, slot_modulus)?,
            slot_order: exponents.map(|exponent| reverse(exponent / 2, degree) as u32).collect(),
            primes,
            counters: Default::default(),
            operations: Default::default(),
        })
    }

    /// The coefficients in a polynomial, and the slots.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// The primes of a fresh ciphertext.
    pub fn data_primes(&self) -> usize {
        self.primes.len() - 1
    }

    /// The prime that slots are reduced by.
    pub fn slot_modulus(&self) -> u64 {
        self.slot_transform.q
    }

    /// SEAL's context for this ring and the slot modulus.
    pub fn seal(&self) -> &seal_sys::Context {
        &self.seal
    }

    /// The work done so far.
    pub fn counts(&self) -> Counts {
        let [transforms, products] = self.counters.each_ref().map(|counter| counter.load(Relaxed));
        Counts { transforms, products }
    }

    /// The operations since the last call.
    pub fn take_operations(&self) -> Operations {
        std::mem::take(&mut self.operations())
    }

    pub(super) fn operations(&self) -> MutexGuard<'_, Operations> {
        self.operations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The coefficients of the plaintext with these slots, and zero in the others.
    pub fn encode_sparse(&self, slots: impl Iterator<Item = (usize, impl Into<u64>)>) -> Poly {
        let mut values = Poly::scratch(self.degree, 1);
        let evaluations = &mut values[..];
        evaluations.fill(0);
        slots.for_each(|(slot, value)| evaluations[self.slot_order[slot] as usize] = value.into());
        self.counters[0].fetch_add(1, Relaxed);
        self.slot_transform.inverse(evaluations);
        values
    }

    /// The coefficients of the plaintext with these slots.
    pub fn encode(&self, slots: &[u32]) -> Poly {
        self.encode_sparse(slots.iter().copied().enumerate())
    }

    /// The same for a slot modulus of any width.
    pub fn encode_wide(&self, slots: &[u64]) -> Poly {
        self.encode_sparse(slots.iter().copied().enumerate())
    }

    /// The slots of a plaintext.
    pub fn decode(&self, coefficients: &[u64]) -> Vec<u32> {
        self.decode_as(coefficients, |value| value as u32)
    }

    /// The same for a slot modulus of any width.
    pub fn decode_wide(&self, coefficients: &[u64]) -> Vec<u64> {
        self.decode_as(coefficients, |value| value)
    }

    fn decode_as<T>(&self, coefficients: &[u64], convert: impl Fn(u64) -> T) -> Vec<T> {
        let mut values = Poly::scratch(self.degree, 1);
        let evaluations = &mut values[..];
        self.counters[0].fetch_add(1, Relaxed);
        self.slot_transform.forward(coefficients, self.slot_modulus(), evaluations);
        self.slot_order.iter().map(|&index| convert(evaluations[index as usize])).collect()
    }

    /// A polynomial with small coefficients, given modulo `modulus`, as evaluations modulo the first
    /// `primes` primes: the form in which a plaintext multiplies.
    pub fn lift(&self, coefficients: &[u64], modulus: u64, primes: usize) -> Poly {
        let mut poly = Poly::scratch(self.degree, primes);
        for (prime, limb) in poly.limbs_mut().enumerate() {
            self.forward(prime, coefficients, modulus, limb);
        }
        poly
    }

    /// Adds a plaintext modulo `t` to the first polynomial of a ciphertext.
    ///
    /// It is scaled to `round(Q m / t)`, which is `(Q m - [Q m]_t) / t` and so `-[Q m]_t / t` modulo
    /// each prime of `Q`.
    pub fn add_scaled(&self, body: &mut Poly, coefficients: &[u64], t: u64) {
        let primes = &self.primes[..body.primes()];
        let (mut remainder, mut lifted) =
            (Poly::scratch(self.degree, 1), Poly::scratch(self.degree, 1));
        let q_mod_t = primes.iter().fold(1, |product, &q| multiply(product, q, t));
        self.kernel.combine(t, &mut remainder, 0, &[(coefficients, q_mod_t)]);
        for (prime, (limb, &q)) in body.limbs_mut().zip(primes).enumerate() {
            self.forward(prime, &remainder, t, &mut lifted);
            self.kernel.combine(q, limb, 1, &[(&lifted, q - inverse(t, q))]);
        }
    }

    /// Adds `other`, or its first limbs.
    pub fn add(&self, sum: &mut Poly, other: &Poly) {
        for (prime, limb) in sum.limbs_mut().enumerate() {
            self.kernel.combine(self.primes[prime], limb, 1, &[(other.limb(prime), 1)]);
        }
    }

    pub(super) fn forward(
        &self,
        prime: usize,
        coefficients: &[u64],
        modulus: u64,
        out: &mut [u64],
    ) {
        self.counters[0].fetch_add(1, Relaxed);
        self.transforms[prime].forward(coefficients, modulus, out);
    }

    pub(super) fn inverse(&self, prime: usize, limb: &mut [u64]) {
        self.counters[0].fetch_add(1, Relaxed);
        self.transforms[prime].inverse(limb);
    }

    pub(super) fn dot<const W: usize>(
        &self,
        prime: usize,
        outs: [&mut [u64]; W],
        terms: &[Term<W>],
    ) {
        self.counters[1].fetch_add(W * terms.len(), Relaxed);
        self.kernel.dot(self.primes[prime], outs, terms);
    }

    /// Turns evaluations into coefficients.
    pub(super) fn to_coefficients(&self, mut poly: Poly) -> Poly {
        poly.limbs_mut().enumerate().for_each(|(prime, limb)| self.inverse(prime, limb));
        poly
    }

    /// Turns coefficients into evaluations.
    pub(super) fn to_evaluations(&self, coefficients: &[u64]) -> Poly {
        let mut poly = Poly::scratch(self.degree, coefficients.len() / self.degree);
        for (prime, (out, limb)) in
            poly.limbs_mut().zip(coefficients.chunks(self.degree)).enumerate()
        {
            self.forward(prime, limb, self.primes[prime], out);
        }
        poly
    }

    pub(super) fn prime_bits(&self) -> u32 {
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
    pub(super) fn permutation(&self, rotation: Rotation) -> Vec<u16> {
        let (element, degree) = (self.galois_element(rotation), self.degree);
        let origin =
            |index| reverse((2 * reverse(index, degree) + 1) * element % (2 * degree) / 2, degree);
        (0..degree).map(|index| origin(index) as u16).collect()
    }
}

fn reverse(index: usize, degree: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - degree.ilog2())
}
