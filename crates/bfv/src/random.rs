//! The source of every secret.

use rand::rngs::StdRng;
use rand::{CryptoRng, SeedableRng};
use zeroize::Zeroizing;

/// A generator with a fresh seed from the operating system, or from the browser.
///
/// rand's thread generator goes on after a fork as if nothing had happened, so both processes would
/// draw the same secrets. This one has no state before it is asked for. That costs a system call:
/// take one for each piece of work rather than for each number, and never store it.
///
/// # Panics
/// If the system has no randomness to give.
pub fn rng() -> impl CryptoRng + Send {
    let mut seed = Zeroizing::new([0; 32]);
    getrandom::fill(&mut *seed).expect("the system gives randomness");
    StdRng::from_seed(*seed)
}
