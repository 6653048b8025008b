//! Failures of a connection, told apart by what the user can do about them.

use std::io;
use std::time::Duration;

#[cfg(not(target_arch = "wasm32"))]
use tokio_rustls::rustls;

/// What went wrong with a connection or with its settings.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address is not of the form `HOST:PORT`.
    #[error("{address:?} is not an address; write HOST:PORT, such as 127.0.0.1:7878")]
    InvalidAddress {
        /// The text that was given.
        address: String,
    },
    /// A token cannot be used.
    #[error("a token must be one line of 1 to 4096 bytes; `openssl rand -hex 32` makes a good one")]
    InvalidToken,
    /// A certificate or private key cannot be used.
    #[error("cannot use {what}: {cause}")]
    InvalidTls {
        /// Which input is at fault.
        what: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// The address cannot be bound.
    #[error("cannot listen on {address}: {cause}; choose another address or port")]
    Listen {
        /// The address that was given.
        address: String,
        /// The system's error.
        cause: io::Error,
    },
    /// Plain TCP was about to be served beyond loopback without being asked for.
    #[error("other machines can reach {address}; serve it with TLS, or allow plain TCP explicitly")]
    Exposed {
        /// The address that was given.
        address: String,
    },
    /// Nothing accepted the connection.
    #[error(
        "cannot connect to {address}: {cause}; check the address and that the server is running"
    )]
    Connect {
        /// The address that was tried.
        address: String,
        /// The system's error.
        cause: io::Error,
    },
    /// The peer speaks some other protocol.
    #[error("the other side does not speak SilentWood; check the address and port")]
    NotSilentWood,
    /// The peer speaks TLS, and this side does not.
    #[error("the other side uses TLS and this side does not; turn TLS on")]
    PeerUsesTls,
    /// This side speaks TLS, and the peer does not.
    #[error("the other side does not use TLS; check the port, or choose plain TCP on both sides")]
    PeerLacksTls,
    /// The peer's certificate failed verification.
    #[error(
        "the other side's certificate is not trusted ({cause}); \
         check the host name, and name the authority that issued it"
    )]
    UntrustedCertificate {
        /// What verification found.
        cause: String,
    },
    /// The peer did not accept this side's certificate.
    #[error(
        "the other side rejected this side's certificate ({cause}); \
         use a current one from an authority that it trusts"
    )]
    CertificateRejected {
        /// The TLS alert.
        cause: String,
    },
    /// The two sides speak different versions of the wire format.
    #[error("the other side speaks wire version {theirs} and this side {ours}; upgrade the older")]
    WireVersion {
        /// This build's version.
        ours: u16,
        /// The peer's version.
        theirs: u16,
    },
    /// The peer made no progress for too long.
    #[error("the other side did not answer in {after:?}; check the address, or raise the timeout")]
    Timeout {
        /// The limit that ran out.
        after: Duration,
    },
    /// The connection ended early. The kind is `PermissionDenied` if the peer's certificate expired.
    #[error("the connection was lost ({0}); check the network and that the other side is running")]
    Lost(io::Error),
    /// A frame was damaged, repeated or out of place.
    #[error("received {0}; check the network and any proxy on the way")]
    Damaged(&'static str),
    /// A WebSocket address cannot be used. It is not repeated, since it may hold a secret.
    #[error("the server's address {0}")]
    InvalidUrl(&'static str),
    /// Text is not a web page's origin.
    #[error(
        "an origin is a scheme and a host, such as https://app.example.com or http://localhost:5173"
    )]
    InvalidOrigin,
    /// A page asked for WebSocket, and its origin is not listed.
    #[error(
        "pages from {origin:?} may not connect; list the origin with --allow-origin if they should"
    )]
    ForeignOrigin {
        /// The start of what the browser sent.
        origin: String,
    },
}

impl Error {
    /// A frame that is intact, but not what the conversation allows next.
    pub const OUT_OF_PLACE: Self = Self::Damaged("a frame that does not belong here");

    #[cfg(target_arch = "wasm32")]
    pub(crate) fn from_stream(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

#[cfg(not(target_arch = "wasm32"))]
impl Error {
    /// Classifies an error from a stream, which may wrap one of rustls's.
    pub(crate) fn from_stream(error: io::Error) -> Self {
        use rustls::AlertDescription as Alert;
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(cause)) => {
                Self::UntrustedCertificate { cause: cause.to_string() }
            }
            Some(rustls::Error::AlertReceived(
                alert @ (Alert::BadCertificate
                | Alert::CertificateExpired
                | Alert::CertificateRequired
                | Alert::CertificateRevoked
                | Alert::CertificateUnknown
                | Alert::DecryptError
                | Alert::UnknownCA
                | Alert::UnsupportedCertificate),
            )) => Self::CertificateRejected { cause: format!("{alert:?}") },
            _ => Self::Lost(error),
        }
    }

    /// Like [`Self::from_stream`], where a malformed record means that the peer speaks no TLS.
    pub(crate) fn from_tls_handshake(error: io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidMessage(_)) => Self::PeerLacksTls,
            _ => Self::from_stream(error),
        }
    }
}
