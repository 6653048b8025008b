//! Keys and decryption by SEAL.

use rand::RngExt;
use seal_sys::{Context, Decryptor, SecretKey};
use zeroize::{Zeroize, Zeroizing};

use super::interface::Engine;
use crate::error::Error;
use crate::linear::Rotation;
use crate::poly::Poly;
use crate::random::rng;
use crate::ring::Ring;
use crate::sample::{self, Seed};

impl Engine for SecretKey {
    type Decryptor = Decryptor;

    fn generate(ring: &Ring) -> Result<Self, Error> {
        Ok(ring.seal.secret_key()?)
    }

    fn from_residues(ring: &Ring, residues: &[u64]) -> Result<Self, Error> {
        Ok(ring.seal.secret_key_from(residues)?)
    }

    fn residues(&self) -> &[u64] {
        SecretKey::residues(self)
    }

    fn public_key(&self, ring: &Ring) -> Result<Vec<u8>, Error> {
        let key = Zeroizing::new(ring.seal.public_key(self)?);
        Ok(reseed(ring, self, &key, &Vec::from_iter(0..ring.data_primes())))
    }

    fn switching_key(
        &self,
        ring: &Ring,
        rotation: Option<Rotation>,
        primes: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let key = Zeroizing::new(match rotation {
            Some(rotation) => ring.seal.galois_key(self, ring.galois_element(rotation) as u32)?,
            None => ring.seal.relin_key(self)?,
        });
        let digits = key.chunks(2 * ring.primes.len() * ring.degree).take(primes);
        Ok(digits.map(|digit| reseed(ring, self, digit, &ring.key_primes(primes))).collect())
    }

    fn decryptor(&self, ring: &Ring, plain_modulus: u64) -> Result<Decryptor, Error> {
        Ok(Context::new(ring.degree, &ring.primes, plain_modulus)?.decryptor(self)?)
    }

    fn decrypt(decryptor: &Decryptor, ciphertext: &[u64]) -> Result<Vec<u64>, Error> {
        Ok(decryptor.decrypt(ciphertext)?)
    }
}

/// The wire form of some components of one of SEAL's ciphertexts. Adding `(mask - seeded) * secret` to
/// the body swaps the mask for a seeded one, and keeps the plaintext and the error. The two forms
/// together give the secret away, so the caller wipes SEAL's.
fn reseed(ring: &Ring, secret: &SecretKey, ciphertext: &[u64], primes: &[usize]) -> Vec<u8> {
    let component = |poly: usize, prime: usize| {
        &ciphertext[(poly * ring.primes.len() + prime) * ring.degree..][..ring.degree]
    };
    let moduli = ring.moduli(primes);
    let seed: Seed = rng().random();
    let mut difference = sample::uniform(&seed, ring.degree, &moduli);
    let mut body = Poly::scratch(ring.degree, primes.len());
    for ((body, difference), (&prime, q)) in
        body.components_mut().zip(difference.components_mut()).zip(primes.iter().zip(moduli))
    {
        ring.kernel.combine(q, difference, q - 1, &[(component(1, prime), 1)]);
        ring.dot(prime, [body], &[(difference, [ring.component(secret.residues(), prime)])]);
        ring.kernel.combine(q, body, 1, &[(component(0, prime), 1)]);
    }
    difference.zeroize();
    ring.write_seeded(&seed, &body)
}
