//! PackVFL's matrix product, of residues, for any shape.
//!
//! [`Product`] multiplies a clear matrix by an encrypted vector, and [`EncryptedMatrix`] the other
//! way round. Both cut the matrix into the diagonals of a [`Layout`](layout::Layout). Neither adds
//! slots together under encryption: the key holder does that after decrypting, by [`Sums`].

mod clear;
mod encrypted;
mod layout;
mod sums;
#[cfg(test)]
mod tests;

pub use self::clear::{Product, Schedule};
pub use self::encrypted::{EncryptedMatrix, Packing};
pub use self::sums::Sums;
