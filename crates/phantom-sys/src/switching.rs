//! Key switching, of many ciphertexts at once and modulo any primes, and products that end in one.
//!
//! PhantomFHE's own takes one ciphertext as coefficients, shares nothing between rotations, and
//! reads invalid memory unless it has all data primes.

use std::marker::PhantomData;
use std::ops::Range;

use crate::device::Buffer;
use crate::job::OnThread;
use crate::shim::ffi;
use crate::{Ciphertexts, Job, Result, Ring};

/// A switching key on the device, and the permutation that follows the switch.
pub struct Key {
    residues: Buffer,
    origins: Buffer,
    degree: usize,
    primes: usize,
}

/// Ciphertexts with the part of a key switch that all their rotations share.
pub struct Hoisted<'a> {
    ciphertexts: Buffer,
    count: usize,
    /// In each ciphertext. The last one is switched.
    polys: usize,
    /// By ciphertext, digit and prime, the key prime included.
    digits: Buffer,
    primes: usize,
    thread: OnThread<'a>,
}

impl Key {
    /// Uploads a key. Each of its `primes` digits is a body and a mask, modulo that many primes and
    /// then the key prime. `origins` says for each evaluation which one it was before.
    pub fn new(ring: &Ring, primes: usize, residues: &[u64], origins: &[u64]) -> Result<Self> {
        let (device, degree) = (&ring.device, ring.degree);
        assert!(residues.len() == primes * 2 * (primes + 1) * degree, "a key of another size");
        assert!(origins.len() == degree && origins.iter().all(|&origin| origin < degree as u64));
        let (residues, origins) = (device.upload(residues)?, device.upload(origins)?);
        device.stream.synchronize()?;
        Ok(Self { residues, origins, degree, primes })
    }
}

impl<'a> Job<'a> {
    /// Prepares some ciphertexts for rotations.
    pub fn hoist(&self, from: &Ciphertexts<'a>, which: Range<usize>) -> Result<Hoisted<'a>> {
        let mut copy = self.scratch(2 * which.len() * self.primes)?;
        let source = from.residues.0.slice(self.words(which.clone()));
        self.ring.device.stream.memcpy_dtod(&source, &mut copy.0)?;
        self.decompose(copy, which.len(), 2)
    }

    /// The product of the first two ciphertexts, by PhantomFHE, ready to be relinearised.
    pub fn multiply(&self, mut factors: Ciphertexts<'a>) -> Result<Hoisted<'a>> {
        assert!(
            self.primes + 1 == self.ring.primes.len(),
            "products are taken modulo all data primes"
        );
        self.data.inverse(&mut factors.residues)?;
        let mut product = self.scratch(3 * self.primes)?;
        let (from, to) = (factors.residues.address_of(self.words(0..2)), product.address());
        self.ring.multiplier()?.call(|multiplier| {
            // SAFETY: there are four polynomials to read and three to write, modulo all data primes.
            unsafe { ffi::sw_multiply(multiplier, from as *const u64, to as *mut u64) }
        })?;
        self.data.forward(&mut product)?;
        self.decompose(product, 1, 3)
    }

    /// Switches and permutes the hoisted ciphertexts, and adds them to those from number `first`.
    pub fn add_switched(
        &self,
        hoisted: &Hoisted<'a>,
        key: &'a Key,
        sums: &mut Ciphertexts<'a>,
        first: usize,
    ) -> Result<()> {
        let (kernels, primes, polys) = (&self.ring.device.kernels, self.primes, 2 * hoisted.count);
        assert!(hoisted.primes == primes && key.primes >= primes && key.degree == self.ring.degree);
        let (kept, remainders) = (self.scratch(polys * primes)?, self.scratch(polys)?);
        let arguments = [
            kept.address(),
            remainders.address(),
            hoisted.digits.address_of(0..hoisted.count * primes * (primes + 1) * key.degree),
            key.residues.address(),
            key.primes,
            self.extended.moduli.address(),
            primes,
        ];
        // SAFETY: the key has enough digits and components, and each output has its component.
        unsafe { self.launch(&kernels.multiply_by_key, polys * (primes + 1), &arguments)? };

        let remainders = self.lift(remainders, &self.key, &self.data)?;
        let arguments = [
            sums.residues.address_of(self.words(first..first + hoisted.count)),
            kept.address(),
            remainders.address(),
            hoisted.ciphertexts.address(),
            hoisted.polys,
            key.origins.address(),
            self.data.moduli.address(),
            primes,
        ];
        // SAFETY: each buffer has these polynomials, and every origin is below the degree.
        unsafe { self.launch(&kernels.add_switched, polys * primes, &arguments) }
    }

    fn decompose(&self, ciphertexts: Buffer, count: usize, polys: usize) -> Result<Hoisted<'a>> {
        let (primes, last) = (self.primes, self.scratch(count * self.primes)?);
        let arguments = [last.address(), ciphertexts.address(), polys, primes];
        // SAFETY: the callers give `count` ciphertexts of `polys` polynomials.
        unsafe { self.launch(&self.ring.device.kernels.copy_last, count * primes, &arguments)? };
        let digits = self.lift(last, &self.data, &self.extended)?;
        Ok(Hoisted { ciphertexts, count, polys, digits, primes, thread: PhantomData })
    }
}
