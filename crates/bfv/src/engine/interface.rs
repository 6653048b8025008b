//! What an engine must do.

use crate::error::Error;
use crate::linear::Rotation;
use crate::ring::Ring;

/// A ternary secret `s`, wiped on drop, with the code that works on it. Keys and ciphertexts of one
/// engine serve any other.
pub trait Engine: Sized {
    /// What decrypts for one plaintext modulus.
    type Decryptor;

    fn generate(ring: &Ring) -> Result<Self, Error>;

    /// From residues that have been checked.
    fn from_residues(ring: &Ring, residues: &[u64]) -> Result<Self, Error>;

    /// Its evaluations modulo every prime.
    fn residues(&self) -> &[u64];

    /// The wire form of an encryption of zero modulo the data primes.
    fn public_key(&self, ring: &Ring) -> Result<Vec<u8>, Error>;

    /// The wire forms of the first `primes` digits of the key that switches from `s` rotated, or
    /// without a rotation from `s^2`. Each is modulo that many data primes and the key prime `p`.
    /// Digit `i` encrypts `p` times that secret modulo prime `i`, and zero modulo the others.
    fn switching_key(
        &self,
        ring: &Ring,
        rotation: Option<Rotation>,
        primes: usize,
    ) -> Result<Vec<Vec<u8>>, Error>;

    fn decryptor(&self, ring: &Ring, plain_modulus: u64) -> Result<Self::Decryptor, Error>;

    /// The plaintext of a body and a mask, as coefficients modulo the first few primes.
    fn decrypt(decryptor: &Self::Decryptor, ciphertext: &[u64]) -> Result<Vec<u64>, Error>;
}
