//! The smallest 128-bit BFV parameters that leave room to flood every reply's noise.

use serde::{Deserialize, Serialize};

use super::{Comparison, noise};
use crate::linear::MODULUS;
use crate::round::Layout;

/// One prime must hold a reply, and the vector kernels need five bits of a double to spare.
pub(super) const PRIME_BITS: std::ops::RangeInclusive<u32> = 36..=48;
/// Three limbs must fit 127 bits.
pub(super) const WIDEST_LIMB: u32 = 42;
pub(super) const MOST_LIMBS: usize = 3;
/// SEAL's tables and keys grow with the square of this, and a stranger's manifest sets it.
pub(super) const MOST_PRIMES: usize = 10;

/// The ring and its moduli. Public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameters {
    /// The ring's degree.
    pub degree: usize,
    /// The width of every prime.
    pub prime_bits: u32,
    /// The primes of a query. Keys have one more.
    pub primes: usize,
    /// How many of them the path round uses.
    pub path_primes: usize,
    /// How many of them the leaf round uses.
    pub leaf_primes: usize,
    /// The plaintext moduli of the leaf round.
    pub limbs: usize,
    /// The width of each.
    pub limb_bits: u32,
}

impl Parameters {
    /// The fewest primes, then the narrowest. `None` if the layout's ring is too small.
    pub(super) fn choose(layout: &Layout) -> Option<Self> {
        let degree = layout.compare.select.lanes.degree;
        let sizes = (3..=MOST_PRIMES).flat_map(|primes| {
            (3..=primes).flat_map(move |path_primes| {
                PRIME_BITS.map(move |bits| (primes, path_primes, bits))
            })
        });
        let slots = sizes
            .map(|(primes, path_primes, prime_bits)| Self {
                degree,
                prime_bits,
                primes,
                path_primes,
                leaf_primes: primes,
                limbs: 1,
                limb_bits: 0,
            })
            .filter(Self::is_secure)
            .find(|parameters| parameters.floods_slots(layout))?;

        let formats = (1..=MOST_LIMBS)
            .flat_map(|limbs| (2..=slots.primes).map(move |primes| (limbs, primes)));
        formats
            .map(|(limbs, leaf_primes)| {
                let limb_bits = layout.leaves.score_bits.div_ceil(limbs as u32);
                Self { leaf_primes, limbs, limb_bits, ..slots }
            })
            .find(|parameters| {
                parameters.limb_bits <= WIDEST_LIMB && parameters.floods_scores(layout)
            })
    }

    /// The part that the encryption needs.
    pub fn ring(&self) -> silentwood_bfv::Parameters {
        let Self { degree, primes, prime_bits, .. } = *self;
        silentwood_bfv::Parameters { degree, primes, prime_bits }
    }

    /// Whether the modulus, the keys' prime included, is small enough for 128-bit security.
    pub fn is_secure(&self) -> bool {
        self.ring().is_secure()
    }

    /// The leaf round's plaintext moduli: odd and at most 4 apart, so pairwise coprime.
    pub fn limb_moduli(&self) -> impl ExactSizeIterator<Item = u64> + Clone + use<> {
        let top = 1 << self.limb_bits;
        (0..self.limbs).map(move |limb| top - 1 - 2 * limb as u64)
    }

    /// A flood is uniform within plus or minus two to this power: half of what decryption bears.
    pub fn flood_bits(&self, primes: usize, plain_modulus: u64) -> u32 {
        self.ring().flood_bits(primes, plain_modulus)
    }

    /// The bits that a reply keeps of each coefficient of its two polynomials.
    pub fn reply_bits(&self, plain_modulus: u64) -> [u32; 2] {
        self.ring().reply_bits(plain_modulus)
    }

    fn floods_slots(&self, layout: &Layout) -> bool {
        let hides = |primes, deviation| self.hides(primes, MODULUS.into(), self.degree, deviation);
        hides(self.path_primes, noise::paths(layout, self).max(noise::label(layout, self)))
            && (layout.compare.comparison == Comparison::RangeCover
                || (self.path_primes == self.primes
                    && hides(self.primes, noise::compare(layout, self))))
    }

    fn floods_scores(&self, layout: &Layout) -> bool {
        let modulus = (1 << self.limb_bits) - 1;
        self.hides(self.leaf_primes, modulus, layout.leaves.stride, noise::leaves(layout, self))
    }

    /// Adding noise `e` to a flood of width `2B` moves it by `|e| / 2B` in statistical distance, and
    /// the mean of `|e|` is at most its deviation.
    fn hides(
        &self,
        primes: usize,
        plain_modulus: u64,
        coefficients: usize,
        deviation: f64,
    ) -> bool {
        let width = 2f64.powi(self.flood_bits(primes, plain_modulus) as i32 + 1);
        coefficients as f64 * deviation / width <= 2f64.powi(-40)
    }
}
