//! Freed polynomials, kept for reuse.
//!
//! The allocator returns blocks of their size to the system, and faulting them in again takes longer
//! than a transform.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::fork::PerProcess;

static MOST_BYTES: AtomicUsize = AtomicUsize::new(256 << 20);
static SPARE: PerProcess<Spare> = PerProcess::new();

/// Lowers the memory that this process keeps of freed polynomials, from 256 MiB. It never raises it.
pub fn keep_spare_below(bytes: usize) {
    MOST_BYTES.fetch_min(bytes, Relaxed);
    let mut spare = SPARE.lock_cheaply();
    if spare.bytes > bytes {
        *spare = Spare::default();
    }
}

/// A block of `length` words with leftover contents, and how many were taken before it.
pub(crate) fn take(length: usize) -> (Vec<u64>, usize) {
    let (reused, number) = {
        let mut spare = SPARE.lock_cheaply();
        spare.taken = spare.taken.wrapping_add(1);
        (spare.take(length), spare.taken)
    };
    (reused.unwrap_or_else(|| vec![0; length]), number)
}

/// Keeps a block if there is room.
pub(crate) fn give(block: Vec<u64>) {
    let (mut spare, bytes) = (SPARE.lock_cheaply(), size_of_val(&block[..]));
    if spare.bytes + bytes <= MOST_BYTES.load(Relaxed) {
        spare.bytes += bytes;
        let thread = rayon::current_thread_index();
        spare.blocks.entry(block.len()).or_default().push(Freed { block, thread });
    }
}

#[derive(Default)]
struct Spare {
    /// By length.
    blocks: BTreeMap<usize, Vec<Freed>>,
    bytes: usize,
    taken: usize,
}

struct Freed {
    block: Vec<u64>,
    thread: Option<usize>,
}

impl Spare {
    /// Prefers the block that this thread freed last, which may still be in its core's cache.
    fn take(&mut self, length: usize) -> Option<Vec<u64>> {
        let (blocks, thread) = (self.blocks.get_mut(&length)?, rayon::current_thread_index());
        let own = blocks.iter().rposition(|freed| freed.thread == thread);
        let Freed { block, .. } = blocks.remove(own.or(blocks.len().checked_sub(1))?);
        self.bytes -= size_of_val(&block[..]);
        Some(block)
    }
}
