//! The paper's operations on ciphertexts, which give up once the time cap has passed.

use std::ops::Deref;
use std::time::{Duration, Instant};

use anyhow::Result;
use silentwood_bfv::linear::{MODULUS, Rotation, reduce};
use silentwood_bfv::{Ciphertext, EvaluationKeys, Poly, Ring};

use crate::contender::OverCap;

/// The server's ring and keys, for one row.
pub struct Evaluator<'a> {
    ring: &'a Ring,
    keys: &'a EvaluationKeys,
    start: Instant,
    cap: Duration,
}

impl Deref for Evaluator<'_> {
    type Target = Ring;

    fn deref(&self) -> &Ring {
        self.ring
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(ring: &'a Ring, keys: &'a EvaluationKeys, cap: Duration) -> Self {
        Self { ring, keys, start: Instant::now(), cap }
    }

    /// The slots that rotate together: half of all.
    pub fn row(&self) -> usize {
        self.degree() / 2
    }

    /// A plaintext to multiply by, with these slots and zero in the others.
    pub fn plaintext(&self, slots: impl IntoIterator<Item = (usize, u32)>, primes: usize) -> Poly {
        self.lift(&self.encode_sparse(slots.into_iter()), MODULUS.into(), primes)
    }

    /// A plaintext with one value in every slot. Multiplying by it adds far less noise.
    pub fn constant(&self, value: i64, primes: usize) -> Poly {
        let mut coefficients = vec![0; self.degree()];
        coefficients[0] = reduce(value).into();
        self.lift(&coefficients, MODULUS.into(), primes)
    }

    pub fn times(&self, plaintext: &Poly, ciphertext: &Ciphertext) -> Ciphertext {
        self.multiply_accumulate(&[(plaintext, ciphertext)])
    }

    pub fn sum(&self, mut sum: Ciphertext, other: &Ciphertext) -> Ciphertext {
        self.add_to(&mut sum, other);
        sum
    }

    pub fn product(&self, left: &Ciphertext, right: &Ciphertext) -> Result<Ciphertext> {
        self.check_time()?;
        Ok(self.multiply(left, right, self.keys)?)
    }

    pub fn swap_rows(&self, ciphertext: &Ciphertext) -> Ciphertext {
        self.rotate(ciphertext, Rotation::Swap, self.keys)
    }

    /// Rotates both rows left, with one key switch for each set bit of `slots`.
    pub fn left(&self, mut ciphertext: Ciphertext, slots: usize) -> Result<Ciphertext> {
        let steps = (0..self.row().ilog2()).map(|power| 1 << power);
        for step in steps.filter(|step| slots & step != 0) {
            self.check_time()?;
            ciphertext = self.rotate(&ciphertext, Rotation::Left(step), self.keys);
        }
        Ok(ciphertext)
    }

    /// The sum of the rotations by the multiples of `step` below `end`; both are powers of two.
    pub fn fold(&self, mut ciphertext: Ciphertext, step: usize, end: usize) -> Result<Ciphertext> {
        for power in step.ilog2()..end.ilog2() {
            ciphertext = self.sum(self.left(ciphertext.clone(), 1 << power)?, &ciphertext);
        }
        Ok(ciphertext)
    }

    /// A ciphertext whose slot `k` is the first slot of ciphertext `k`, and zero beyond them.
    pub fn gather_first_slots(&self, ciphertexts: &[Ciphertext]) -> Result<Ciphertext> {
        let first = self.plaintext([(0, 1)], ciphertexts[0].primes());
        let mut gathered = self.times(&first, &ciphertexts[0]);
        for ciphertext in &ciphertexts[1..] {
            gathered = self.sum(self.left(gathered, 1)?, &self.times(&first, ciphertext));
        }
        self.left(gathered, self.row() + 1 - ciphertexts.len())
    }

    fn check_time(&self) -> Result<(), OverCap> {
        if self.start.elapsed() < self.cap {
            Ok(())
        } else {
            Err(OverCap::Time(self.cap.as_secs()))
        }
    }
}
