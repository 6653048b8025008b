//! The key holder's side: encrypting and decrypting.

use rand::{CryptoRng, RngExt};
use zeroize::Zeroize;

use crate::bits;
use crate::engine::{Engine, Secret};
use crate::error::Error;
use crate::format::ReplyFormat;
use crate::kernel::Kernel;
use crate::poly::Poly;
use crate::ring::{Ring, check_plain_modulus};
use crate::sample::{self, Seed};

/// A ternary secret. Wiped on drop.
pub struct SecretKey(pub(crate) Secret);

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
    engine: <Secret as Engine>::Decryptor,
    format: ReplyFormat,
    /// The fewest primes that hold a reply with bits to spare.
    primes: Vec<u64>,
    degree: usize,
    kernel: Kernel,
}

impl SecretKey {
    /// Samples a key.
    pub fn generate(ring: &Ring) -> Result<Self, Error> {
        Secret::generate(ring).map(Self)
    }

    /// The key whose [`residues`](Self::residues) these are.
    pub fn from_residues(ring: &Ring, residues: &[u64]) -> Result<Self, Error> {
        let mut components = residues.chunks(ring.degree).zip(&ring.primes);
        if residues.len() != ring.primes.len() * ring.degree
            || components.any(|(component, q)| component.iter().any(|residue| residue >= q))
        {
            return Err(Error::Malformed { fault: "a secret key does not fit its ring" });
        }
        Secret::from_residues(ring, residues).map(Self)
    }

    /// Its evaluations modulo every prime.
    pub fn residues(&self) -> &[u64] {
        Engine::residues(&self.0)
    }

    /// Encrypts zero modulo the first `primes` primes.
    pub fn zero(&self, ring: &Ring, primes: usize, rng: &mut impl CryptoRng) -> FreshZero {
        let (seed, body) = ring.seeded_zero(self.residues(), &Vec::from_iter(0..primes), rng);
        FreshZero { seed, body }
    }

    /// What [`zero`](Self::zero) and [`FreshZero::encrypt`] do, with one transform for the error and
    /// the plaintext together.
    pub fn encrypt(
        &self,
        ring: &Ring,
        coefficients: &[u64],
        plain_modulus: u64,
        primes: usize,
        rng: &mut impl CryptoRng,
    ) -> Vec<u8> {
        let seed: Seed = rng.random();
        let mask = sample::uniform(&seed, ring.degree, &ring.primes[..primes]);
        let mut phase = ring.small_error(primes, rng);
        ring.add_scaled_coefficients(&mut phase, coefficients, plain_modulus);
        let (mut body, mut lifted) =
            (Poly::scratch(ring.degree, primes), Poly::scratch(ring.degree, 1));
        for (prime, (body, &q)) in body.components_mut().zip(&ring.primes).enumerate() {
            let secret = ring.component(self.residues(), prime);
            ring.dot(prime, [body], &[(mask.component(prime), [secret])]);
            ring.forward(prime, phase.component(prime), q, &mut lifted);
            ring.kernel.combine(q, body, q - 1, &[(&lifted, 1)]);
        }
        // With the ciphertext, its error gives the key away.
        phase.zeroize();
        lifted.zeroize();
        ring.write_seeded(&seed, &body)
    }

    /// Prepares to decrypt replies.
    pub fn decryptor(&self, ring: &Ring, format: ReplyFormat) -> Result<Decryptor, Error> {
        let count = (format.bits[1] + 8).div_ceil(ring.prime_bits()) as usize;
        check_plain_modulus(&ring.primes, format.plain_modulus)?;
        let engine = self.0.decryptor(ring, format.plain_modulus)?;
        let primes = ring.primes[..count].to_vec();
        Ok(Decryptor { engine, format, primes, degree: ring.degree, kernel: ring.kernel })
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

        let mut plaintext = Secret::decrypt(&self.engine, &residues)?;
        plaintext.truncate(coefficients);
        Ok(plaintext)
    }

    /// Scales `count` packed numbers from modulo `2^width` to modulo the product of the primes.
    fn widen(&self, packed: &[u8], width: u32, count: usize, out: &mut [u64]) {
        let modulus: u128 = self.primes.iter().map(|&q| u128::from(q)).product();
        let whole = u128::from((modulus >> width) as u64);
        let fraction = u128::from(modulus as u64 & ((1 << width) - 1));
        // The kernels take a number in pieces of 48 bits, and sixteen numbers at a time.
        let padded = count.next_multiple_of(16);
        let mut pieces = Poly::scratch(self.degree, 2);
        let (low, high) = pieces.split_at_mut(self.degree);
        let (low, high) = (&mut low[..padded], &mut high[..padded]);
        bits::unpack(packed, width, &mut low[..count]);
        low[count..].fill(0);
        for (low, high) in low.iter_mut().zip(&mut *high) {
            let scaled = whole * u128::from(*low) + ((fraction * u128::from(*low)) >> width);
            (*low, *high) = (scaled as u64 & ((1 << 48) - 1), (scaled >> 48) as u64);
        }
        for (component, &q) in out.chunks_mut(self.degree).zip(&self.primes) {
            let terms = [(&*low, 1), (&*high, (1 << 48) % q)];
            self.kernel.combine(q, &mut component[..padded], 0, &terms);
        }
    }
}
