//! Ciphertexts, their seeded wire form, and their linear operations.

use silentwood_core::linear::MODULUS;

use super::sample::{self, Seed};
use super::{Poly, Ring, bits};
use crate::Error;

/// A body and a mask, as evaluations: `body + mask * secret` is the scaled plaintext plus noise.
#[derive(Clone)]
pub struct Ciphertext(pub(super) [Poly; 2]);

impl Ciphertext {
    /// The primes of its modulus.
    pub fn primes(&self) -> usize {
        self.0[0].primes()
    }
}

impl Ring {
    /// The size of a client's ciphertext modulo `primes` primes.
    pub fn seeded_len(&self, primes: usize) -> usize {
        size_of::<Seed>() + bits::packed_len(primes * self.degree, self.prime_bits())
    }

    /// Reads a client's ciphertext.
    pub fn read(&self, bytes: &[u8], primes: usize) -> Result<Ciphertext, Error> {
        self.read_seeded(bytes, &self.primes[..primes]).map(Ciphertext)
    }

    /// The wire form: the seed of the mask, then the body's residues.
    pub(super) fn write_seeded(&self, seed: &Seed, body: &[u64]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.seeded_len(body.len() / self.degree) + 8);
        bytes.extend(seed);
        bits::pack(body, self.prime_bits(), &mut bytes);
        bytes
    }

    pub(super) fn read_seeded(&self, bytes: &[u8], primes: &[u64]) -> Result<[Poly; 2], Error> {
        let whole =
            bytes.split_first_chunk().filter(|_| bytes.len() == self.seeded_len(primes.len()));
        let (seed, packed) =
            whole.ok_or(Error::Malformed { fault: "a ciphertext has the wrong size" })?;
        let mut body = Poly::scratch(self.degree, primes.len());
        bits::unpack(packed, self.prime_bits(), &mut body);
        if body.limbs_mut().zip(primes).any(|(limb, q)| limb.iter().any(|residue| residue >= q)) {
            return Err(Error::Malformed { fault: "a residue is not below its prime" });
        }
        Ok([body, sample::uniform(seed, self.degree, primes)])
    }

    /// Adds another ciphertext.
    pub fn add_to(&self, sum: &mut Ciphertext, other: &Ciphertext) {
        sum.0.iter_mut().zip(&other.0).for_each(|(sum, other)| self.add(sum, other));
    }

    /// Adds a plaintext, given by its coefficients modulo the slot modulus.
    pub fn add_plain(&self, sum: &mut Ciphertext, coefficients: &[u64]) {
        self.add_scaled(&mut sum.0[0], coefficients, MODULUS.into());
    }

    /// Adds the same value to every slot.
    pub fn add_constant(&self, sum: &mut Ciphertext, value: u32) {
        let mut coefficients = vec![0; self.degree];
        coefficients[0] = value.into();
        self.add_plain(sum, &coefficients);
    }

    /// The sum of lifted plaintexts times ciphertexts, with one reduction for many products.
    pub fn multiply_accumulate(&self, terms: &[(&Poly, &Ciphertext)]) -> Ciphertext {
        let primes = terms[0].0.primes();
        let [mut body, mut mask] = [(); 2].map(|()| Poly::scratch(self.degree, primes));
        for (prime, (body, mask)) in body.limbs_mut().zip(mask.limbs_mut()).enumerate() {
            let limbs = terms.iter().map(|(plain, cipher)| {
                (plain.limb(prime), cipher.0.each_ref().map(|poly| poly.limb(prime)))
            });
            self.dot(prime, [body, mask], &limbs.collect::<Vec<_>>());
        }
        Ciphertext([body, mask])
    }

    /// A ciphertext in SEAL's form.
    pub fn export(&self, ciphertext: &Ciphertext) -> Vec<u64> {
        let [body, mask] = ciphertext.0.clone().map(|poly| self.to_coefficients(poly));
        [&body[..], &mask[..]].concat()
    }
}
