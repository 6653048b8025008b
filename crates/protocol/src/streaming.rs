//! Either role of a sheet, whose ciphertexts go a few at a time.

use crate::error::Error;

/// A state machine that takes and gives whole ciphertexts. How many it takes in a step is its own
/// affair, so the two roles need not agree on that.
pub trait Streaming {
    /// What the next step needs, or `None` after the last.
    fn wanted(&self) -> Option<Wanted>;

    /// Takes what was wanted, computes on the current rayon pool, and returns what to send.
    fn step(&mut self, received: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Error>;
}

/// Some ciphertexts of one size. It follows from the manifest.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub count: usize,
    pub bytes: usize,
}

impl Wanted {
    pub const NOTHING: Self = Self { count: 0, bytes: 0 };
}

/// The threads that a step should keep busy: a power of two, so that steps end with groups.
pub fn threads() -> usize {
    rayon::current_num_threads().next_power_of_two().min(32)
}

/// The ciphertexts that a step encrypts, reads or decrypts: a few milliseconds of work.
pub fn ciphertexts_per_step() -> usize {
    16 * threads()
}
