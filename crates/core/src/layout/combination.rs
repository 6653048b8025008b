//! The guard's idea, and the secret that a lock gives up.
//!
//! A *word* `x` is well formed if it is one-hot or zero; a bit is a word of one entry. For each word
//! the server draws a vector `a` and a value `k`, and returns two more outputs of a linear map:
//!
//! ```text
//! the pin    <a, x> + k
//! the rest   a uniform constant - <a a + 2 k a, x>
//!
//! pin^2 + rest  =  k^2 + that constant  +  (<a, x>^2 - <a a, x>)
//! ```
//!
//! The last term vanishes for every `a` if `x` is well formed. Otherwise it is a quadratic in `a`,
//! which the client cannot guess, since pins and rests are uniform by themselves. The client adds
//! `pin^2 + rest` over all words, in each of eight *trials*, and hashes the sums to the lock's
//! *combination*. The server does the same to its constants, and *wraps* its reply in that.
//!
//! Only the sums are hashed: a single word's could be guessed by itself. The client checks nothing,
//! so a forged lock gives it noise, which it answers as usual.

use rand::rngs::ChaCha12Rng;
use rand::{Rng, RngExt, SeedableRng};
use sha2::{Digest, Sha256};

use crate::linear::MODULUS;

/// A malformed message passes each with a probability of at most 2^-15.
pub const TRIALS: usize = 8;

/// The sum of each trial so far. Secret.
#[derive(Default)]
pub struct TrialSums([u64; TRIALS]);

/// What a reply is wrapped in. Secret, and for one reply.
pub struct Combination([u8; 32]);

/// The residues that wrap one row's outputs in a sheet. Secret.
pub struct Wrapping(ChaCha12Rng);

impl TrialSums {
    /// Adds the square of a residue.
    #[inline]
    pub fn add_pin(&mut self, trial: usize, pin: u32) {
        self.0[trial] = self.0[trial].wrapping_add(u64::from(pin).wrapping_mul(pin.into()));
    }

    /// Adds a residue.
    #[inline]
    pub fn add_rest(&mut self, trial: usize, rest: u32) {
        self.0[trial] = self.0[trial].wrapping_add(rest.into());
    }

    /// Adds a pin for each trial in turn, any number of times.
    pub fn add_pins(&mut self, pins: &[u64]) {
        for pins in pins.as_chunks::<TRIALS>().0 {
            (0..TRIALS).for_each(|trial| self.add_pin(trial, pins[trial] as u32));
        }
    }

    /// The same for rests.
    pub fn add_rests(&mut self, rests: &[u64]) {
        (0..).zip(rests).for_each(|(at, &rest)| self.add_rest(at % TRIALS, rest as u32));
    }

    /// After the last output of a lock.
    pub fn combination(self) -> Combination {
        let residues = self.0.map(|sum| ((sum % u64::from(MODULUS)) as u32).to_le_bytes());
        Combination::of(residues.as_flattened())
    }
}

impl Combination {
    /// That of a secret.
    pub fn of(secret: &[u8]) -> Self {
        Self(Sha256::digest(secret).into())
    }

    /// Wraps or unwraps the bytes of a reply's ciphertext with this number.
    pub fn wrap(&self, number: usize, bytes: &mut [u8]) {
        let (mut rng, mut stream) = (ChaCha12Rng::from_seed(self.0), vec![0; bytes.len()]);
        rng.set_stream(number as u64);
        rng.fill_bytes(&mut stream);
        bytes.iter_mut().zip(stream).for_each(|(byte, other)| *byte ^= other);
    }

    /// For a reply of residues instead.
    pub fn wrapping(self) -> Wrapping {
        Wrapping(ChaCha12Rng::from_seed(self.0))
    }
}

impl Wrapping {
    /// The next ones, each within 2^-32 of uniform. No draw is repeated: a server can choose the
    /// combination by a cell, and would see the time that it took.
    pub fn draw(&mut self, count: usize) -> impl Iterator<Item = u64> + use<> {
        let mut words = vec![0u32; count];
        self.0.fill(&mut words[..]);
        words.into_iter().map(|word| (word % MODULUS).into())
    }
}
