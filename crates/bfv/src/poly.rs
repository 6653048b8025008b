//! Memory for residue polynomials.

use std::ops::{Deref, DerefMut};

use crate::spare;

/// Words in a cache line, and in a page.
const LINE: usize = 8;
const PAGE: usize = 512;

/// A polynomial modulo several primes: one *component* of residues after another.
pub struct Poly {
    block: Vec<u64>,
    start: usize,
    degree: usize,
}

impl Poly {
    /// A polynomial with leftover contents, which the caller overwrites.
    pub fn scratch(degree: usize, components: usize) -> Self {
        let (block, number) = spare::take(degree * components + PAGE);
        // Each starts on another line of its page, or a sum of many would fight over one cache set.
        let page = block.as_ptr().addr().wrapping_neg() / size_of::<u64>();
        Self { block, start: (page + 5 * LINE * (number % PAGE)) % PAGE, degree }
    }

    /// The memory that one takes.
    pub fn memory_bytes(degree: usize, components: usize) -> usize {
        (degree * components + PAGE) * size_of::<u64>()
    }

    /// A copy of whole components.
    pub fn copy(degree: usize, residues: &[u64]) -> Self {
        let mut poly = Self::scratch(degree, residues.len() / degree);
        poly.copy_from_slice(residues);
        poly
    }

    /// The number of components.
    #[inline]
    pub fn primes(&self) -> usize {
        self.len() / self.degree
    }

    /// The residues modulo one prime.
    #[inline]
    pub fn component(&self, index: usize) -> &[u64] {
        &self[index * self.degree..][..self.degree]
    }

    /// All components, to write to.
    pub fn components_mut(&mut self) -> std::slice::ChunksExactMut<'_, u64> {
        let degree = self.degree;
        self.chunks_exact_mut(degree)
    }
}

impl Clone for Poly {
    fn clone(&self) -> Self {
        Self::copy(self.degree, self)
    }
}

impl Deref for Poly {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        &self.block[self.start..][..self.block.len() - PAGE]
    }
}

impl DerefMut for Poly {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u64] {
        let length = self.block.len() - PAGE;
        &mut self.block[self.start..][..length]
    }
}

impl Drop for Poly {
    fn drop(&mut self) {
        spare::give(std::mem::take(&mut self.block));
    }
}
