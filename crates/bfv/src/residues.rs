//! Secret residues in the clear. No branch or address depends on one.

use rand::{CryptoRng, RngExt};

use crate::kernel::correct;
use crate::linear::MODULUS;

/// A public modulus below 2^48.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modulus(pub u64);

impl Modulus {
    /// That of ordinary slots.
    pub const SLOTS: Self = Self(MODULUS as u64);

    /// The width of its largest residue.
    pub fn bits(self) -> u32 {
        (self.0 - 1).ilog2() + 1
    }

    /// The sum of two residues.
    #[inline]
    pub fn add(self, a: u64, b: u64) -> u64 {
        correct(a.wrapping_add(b), self.0)
    }

    /// The difference of two residues.
    #[inline]
    pub fn subtract(self, a: u64, b: u64) -> u64 {
        correct(a.wrapping_add(self.0).wrapping_sub(b), self.0)
    }

    /// Exactly uniform residues. A generator gives the same ones however they are split into calls,
    /// and only draws that are thrown away affect the time.
    pub fn fill_uniform(self, mut residues: &mut [u64], rng: &mut impl CryptoRng) {
        while !residues.is_empty() {
            // A draw that must be thrown away is left at the modulus or above.
            if self == Self::SLOTS {
                let mut words = [0u32; 64];
                for residues in residues.chunks_mut(words.len()) {
                    rng.fill(&mut words[..residues.len()]);
                    for (residue, &word) in residues.iter_mut().zip(&words) {
                        // 2^16 is -1, and the modulus divides 2^32 - 1.
                        let folded = (word & 0xffff) as i32 - (word >> 16) as i32;
                        let is_last = u32::from(word == u32::MAX);
                        *residue = ((folded + (folded >> 31 & MODULUS as i32)) as u32
                            | is_last << 17)
                            .into();
                    }
                }
            } else {
                rng.fill(residues);
                residues.iter_mut().for_each(|residue| *residue >>= (self.0 - 1).leading_zeros());
            }
            if residues.iter().fold(0, |excess, &x| excess | (self.0 - 1).wrapping_sub(x)) >> 63
                == 0
            {
                return;
            }
            let mut kept = 0;
            for at in 0..residues.len() {
                residues[kept] = residues[at];
                kept += usize::from(residues[at] < self.0);
            }
            residues = &mut residues[kept..];
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;

    #[test]
    fn residues_wrap_round_and_are_drawn_from_the_whole_range() {
        for modulus in [Modulus(5), Modulus::SLOTS, Modulus((1 << 42) - 3)] {
            let top = modulus.0 - 1;
            assert_eq!([modulus.add(top, 2), modulus.add(1, 2)], [1, 3]);
            assert_eq!([modulus.subtract(1, 2), modulus.subtract(2, 2)], [top, 0]);

            let rng = || StdRng::seed_from_u64(modulus.0);
            let (mut whole, mut in_parts, mut again) = ([0; 5000], [0; 5000], rng());
            modulus.fill_uniform(&mut whole, &mut rng());
            in_parts.chunks_mut(7).for_each(|part| modulus.fill_uniform(part, &mut again));
            assert!(whole == in_parts);

            let mut fifths = [0; 5];
            whole.iter().for_each(|residue| fifths[(residue * 5 / modulus.0) as usize] += 1);
            assert!(fifths.iter().all(|count| (800..1200).contains(count)), "{fifths:?}");
        }
    }
}
