//! Keys, and decryption.

use std::fmt;

use cxx::UniquePtr;
use zeroize::Zeroizing;

use crate::ring::Ring;
use crate::{Result, ffi, filled};

/// A ternary secret. It serves every context with the same degree and primes, and is wiped on drop.
#[derive(Clone)]
pub struct SecretKey(pub(crate) Zeroizing<Vec<u64>>);

impl SecretKey {
    /// The secret in NTT form, over all primes.
    pub fn residues(&self) -> &[u64] {
        &self.0
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SecretKey").finish_non_exhaustive()
    }
}

/// What a switching key was generated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyUse {
    /// The automorphism `X -> X^element`.
    Galois(u32),
    /// Bringing a product back to two polynomials.
    Relinearize,
}

/// A key in the form that SEAL's own key switch takes. It belongs to the context that made it.
pub struct SwitchingKey(pub(crate) UniquePtr<ffi::SwitchingKey>);

/// Decrypts under one key. Its copy of the key and its working memory are wiped on drop.
pub struct Decryptor {
    pub(crate) seal: UniquePtr<ffi::Decryptor>,
    pub(crate) ring: Ring,
}

impl Decryptor {
    /// The plaintext coefficients of a two-polynomial ciphertext. Whether this fails never depends
    /// on the key or the plaintext: too much noise gives wrong coefficients, not an error.
    pub fn decrypt(&self, ciphertext: &[u64]) -> Result<Vec<u64>> {
        self.ring.check_ciphertext(ciphertext, 2)?;
        filled(self.ring.degree, |out| self.seal.decrypt(ciphertext, out))
    }

    /// The bits of noise that a two-polynomial ciphertext can still take. For tests only: on a
    /// peer's ciphertext, the answer and its timing leak the key.
    pub fn noise_budget(&self, ciphertext: &[u64]) -> Result<u32> {
        self.ring.check_ciphertext(ciphertext, 2)?;
        Ok(self.seal.noise_budget(ciphertext)?)
    }
}
