//! Failures of either role, told apart by what the user can do about them.
//!
//! The transport's failures are variants here too, so that a caller matches one flat type. Their
//! wording is the transport's.

use std::io;
use std::time::Duration;

use silentwood_link::Error as LinkError;

use super::model_id::ModelId;
use super::refusal::Refusal;
use crate::manifest_hash::ManifestHash;

/// What went wrong with a connection or with its settings.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address is not of the form `HOST:PORT`.
    #[error("{}", LinkError::InvalidAddress { address: address.clone() })]
    InvalidAddress {
        /// The text that was given.
        address: String,
    },
    /// A model's name or version, or a client's name, cannot be used.
    #[error("{text:?} cannot be a name or version; use 1 to 128 bytes without control characters")]
    InvalidName {
        /// The text that was given.
        text: String,
    },
    /// A token cannot be used.
    #[error("{}", LinkError::InvalidToken)]
    InvalidToken,
    /// A certificate or private key cannot be used.
    #[error("{}", LinkError::InvalidTls { what, cause: cause.clone() })]
    InvalidTls {
        /// Which input is at fault.
        what: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// A catalog contradicts itself or the one that it replaces.
    #[error("{0}")]
    InvalidCatalog(String),
    /// A model does not fit beside what a service holds already.
    #[error(
        "the model takes {} MiB, which the limit of {} MiB has no room for; raise the limit on \
         memory (serve --memory), or restart the service if an older version is in the way",
        bytes >> 20,
        limit >> 20
    )]
    ModelTooLarge {
        /// The memory that it takes.
        bytes: usize,
        /// The service's [limit](super::Limits::memory).
        limit: usize,
    },
    /// The address cannot be bound.
    #[error("{}", LinkError::Listen { address: address.clone(), cause: copy(cause) })]
    Listen {
        /// The address that was given.
        address: String,
        /// The system's error.
        cause: io::Error,
    },
    /// Plain TCP was about to be served beyond loopback without being asked for.
    #[error("{}", LinkError::Exposed { address: address.clone() })]
    Exposed {
        /// The address that was given.
        address: String,
    },
    /// Nothing accepted the connection.
    #[error("{}", LinkError::Connect { address: address.clone(), cause: copy(cause) })]
    Connect {
        /// The address that was tried.
        address: String,
        /// The system's error.
        cause: io::Error,
    },
    /// The peer speaks some other protocol.
    #[error("{}", LinkError::NotSilentWood)]
    NotSilentWood,
    /// The peer speaks TLS, and this side does not.
    #[error("{}", LinkError::PeerUsesTls)]
    PeerUsesTls,
    /// This side speaks TLS, and the peer does not.
    #[error("{}", LinkError::PeerLacksTls)]
    PeerLacksTls,
    /// The peer's certificate failed verification.
    #[error("{}", LinkError::UntrustedCertificate { cause: cause.clone() })]
    UntrustedCertificate {
        /// What verification found.
        cause: String,
    },
    /// The peer did not accept this side's certificate.
    #[error("{}", LinkError::CertificateRejected { cause: cause.clone() })]
    CertificateRejected {
        /// The TLS alert.
        cause: String,
    },
    /// The two sides speak different versions of the wire format.
    #[error("{}", LinkError::WireVersion { ours: *ours, theirs: *theirs })]
    WireVersion {
        /// This build's version.
        ours: u16,
        /// The peer's version.
        theirs: u16,
    },
    /// The server refused, and said why.
    #[error("the server refused: {0}")]
    Refused(Refusal),
    /// A new connection offered another model than the run began with.
    #[error("the server's model is no longer the {model} that this run began with; start again")]
    ModelChanged {
        /// The model that the run began with.
        model: ModelId,
    },
    /// The peer made no progress for too long.
    #[error("{}", LinkError::Timeout { after: *after })]
    Timeout {
        /// The limit that ran out.
        after: Duration,
    },
    /// The connection ended early.
    #[error("{}", LinkError::Lost(copy(.0)))]
    Lost(io::Error),
    /// A frame was damaged, repeated or out of place.
    #[error("{}", LinkError::Damaged(.0))]
    Damaged(&'static str),
    /// The server's manifest is invalid, insecure or too large.
    #[error(transparent)]
    Manifest(#[from] crate::ManifestError),
    /// A state machine refused a row, a key or a message.
    #[error(transparent)]
    Protocol(#[from] crate::Error),
    /// A computation panicked.
    #[error("a computation panicked; this is a bug, please report it")]
    Panicked,
    /// The server's manifest is not the pinned one.
    #[error(
        "the server's manifest has the hash {found}, not the pinned one; ask its owner what has \
         changed before you pin another"
    )]
    OtherManifest {
        /// The hash of the server's.
        found: ManifestHash,
    },
    /// A blocking client was used in a forked child.
    #[error("this client was made before the process forked; connect again in this process")]
    Forked,
    /// The system gave a blocking client no threads.
    #[error("cannot start the client's threads: {0}; ask for fewer, or raise the system's limits")]
    Threads(io::Error),
    /// The model is served without an explanation.
    #[error("this model does not offer contributions; its owner can turn them on with --explain")]
    NoExplanation,
    /// A WebSocket address cannot be used.
    #[error("{}", LinkError::InvalidUrl(.0))]
    InvalidUrl(&'static str),
    /// Text is not a web page's origin.
    #[error("{}", LinkError::InvalidOrigin)]
    InvalidOrigin,
    /// A page asked for WebSocket, and its origin is not listed.
    #[error("{}", LinkError::ForeignOrigin { origin: origin.clone() })]
    ForeignOrigin {
        /// The start of what the browser sent.
        origin: String,
    },
}

impl Error {
    /// Whether another connection might succeed. This depends on the transport alone: an outcome
    /// of the state machines is never a reason to try again.
    pub(super) fn is_transient(&self) -> bool {
        use Refusal::{Busy, Damaged, Draining, Full, TimedOut};
        matches!(
            self,
            Self::Connect { .. }
                | Self::Timeout { .. }
                | Self::Lost(_)
                | Self::Damaged(_)
                | Self::Refused(Busy | Full(_) | Draining | TimedOut | Damaged)
        )
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<LinkError> for Error {
    fn from(error: LinkError) -> Self {
        match error {
            LinkError::InvalidAddress { address } => Self::InvalidAddress { address },
            LinkError::InvalidToken => Self::InvalidToken,
            LinkError::InvalidTls { what, cause } => Self::InvalidTls { what, cause },
            LinkError::Listen { address, cause } => Self::Listen { address, cause },
            LinkError::Exposed { address } => Self::Exposed { address },
            LinkError::Connect { address, cause } => Self::Connect { address, cause },
            LinkError::NotSilentWood => Self::NotSilentWood,
            LinkError::PeerUsesTls => Self::PeerUsesTls,
            LinkError::PeerLacksTls => Self::PeerLacksTls,
            LinkError::UntrustedCertificate { cause } => Self::UntrustedCertificate { cause },
            LinkError::CertificateRejected { cause } => Self::CertificateRejected { cause },
            LinkError::WireVersion { ours, theirs } => Self::WireVersion { ours, theirs },
            LinkError::Timeout { after } => Self::Timeout { after },
            LinkError::Lost(cause) => Self::Lost(cause),
            LinkError::Damaged(what) => Self::Damaged(what),
            LinkError::InvalidUrl(fault) => Self::InvalidUrl(fault),
            LinkError::InvalidOrigin => Self::InvalidOrigin,
            LinkError::ForeignOrigin { origin } => Self::ForeignOrigin { origin },
            other => Self::Lost(io::Error::other(other)),
        }
    }
}

/// As much of `error` as a message shows.
fn copy(error: &io::Error) -> io::Error {
    io::Error::other(error.to_string())
}
