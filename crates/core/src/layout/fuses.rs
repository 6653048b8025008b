//! The fuses of a guarded exchange, which stop a sheet or a book whose ciphertexts have too much noise.
//!
//! In a sheet, an output's noise comes only from the inputs that it reads. So oversized noise in one
//! input would show which places read it, however well formed the plaintexts are.
//!
//! ```text
//! inputs  --random halves-->  16 sums  --random halves-->  512 sums  --noise turned up-->  512 bits
//! ```
//!
//! Those bits give the combination in which the bytes of the exchange's other replies are wrapped.
//! There are so many because noise such as `Q / 2` in every coefficient spoils each only by chance.

use super::noise;

/// The fuses of an exchange.
pub const FUSES: usize = 512;
/// Oversized noise is missing from all of these with a probability of at most 2^-16.
pub const FUSE_SUMS: usize = 16;

/// The most noise that goes into a fuse of so many honest inputs.
pub fn fuse_deviation(inputs: usize) -> f64 {
    noise::sum(inputs, FUSE_SUMS)
}
