//! What can go wrong in a query.

/// Why a step failed. It holds no secret, and never depends on anything that was decrypted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A row does not have one cell per feature.
    #[error(
        "a row has {found} cells but the model has {expected} features; give one cell per feature, NaN if missing"
    )]
    RowLength {
        /// The model's features.
        expected: usize,
        /// The row's cells.
        found: usize,
    },
    /// A query has no rows, or more than the manifest allows.
    #[error("a query takes 1 to {most} rows, not {found}; split the rows over several queries")]
    RowCount {
        /// The manifest's rows per query.
        most: usize,
        /// The rows given.
        found: usize,
    },
    /// The peer, or a key file, uses a later format.
    #[error(
        "the data has format version {found}, which this build does not read; upgrade silentwood"
    )]
    Version {
        /// Its version.
        found: u16,
    },
    /// A message is not the one that the protocol has next.
    #[error("a message is out of order or for another query; start the query again")]
    Unexpected,
    /// A client asked for the scores of a model that reveals only its label.
    #[error("this model reveals only its label, not its scores; use the server's own manifest")]
    ScoresWithheld,
    /// A message does not have the size that the manifest gives it.
    #[error(
        "a message has {found} bytes instead of {expected}; check that both sides use the same manifest"
    )]
    Length {
        /// The size that the manifest gives.
        expected: usize,
        /// The size received.
        found: usize,
    },
    /// A message has the right size and impossible contents.
    #[error("a message is damaged ({fault}); start the query again")]
    Malformed {
        /// What is impossible about it.
        fault: &'static str,
    },
    /// Stored keys were made for other parameters.
    #[error("the stored keys are for a model with other parameters; make new keys")]
    KeysDoNotFit,
    /// Stored keys are not keys, or have changed.
    #[error("the stored keys are damaged, or are not SilentWood keys; make new keys")]
    KeysDamaged,
    /// `SILENTWOOD_KERNEL` names an instruction set that cannot be used.
    #[error(
        "SILENTWOOD_KERNEL names no kernel of this processor; unset it, or choose from: {available}"
    )]
    Kernel {
        /// The names that can be used.
        available: String,
    },
    /// The back end that was asked for cannot serve the model on this machine.
    #[error("the cuda back end cannot start: {reason}, or choose the cpu back end")]
    BackendUnavailable {
        /// What is missing, and how to provide it.
        reason: String,
    },
    /// A back end failed the test that it must pass before it serves.
    #[error(
        "the {backend} back end and the cpu one differ on a known query; check it with \
         `silentwood-bench backends`, and meanwhile choose the cpu back end"
    )]
    BackendsDiffer {
        /// The one that was asked for.
        backend: silentwood_bfv::BackendKind,
    },
    /// The library that does the arithmetic failed, most likely for lack of memory.
    #[error(
        "the encryption back end failed ({reason}); check that the machine has memory to spare"
    )]
    Backend {
        /// Its own words.
        reason: String,
    },
    /// A client asked a guarded model as if it had no guard.
    #[error("this model is guarded, and the query is not; use the server's own manifest")]
    GuardRequired,
}

impl From<silentwood_bfv::Error> for Error {
    fn from(error: silentwood_bfv::Error) -> Self {
        use silentwood_bfv::Error as Bfv;
        match error {
            Bfv::Malformed { fault } => Self::Malformed { fault },
            Bfv::Kernel { available } => Self::Kernel { available },
            Bfv::BackendUnavailable { reason } => Self::BackendUnavailable { reason },
            Bfv::Backend { reason } => Self::Backend { reason },
            other => Self::Backend { reason: other.to_string() },
        }
    }
}
