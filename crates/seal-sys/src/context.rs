//! One set of BFV parameters, and the operations under it.

use cxx::SharedPtr;
use zeroize::Zeroizing;

use crate::ring::Ring;
use crate::{Decryptor, KeyUse, Result, SecretKey, SwitchingKey, ffi, filled};

/// BFV parameters with 128-bit security.
///
/// No operation re-randomises its result, which may even be a ciphertext of all zeros.
pub struct Context {
    seal: SharedPtr<ffi::Context>,
    ring: Ring,
}

impl Context {
    /// `primes` are the data primes and then the special prime of key switching. The plain modulus
    /// has up to 60 bits, and need not allow batching.
    pub fn new(degree: usize, primes: &[u64], plain_modulus: u64) -> Result<Self> {
        let seal = ffi::new_context(degree, primes, plain_modulus)?;
        Ok(Self { seal, ring: Ring { degree, primes: primes.to_vec(), plain_modulus } })
    }

    /// Samples a secret, seeded by the operating system.
    pub fn secret_key(&self) -> Result<SecretKey> {
        let mut residues = Zeroizing::new(vec![0; self.ring.key_poly_len()]);
        self.seal.secret_key(&mut residues)?;
        Ok(SecretKey(residues))
    }

    /// The key whose [`residues`](SecretKey::residues) these are.
    pub fn secret_key_from(&self, residues: &[u64]) -> Result<SecretKey> {
        self.ring.check_secret(residues)?;
        Ok(SecretKey(Zeroizing::new(residues.to_vec())))
    }

    /// A fresh `(-(a * s + e), a)`.
    pub fn public_key(&self, key: &SecretKey) -> Result<Vec<u64>> {
        let secret = self.secret(key)?;
        filled(2 * secret.len(), |out| self.seal.public_key(secret, out))
    }

    /// A fresh key for `X -> X^element`: for each data prime, two polynomials.
    pub fn galois_key(&self, key: &SecretKey, element: u32) -> Result<Vec<u64>> {
        let secret = self.secret(key)?;
        let length = self.ring.switching_polys() * secret.len();
        filled(length, |out| self.seal.galois_key(secret, element, out))
    }

    /// A fresh relinearisation key: for each data prime, two polynomials.
    pub fn relin_key(&self, key: &SecretKey) -> Result<Vec<u64>> {
        let secret = self.secret(key)?;
        filled(self.ring.switching_polys() * secret.len(), |out| self.seal.relin_key(secret, out))
    }

    /// Prepares to decrypt under `key`.
    pub fn decryptor(&self, key: &SecretKey) -> Result<Decryptor> {
        self.ring.check_secret(key.residues())?;
        Ok(Decryptor::new(self.seal.clone(), self.ring.clone(), key.clone()))
    }

    /// The three-polynomial product of two ciphertexts over the same primes.
    pub fn multiply(&self, left: &[u64], right: &[u64]) -> Result<Vec<u64>> {
        let poly_len = self.ring.check_ciphertext(left, 2)?;
        self.ring.check_ciphertext(right, 2)?;
        filled(3 * poly_len, |out| self.seal.multiply(left, right, out))
    }

    /// The product of a ciphertext with itself, faster than [`multiply`](Self::multiply).
    pub fn square(&self, ciphertext: &[u64]) -> Result<Vec<u64>> {
        let poly_len = self.ring.check_ciphertext(ciphertext, 2)?;
        filled(3 * poly_len, |out| self.seal.square(ciphertext, out))
    }

    /// Divides a two-polynomial ciphertext by its last prime, and drops that prime.
    pub fn mod_switch(&self, ciphertext: &[u64]) -> Result<Vec<u64>> {
        let poly_len = self.ring.check_ciphertext(ciphertext, 2)?;
        filled(2 * (poly_len - self.ring.degree), |out| self.seal.mod_switch(ciphertext, out))
    }

    fn secret<'a>(&self, key: &'a SecretKey) -> Result<&'a [u64]> {
        self.ring.check_secret(key.residues())?;
        Ok(key.residues())
    }
}

/// SEAL's reference operations, as an oracle for tests and a baseline for benchmarks. Their time
/// may depend on a plaintext, and their copies of it are not wiped.
impl Context {
    /// The coefficients whose slots are these, in SEAL's order of two rows.
    pub fn encode(&self, slots: &[u64]) -> Result<Vec<u64>> {
        self.ring.check_plain(slots)?;
        filled(self.ring.degree, |out| self.seal.encode(slots, out))
    }

    /// Undoes [`encode`](Self::encode).
    pub fn decode(&self, coefficients: &[u64]) -> Result<Vec<u64>> {
        self.ring.check_plain(coefficients)?;
        filled(self.ring.degree, |out| self.seal.decode(coefficients, out))
    }

    /// Encrypts under the secret key, over all data primes.
    pub fn encrypt(&self, key: &SecretKey, coefficients: &[u64]) -> Result<Vec<u64>> {
        let secret = self.secret(key)?;
        self.ring.check_plain(coefficients)?;
        let length = 2 * self.ring.data_primes().len() * self.ring.degree;
        filled(length, |out| self.seal.encrypt(secret, coefficients, out))
    }

    /// The product of a two-polynomial ciphertext and a plaintext.
    pub fn multiply_plain(&self, ciphertext: &[u64], coefficients: &[u64]) -> Result<Vec<u64>> {
        self.ring.check_ciphertext(ciphertext, 2)?;
        self.ring.check_plain(coefficients)?;
        filled(ciphertext.len(), |out| self.seal.multiply_plain(ciphertext, coefficients, out))
    }

    /// Takes in what [`galois_key`](Self::galois_key) or [`relin_key`](Self::relin_key) returned.
    pub fn switching_key(&self, residues: &[u64], key_use: KeyUse) -> Result<SwitchingKey> {
        self.ring.check_switching_key(residues)?;
        Ok(SwitchingKey(match key_use {
            KeyUse::Galois(element) => self.seal.import_galois_key(residues, element)?,
            KeyUse::Relinearize => self.seal.import_relin_key(residues)?,
        }))
    }

    /// Applies the key's automorphism. Element 3 rotates both rows left by one slot, and
    /// `2 * degree - 1` swaps them.
    pub fn apply_galois(&self, ciphertext: &[u64], key: &SwitchingKey) -> Result<Vec<u64>> {
        self.ring.check_ciphertext(ciphertext, 2)?;
        filled(ciphertext.len(), |out| self.seal.apply_galois(ciphertext, &key.0, out))
    }

    /// Brings a three-polynomial ciphertext back to two.
    pub fn relinearize(&self, product: &[u64], key: &SwitchingKey) -> Result<Vec<u64>> {
        let poly_len = self.ring.check_ciphertext(product, 3)?;
        filled(2 * poly_len, |out| self.seal.relinearize(product, &key.0, out))
    }
}
