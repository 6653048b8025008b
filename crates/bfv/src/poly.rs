//! Memory for residue polynomials.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Words in a cache line, and in a page.
const LINE: usize = 8;
const PAGE: usize = 512;
/// The words that may wait for reuse: 256 MiB.
const MOST_SPARE: usize = 32 << 20;

/// Memory is reused because the allocator returns blocks of this size to the system, and faulting
/// them in again takes longer than a transform.
static SPARE: Mutex<Spare> = Mutex::new(Spare { blocks: BTreeMap::new(), words: 0, taken: 0 });

struct Spare {
    /// By length.
    blocks: BTreeMap<usize, Vec<Freed>>,
    words: usize,
    taken: usize,
}

struct Freed {
    block: Vec<u64>,
    thread: Option<usize>,
}

impl Spare {
    /// Prefers the block that this thread freed last, which may still be in its core's cache.
    fn take(&mut self, length: usize) -> Option<Vec<u64>> {
        self.taken = (self.taken + 1) % PAGE;
        let (blocks, thread) = (self.blocks.get_mut(&length)?, rayon::current_thread_index());
        let own = blocks.iter().rposition(|freed| freed.thread == thread);
        let freed = blocks.remove(own.or(blocks.len().checked_sub(1))?);
        self.words -= length;
        Some(freed.block)
    }
}

fn spare() -> MutexGuard<'static, Spare> {
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A polynomial modulo several primes: one *limb* of residues after another.
pub struct Poly {
    block: Vec<u64>,
    start: usize,
    degree: usize,
}

impl Poly {
    /// A polynomial with leftover contents, which the caller overwrites.
    pub fn scratch(degree: usize, limbs: usize) -> Self {
        let length = degree * limbs + PAGE;
        let (reused, number) = {
            let mut spare = spare();
            (spare.take(length), spare.taken)
        };
        let block = reused.unwrap_or_else(|| vec![0; length]);
        // Each starts on another line of its page, or a sum of many would fight over one cache set.
        let page = block.as_ptr().addr().wrapping_neg() / size_of::<u64>();
        Self { block, start: (page + 5 * LINE * number) % PAGE, degree }
    }

    /// A copy of whole limbs.
    pub fn copy(degree: usize, residues: &[u64]) -> Self {
        let mut poly = Self::scratch(degree, residues.len() / degree);
        poly.copy_from_slice(residues);
        poly
    }

    /// The number of limbs.
    #[inline]
    pub fn primes(&self) -> usize {
        self.len() / self.degree
    }

    /// The residues modulo one prime.
    #[inline]
    pub fn limb(&self, index: usize) -> &[u64] {
        &self[index * self.degree..][..self.degree]
    }

    /// All limbs, to write to.
    pub fn limbs_mut(&mut self) -> std::slice::ChunksExactMut<'_, u64> {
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
        let mut spare = spare();
        if spare.words + self.block.len() <= MOST_SPARE {
            spare.words += self.block.len();
            let (block, thread) = (std::mem::take(&mut self.block), rayon::current_thread_index());
            spare.blocks.entry(block.len()).or_default().push(Freed { block, thread });
        }
    }
}
