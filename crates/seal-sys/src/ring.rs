//! The checks that residues pass before SEAL sees them.

use crate::{Error, Result};

/// Parameters that SEAL has accepted, so there are at least two primes.
#[derive(Clone)]
pub(crate) struct Ring {
    pub degree: usize,
    pub primes: Vec<u64>,
    pub plain_modulus: u64,
}

impl Ring {
    pub fn data_primes(&self) -> &[u64] {
        &self.primes[..self.primes.len() - 1]
    }

    /// The length of one polynomial of a key.
    pub fn key_poly_len(&self) -> usize {
        self.primes.len() * self.degree
    }

    /// The polynomials in a switching key: two for each digit.
    pub fn switching_polys(&self) -> usize {
        2 * self.data_primes().len()
    }

    pub fn check_secret(&self, residues: &[u64]) -> Result<()> {
        self.check("secret key", residues, 1, &self.primes)
    }

    pub fn check_switching_key(&self, residues: &[u64]) -> Result<()> {
        self.check("switching key", residues, self.switching_polys(), &self.primes)
    }

    pub fn check_plain(&self, values: &[u64]) -> Result<()> {
        self.check("plaintext", values, 1, &[self.plain_modulus])
    }

    /// Returns the length of each of the ciphertext's polynomials.
    pub fn check_ciphertext(&self, residues: &[u64], polys: usize) -> Result<usize> {
        let level = (residues.len() / (polys * self.degree)).clamp(1, self.data_primes().len());
        self.check("ciphertext", residues, polys, &self.primes[..level])?;
        Ok(level * self.degree)
    }

    fn check(
        &self,
        what: &'static str,
        values: &[u64],
        polys: usize,
        moduli: &[u64],
    ) -> Result<()> {
        if values.len() != polys * moduli.len() * self.degree {
            return Err(Error::Length { what, length: values.len() });
        }
        let mut rows = values.chunks_exact(self.degree).zip(moduli.iter().cycle());
        if !rows.all(|(row, modulus)| row.iter().all(|value| value < modulus)) {
            return Err(Error::Range { what });
        }
        Ok(())
    }
}
