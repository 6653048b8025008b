//! BFV on an NVIDIA GPU: PhantomFHE's transforms and ciphertext products, and kernels of our own
//! that batch everything between them. Without the `cuda` feature this crate is empty.
//!
//! Polynomials are SEAL's evaluations, a component of residues after another. Nothing here makes a
//! key or draws a random number. Sizes that do not fit together are the caller's bug, and panic.
//!
//! Written against PhantomFHE's commit 1f4a198.

#![cfg(feature = "cuda")]

mod device;
mod job;
mod plaintexts;
mod ring;
mod shim;
mod switching;

use cudarc::driver::DriverError;

pub use self::device::Device;
pub use self::job::{Ciphertexts, Job};
pub use self::plaintexts::{Plaintexts, TRANSIENT_BYTES};
pub use self::ring::{BASIS_BYTES, Ring};
pub use self::switching::{Hoisted, Key};

/// Why the GPU cannot do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The driver's library is not installed.
    #[error("no NVIDIA driver was found (libcuda.so.1); install one")]
    NoDriver,
    /// The driver shows no device.
    #[error("the NVIDIA driver shows no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES")]
    NoDevice,
    /// The device lacks memory.
    #[error(
        "the model needs {} MB of GPU memory and {} MB are free; free some",
        .needed / 1_000_000,
        .free / 1_000_000
    )]
    Memory {
        /// In bytes.
        needed: usize,
        /// In bytes.
        free: usize,
    },
    /// A call of the driver failed.
    #[error("the GPU reports {0}; check nvidia-smi, and the CUDA_ARCH of this build")]
    Driver(#[from] DriverError),
    /// PhantomFHE threw, or one of its calls of CUDA failed.
    #[error("PhantomFHE reports \"{0}\"; check nvidia-smi, and what it was built for")]
    Phantom(String),
}

type Result<T> = std::result::Result<T, Error>;
