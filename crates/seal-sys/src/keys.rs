//! Secret keys and switching keys.

use std::fmt;

use cxx::UniquePtr;
use zeroize::Zeroizing;

use crate::ffi;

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
