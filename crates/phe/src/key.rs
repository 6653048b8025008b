//! What the keys of all schemes share: their sizes, their primes and their wire form.

use crypto_bigint::{BoxedUint, Odd};
use crypto_primes::hazmat::{SetBits, SmallFactorsSieveFactory};
use crypto_primes::{Flavor, is_prime, sieve_and_find};
use rand::CryptoRng;
use zeroize::Zeroizing;

use crate::Error;
use crate::wire::{self, Kind};

/// The size of the modulus that must not be factored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeySize {
    /// Can be factored today. For tests and the paper's tables.
    Insecure512 = 512,
    /// 80-bit security. For the paper's tables.
    Insecure1024 = 1024,
    /// 112-bit security.
    Bits2048 = 2048,
    /// 128-bit security.
    #[default]
    Bits3072 = 3072,
}

impl KeySize {
    /// Every size, from the smallest.
    pub const ALL: &[Self] =
        &[Self::Insecure512, Self::Insecure1024, Self::Bits2048, Self::Bits3072];

    /// The modulus has exactly this many bits.
    pub fn bits(self) -> u32 {
        self as u32
    }

    pub(crate) fn is_secure(self) -> bool {
        !matches!(self, Self::Insecure512 | Self::Insecure1024)
    }

    /// The size of DGK's secret subgroups: twice the security level.
    pub(crate) fn subgroup_bits(self) -> u32 {
        match self {
            Self::Insecure512 => 112,
            Self::Insecure1024 => 160,
            Self::Bits2048 => 224,
            Self::Bits3072 => 256,
        }
    }

    /// A prime of half the size that is 3 modulo 4. Two of them multiply to the full size, and
    /// neither divides the other less one. The search takes variable time.
    pub(crate) fn prime(self, rng: &mut dyn CryptoRng) -> Zeroizing<BoxedUint> {
        let sieves = SmallFactorsSieveFactory::new(Flavor::Any, self.bits() / 2, SetBits::TwoMsb);
        let fits =
            |_: &mut _, number: &BoxedUint| number.bit_vartime(1) && is_prime(Flavor::Any, number);
        let found = sieve_and_find(rng, sieves.expect("the size is not zero"), fits);
        Zeroizing::new(found.ok().flatten().expect("the sieves do not run out"))
    }

    /// Reads a public key: the modulus, and the bytes of `elements` numbers below it.
    pub(crate) fn read_key(
        self,
        bytes: &[u8],
        kind: Kind,
        elements: usize,
    ) -> Result<(Odd<BoxedUint>, &[u8]), Error> {
        let len = self.bits() as usize / 8;
        let (modulus, rest) = wire::open(bytes, kind, (1 + elements) * len)?.split_at(len);
        let modulus = BoxedUint::from_be_slice_truncated(modulus, self.bits()).into_odd();
        let modulus = modulus.into_option().filter(|modulus| modulus.bit_width() == self.bits());
        Ok((modulus.ok_or(Error::Malformed { fault: "the modulus is even or too short" })?, rest))
    }
}
