//! What can go wrong.

/// Why an operation failed. It holds no secret, and never depends on anything that was decrypted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The parameters are insecure, or beyond the kernels.
    #[error("the encryption parameters cannot be used: {fault}")]
    Parameters {
        /// The rule that they break.
        fault: &'static str,
    },
    /// Bytes are not the key or the ciphertext that they should be.
    #[error("a message is damaged ({fault}); start again")]
    Malformed {
        /// What is impossible about them.
        fault: &'static str,
    },
    /// `SILENTWOOD_KERNEL` names an instruction set that cannot be used.
    #[error(
        "SILENTWOOD_KERNEL names no kernel of this processor; unset it, or choose from: {available}"
    )]
    Kernel {
        /// The names that can be used.
        available: String,
    },
    /// The back end that was asked for cannot work on this machine.
    #[error("the cuda back end cannot start: {reason}, or choose the cpu back end")]
    BackendUnavailable {
        /// What is missing, and how to provide it.
        reason: String,
    },
    /// The library that does the arithmetic failed, most likely for lack of memory.
    #[error(
        "the encryption back end failed ({reason}); check that the machine has memory to spare"
    )]
    Backend {
        /// Its own words.
        reason: String,
    },
}

#[cfg(feature = "seal")]
impl From<seal_sys::Error> for Error {
    fn from(error: seal_sys::Error) -> Self {
        Self::Backend { reason: error.to_string() }
    }
}
