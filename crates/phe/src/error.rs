//! What can go wrong.

/// Why a step failed. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The peer uses a later format.
    #[error(
        "the data has format version {found}, which this build does not read; upgrade silentwood-phe"
    )]
    Version {
        /// Its version.
        found: u8,
    },
    /// A message or key is not of the kind that comes next.
    #[error("a message is out of order or for another protocol or scheme; start again")]
    Unexpected,
    /// A message or key does not have the size that the parameters give it.
    #[error(
        "a message has {found} bytes instead of {expected}; check that both sides use the same keys and parameters"
    )]
    Length {
        /// The size that the parameters give.
        expected: usize,
        /// The size received.
        found: usize,
    },
    /// A message or key has the right size and impossible contents.
    #[error("a message is damaged ({fault}); start again")]
    Malformed {
        /// What is impossible about it.
        fault: &'static str,
    },
    /// The parameters, keys and inputs of a call do not go together.
    #[error("{fault}; {remedy}")]
    Parameters {
        /// What is wrong.
        fault: &'static str,
        /// What to change.
        remedy: &'static str,
    },
    /// A slot is too narrow for a protocol.
    #[error(
        "a slot computes modulo {modulus}, and these numbers need {needed} or more; use fewer bits or a key with wider slots"
    )]
    NarrowSlot {
        /// The slot's modulus.
        modulus: u32,
        /// The least that would do.
        needed: u128,
    },
    /// A ciphertext has had more computation than its scheme bears.
    #[error("a ciphertext has grown too much to be sent; use fewer products and sums")]
    Exhausted,
}

impl Error {
    /// Fails with [`Parameters`](Self::Parameters) unless the condition holds.
    pub(crate) fn require(
        holds: bool,
        fault: &'static str,
        remedy: &'static str,
    ) -> Result<(), Self> {
        holds.then_some(()).ok_or(Self::Parameters { fault, remedy })
    }

    /// Fails unless there are exactly `expected` bytes.
    pub fn check_length(bytes: &[u8], expected: usize) -> Result<(), Self> {
        match bytes.len() {
            found if found == expected => Ok(()),
            found => Err(Self::Length { expected, found }),
        }
    }
}
