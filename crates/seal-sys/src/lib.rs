//! Microsoft SEAL's BFV scheme, over slices of residues.
//!
//! Everything is laid out as SEAL lays it out, `[polynomial][prime][coefficient]`, with each
//! residue below its prime. Keys are in NTT form over all primes. Ciphertexts are in coefficient
//! form over the first few data primes, and their length says how many. Lengths and ranges are
//! checked here, and SEAL's own serialisation is never used.
//!
//! ```
//! use seal_sys::{Context, primes};
//!
//! let context = Context::new(4096, &primes(4096, &[36, 36, 37])?, 65537)?;
//! let key = context.secret_key()?;
//! let sevens = context.encrypt(&key, &context.encode(&[7; 4096])?)?;
//! let product = context.multiply_plain(&sevens, &context.encode(&[6; 4096])?)?;
//! assert_eq!(context.decode(&context.decryptor(&key)?.decrypt(&product)?)?, [42; 4096]);
//! # Ok::<(), seal_sys::Error>(())
//! ```

mod context;
mod decrypt;
mod ffi;
mod keys;
mod ntt;
mod ring;

pub use context::Context;
pub use decrypt::Decryptor;
pub use keys::{KeyUse, SecretKey, SwitchingKey};
pub use ntt::Ntt;

/// Why an operation was refused. It never holds a residue.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A slice has a length that the parameters do not allow.
    #[error("a {what} cannot have {length} residues under these parameters")]
    Length {
        /// What the slice was meant to be.
        what: &'static str,
        /// Its length.
        length: usize,
    },
    /// A residue is not below its modulus.
    #[error("a {what} has a residue that is not below its modulus")]
    Range {
        /// What the slice was meant to be.
        what: &'static str,
    },
    /// SEAL refused, in these words.
    #[error("SEAL: {0}")]
    Seal(String),
}

impl From<cxx::Exception> for Error {
    fn from(exception: cxx::Exception) -> Self {
        Self::Seal(exception.what().to_owned())
    }
}

/// The result of a call into SEAL.
pub type Result<T> = std::result::Result<T, Error>;

/// The version of the SEAL that is linked, such as `4.0.0`.
pub fn version() -> String {
    ffi::version()
}

/// Whether SEAL runs on HEXL's AVX-512 IFMA kernels in this process.
pub fn uses_avx512() -> bool {
    let switches = ["HEXL_DISABLE_AVX512DQ", "HEXL_DISABLE_AVX512IFMA"];
    ffi::has_hexl()
        && ffi::cpu_has_avx512()
        && switches.iter().all(|switch| std::env::var_os(switch).is_none())
}

/// The most bits that all primes together may have at 128-bit security, or 0 if the
/// HomomorphicEncryption.org table has no such degree.
pub fn max_modulus_bits(degree: usize) -> u32 {
    ffi::max_modulus_bits(degree)
}

/// Distinct primes of the given sizes that are 1 modulo `2 * degree`, as SEAL chooses them.
pub fn primes(degree: usize, bit_sizes: &[u32]) -> Result<Vec<u64>> {
    filled(bit_sizes.len(), |out| ffi::find_primes(degree, bit_sizes, out))
}

fn filled(
    length: usize,
    fill: impl FnOnce(&mut [u64]) -> std::result::Result<(), cxx::Exception>,
) -> Result<Vec<u64>> {
    let mut out = vec![0; length];
    fill(&mut out)?;
    Ok(out)
}
