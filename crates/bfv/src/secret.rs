//! The key holder's side: encrypting and decrypting.

use rand::{CryptoRng, RngExt};
use zeroize::Zeroize;

use crate::bits;
use crate::error::Error;
use crate::format::ReplyFormat;
use crate::poly::Poly;
use crate::ring::Ring;
use crate::sample::{self, ERROR_MODULUS, Seed};

/// A ternary secret from SEAL's key generator. Wiped on drop.
pub struct SecretKey(pub(crate) seal_sys::SecretKey);

/// A fresh encryption of zero: the slow part of encrypting, which needs no plaintext.
///
/// Two messages under one of these would differ by their plaintexts, so it cannot be copied, and
/// encrypting consumes it:
///
/// ```compile_fail,E0382
/// # use silentwood_bfv::{FreshZero, Ring};
/// fn twice(ring: &Ring, zero: FreshZero, plaintext: &[u64]) {
///     zero.encrypt(ring, plaintext, 65537, 3);
///     zero.encrypt(ring, plaintext, 65537, 3);
/// }
/// ```
pub struct FreshZero {
    pub(crate) seed: Seed,
    pub(crate) body: Poly,
}

/// Decrypts replies of one format.
pub struct Decryptor {
    seal: seal_sys::Decryptor,
    format: ReplyFormat,
    /// The fewest primes that hold a reply with bits to spare.
    primes: Vec<u64>,
    degree: usize,
}

impl SecretKey {
    /// Samples a key.
    pub fn generate(ring: &Ring) -> Result<Self, Error> {
        Ok(Self(ring.seal.secret_key()?))
    }

    /// The key whose [`residues`](Self::residues) these are.
    pub fn from_residues(ring: &Ring, residues: &[u64]) -> Result<Self, Error> {
        Ok(Self(ring.seal.secret_key_from(residues)?))
    }

    /// Its evaluations modulo every prime.
    pub fn residues(&self) -> &[u64] {
        self.0.residues()
    }

    /// Encrypts zero modulo the first `primes` primes.
    pub fn zero(&self, ring: &Ring, primes: usize, rng: &mut impl CryptoRng) -> FreshZero {
        let seed: Seed = rng.random();
        let mask = sample::uniform(&seed, ring.degree, &ring.primes[..primes]);
        let mut error = sample::error(ring.degree, rng);
        let (mut body, mut lifted) =
            (Poly::scratch(ring.degree, primes), Poly::scratch(ring.degree, 1));
        for (prime, (body, &q)) in body.limbs_mut().zip(&ring.primes).enumerate() {
            ring.dot(prime, [body], &[(mask.limb(prime), [self.limb(ring, prime)])]);
            ring.forward(prime, &error, ERROR_MODULUS, &mut lifted);
            ring.kernel.combine(q, body, q - 1, &[(&lifted, 1)]);
        }
        // With the ciphertext, its error gives the key away.
        error.zeroize();
        lifted.zeroize();
        FreshZero { seed, body }
    }

    /// Prepares to decrypt replies.
    pub fn decryptor(&self, ring: &Ring, format: ReplyFormat) -> Result<Decryptor, Error> {
        let count = (format.bits[1] + 8).div_ceil(ring.prime_bits()) as usize;
        let context = seal_sys::Context::new(ring.degree, &ring.primes, format.plain_modulus)?;
        let primes = ring.primes[..count].to_vec();
        Ok(Decryptor { seal: context.decryptor(&self.0)?, format, primes, degree: ring.degree })
    }

    pub(crate) fn limb(&self, ring: &Ring, prime: usize) -> &[u64] {
        &self.0.residues()[prime * ring.degree..][..ring.degree]
    }
}

impl FreshZero {
    /// The seed of its mask, which is public. The wire form starts with it.
    pub fn seed(&self) -> Seed {
        self.seed
    }

    /// The wire form of a plaintext's encryption, modulo no more primes than the zero has.
    pub fn encrypt(
        self,
        ring: &Ring,
        coefficients: &[u64],
        plain_modulus: u64,
        primes: usize,
    ) -> Vec<u8> {
        let mut body = self.body;
        if primes < body.primes() {
            body = Poly::copy(ring.degree, &body[..primes * ring.degree]);
        }
        ring.add_scaled(&mut body, coefficients, plain_modulus);
        ring.write_seeded(&self.seed, &body)
    }
}

impl Decryptor {
    /// The coefficients that a reply carries. Any bytes of the right length decrypt to something,
    /// so whether this fails says nothing about the key.
    pub fn decrypt(&self, reply: &[u8]) -> Result<Vec<u64>, Error> {
        let ReplyFormat { bits: widths, coefficients, .. } = self.format;
        if reply.len() != self.format.len(self.degree) {
            return Err(Error::Malformed { fault: "a ciphertext has the wrong size" });
        }
        let (body, mask) = reply.split_at(bits::packed_len(coefficients, widths[0]));
        let mut residues = Poly::scratch(self.degree, 2 * self.primes.len());
        residues.fill(0);
        let (body_residues, mask_residues) = residues.split_at_mut(self.degree * self.primes.len());
        self.widen(body, widths[0], coefficients, body_residues);
        self.widen(mask, widths[1], self.degree, mask_residues);

        let mut plaintext = self.seal.decrypt(&residues)?;
        plaintext.truncate(coefficients);
        Ok(plaintext)
    }

    /// Scales `count` packed numbers from modulo `2^width` to modulo the product of the primes.
    fn widen(&self, packed: &[u8], width: u32, count: usize, out: &mut [u64]) {
        let modulus: u128 = self.primes.iter().map(|&q| u128::from(q)).product();
        let (whole, fraction) = (modulus >> width, modulus & ((1 << width) - 1));
        let mut values = vec![0; count];
        bits::unpack(packed, width, &mut values);
        for (limb, &q) in out.chunks_mut(self.degree).zip(&self.primes) {
            for (residue, &value) in limb.iter_mut().zip(&values) {
                let scaled = whole * u128::from(value) + ((fraction * u128::from(value)) >> width);
                *residue = (scaled % u128::from(q)) as u64;
            }
        }
    }
}
