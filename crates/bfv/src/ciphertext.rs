//! Ciphertexts, their seeded wire form, and their linear operations.

use rand::{CryptoRng, RngExt};
use zeroize::Zeroize;

use crate::bits;
use crate::error::Error;
use crate::poly::Poly;
use crate::ring::Ring;
use crate::sample::{self, ERROR_MODULUS, Seed};
use crate::tally::Work;

/// A body and a mask, as evaluations: `body + mask * secret` is the scaled plaintext plus noise.
#[derive(Clone)]
pub struct Ciphertext(pub(crate) [Poly; 2]);

impl Ciphertext {
    /// The primes of its modulus.
    pub fn primes(&self) -> usize {
        self.0[0].primes()
    }

    /// The half that depends on the plaintext.
    pub fn body(&self) -> &Poly {
        &self.0[0]
    }
}

impl Ring {
    /// The size of a ciphertext whose mask has a seed, modulo `primes` primes.
    pub fn seeded_len(&self, primes: usize) -> usize {
        size_of::<Seed>() + bits::packed_len(primes * self.degree, self.prime_bits())
    }

    /// Reads such a ciphertext, from anyone.
    pub fn read(&self, bytes: &[u8], primes: usize) -> Result<Ciphertext, Error> {
        self.read_seeded(bytes, &self.primes[..primes]).map(Ciphertext)
    }

    /// The ciphertext with this seed's mask and a body of zero.
    pub fn mask_alone(&self, seed: &Seed) -> Ciphertext {
        let primes = self.data_primes();
        let mut body = Poly::scratch(self.degree, primes);
        body.fill(0);
        Ciphertext([body, sample::uniform(seed, self.degree, &self.primes[..primes])])
    }

    /// The seed of a fresh mask, and the body that makes it an encryption of zero under a secret's
    /// residues, modulo the primes with these indices.
    pub(crate) fn seeded_zero(
        &self,
        secret: &[u64],
        primes: &[usize],
        rng: &mut impl CryptoRng,
    ) -> (Seed, Poly) {
        let seed: Seed = rng.random();
        let mask = sample::uniform(&seed, self.degree, &self.moduli(primes));
        let mut error = sample::error(self.kernel, self.degree, rng);
        let (mut body, mut lifted) =
            (Poly::scratch(self.degree, primes.len()), Poly::scratch(self.degree, 1));
        for ((body, mask), &prime) in
            body.components_mut().zip(mask.chunks(self.degree)).zip(primes)
        {
            let q = self.primes[prime];
            self.dot(prime, [body], &[(mask, [self.component(secret, prime)])]);
            self.forward(prime, &error, ERROR_MODULUS, &mut lifted);
            self.kernel.combine(q, body, q - 1, &[(&lifted, 1)]);
        }
        // With the ciphertext, its error gives the key away.
        error.zeroize();
        lifted.zeroize();
        (seed, body)
    }

    /// The wire form: the seed of the mask, then the body's residues.
    pub(crate) fn write_seeded(&self, seed: &Seed, body: &[u64]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.seeded_len(body.len() / self.degree) + 8);
        bytes.extend(seed);
        bits::pack(body, self.prime_bits(), &mut bytes);
        bytes
    }

    pub(crate) fn read_seeded(&self, bytes: &[u8], primes: &[u64]) -> Result<[Poly; 2], Error> {
        let whole =
            bytes.split_first_chunk().filter(|_| bytes.len() == self.seeded_len(primes.len()));
        let (seed, packed) =
            whole.ok_or(Error::Malformed { fault: "a ciphertext has the wrong size" })?;
        Ok([self.read_poly(packed, primes)?, sample::uniform(seed, self.degree, primes)])
    }

    pub(crate) fn read_poly(&self, packed: &[u8], primes: &[u64]) -> Result<Poly, Error> {
        let mut poly = Poly::scratch(self.degree, primes.len());
        bits::unpack(packed, self.prime_bits(), &mut poly);
        // The top bit of a difference is set if the residue is too large.
        let excess = |(component, q): (&mut [u64], &u64)| {
            component.iter().fold(0, |excess, &residue| excess | (q - 1).wrapping_sub(residue))
        };
        if poly.components_mut().zip(primes).map(excess).any(|excess| excess >> 63 == 1) {
            return Err(Error::Malformed { fault: "a residue is not below its prime" });
        }
        Ok(poly)
    }

    /// The sum of no ciphertexts, which hides nothing.
    pub fn empty_sum(&self, primes: usize) -> Ciphertext {
        let mut polys = [(); 2].map(|()| Poly::scratch(self.degree, primes));
        polys.iter_mut().for_each(|poly| poly.fill(0));
        Ciphertext(polys)
    }

    /// Adds another ciphertext.
    pub fn add_to(&self, sum: &mut Ciphertext, other: &Ciphertext) {
        self.tally.add(Work::Addition, 1);
        sum.0.iter_mut().zip(&other.0).for_each(|(sum, other)| self.add(sum, other));
    }

    /// Adds a ciphertext whose mask is zero.
    pub fn add_body(&self, sum: &mut Ciphertext, body: &Poly) {
        self.add(&mut sum.0[0], body);
    }

    /// Adds a plaintext, given by its coefficients modulo the slot modulus.
    pub fn add_plain(&self, sum: &mut Ciphertext, coefficients: &[u64]) {
        self.add_scaled(&mut sum.0[0], coefficients, self.slot_modulus());
    }

    /// Adds the same value to every slot.
    pub fn add_constant(&self, sum: &mut Ciphertext, value: u32) {
        let mut coefficients = vec![0; self.degree];
        coefficients[0] = value.into();
        self.add_plain(sum, &coefficients);
    }

    /// The sum of lifted plaintexts times ciphertexts, with one reduction for many products.
    pub fn multiply_accumulate(&self, terms: &[(&Poly, &Ciphertext)]) -> Ciphertext {
        self.tally.add(Work::Product, terms.len());
        self.tally.add(Work::Addition, terms.len() - 1);
        let mut sums = [(); 2].map(|()| Poly::scratch(self.degree, terms[0].0.primes()));
        let [body, mask] = &mut sums;
        for (prime, outs) in body.components_mut().zip(mask.components_mut()).enumerate() {
            let components = terms.iter().map(|(plain, factor)| {
                (plain.component(prime), factor.0.each_ref().map(|poly| poly.component(prime)))
            });
            self.dot(prime, outs.into(), &components.collect::<Vec<_>>());
        }
        Ciphertext(sums)
    }

    /// A ciphertext in SEAL's form: the coefficients of its body, then those of its mask.
    #[cfg(any(feature = "seal", feature = "instruments"))]
    pub fn export(&self, ciphertext: &Ciphertext) -> Vec<u64> {
        let [body, mask] = ciphertext.0.clone().map(|poly| self.to_coefficients(poly));
        [&body[..], &mask[..]].concat()
    }
}
