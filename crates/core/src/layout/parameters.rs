//! The BFV parameters of a manifest.

use serde::{Deserialize, Serialize};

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

/// One of the leaf round's plaintext moduli.
#[derive(Clone, Copy, Debug)]
pub struct Limb {
    /// Its number among the [`Parameters::limb_moduli`].
    pub number: usize,
    /// Its value.
    pub modulus: u64,
}

impl Parameters {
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
}
