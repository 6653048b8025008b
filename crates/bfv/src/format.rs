//! The shape of a reply.

use crate::bits;
use crate::parameters::Parameters;

/// How replies of one kind are flooded and rounded.
#[derive(Clone, Copy, Debug)]
pub struct ReplyFormat {
    /// The modulus of the plaintext.
    pub plain_modulus: u64,
    /// The primes before rounding.
    pub primes: usize,
    /// The flood is uniform within plus or minus two to this power.
    pub flood_bits: u32,
    /// The bits kept of each coefficient of the body and of the mask.
    pub bits: [u32; 2],
    /// The key's holder can decrypt this many coefficients, from the first.
    pub coefficients: usize,
}

impl ReplyFormat {
    /// With the flood and the rounding that these parameters allow.
    pub fn new(
        parameters: Parameters,
        plain_modulus: u64,
        primes: usize,
        coefficients: usize,
    ) -> Self {
        let flood_bits = parameters.flood_bits(primes, plain_modulus);
        let bits = parameters.reply_bits(plain_modulus);
        Self { plain_modulus, primes, flood_bits, bits, coefficients }
    }

    /// The bytes of a reply.
    pub fn len(&self, degree: usize) -> usize {
        bits::packed_len(self.coefficients, self.bits[0]) + bits::packed_len(degree, self.bits[1])
    }
}
