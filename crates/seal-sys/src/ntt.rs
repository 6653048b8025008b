//! SEAL's number-theoretic transform.

use cxx::UniquePtr;

use crate::{Result, ffi};

/// The negacyclic transform of one degree, modulo one prime.
pub struct Ntt {
    tables: UniquePtr<ffi::Ntt>,
    degree: usize,
}

impl Ntt {
    /// Builds the tables. `prime` must be 1 modulo `2 * degree`.
    pub fn new(degree: usize, prime: u64) -> Result<Self> {
        Ok(Self { tables: ffi::new_ntt(degree, prime)?, degree })
    }

    /// The smallest primitive `2 * degree`-th root of unity.
    pub fn root(&self) -> u64 {
        self.tables.root()
    }

    /// Replaces coefficients by evaluations: place `i` gets the value at
    /// `root ^ (2 * bit_reverse(i) + 1)`. Values that are not below the prime give nonsense.
    ///
    /// # Panics
    /// If the length is not the degree.
    pub fn forward(&self, values: &mut [u64]) {
        assert_eq!(values.len(), self.degree, "an NTT takes one polynomial");
        // SAFETY: the length is the degree.
        unsafe { self.tables.forward(values) }
    }

    /// Undoes [`forward`](Self::forward).
    ///
    /// # Panics
    /// If the length is not the degree.
    pub fn inverse(&self, values: &mut [u64]) {
        assert_eq!(values.len(), self.degree, "an NTT takes one polynomial");
        // SAFETY: the length is the degree.
        unsafe { self.tables.inverse(values) }
    }
}
