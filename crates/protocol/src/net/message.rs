//! What the two sides say to each other around the encrypted data.
//!
//! ```text
//! client                          server
//! List                      ->
//!                           <-    Models                        and the connection ends, or
//! Open                      ->
//!                           <-    Offer, data: the manifest
//! CachedKeys                ->
//!                           <-    Ready | UnknownKeys
//! Keys, data: the keys      ->                                  only after UnknownKeys
//!                           <-    Ready
//! Query, data               ->                                  any number of queries
//!                           <-    data                          data alternates until the last round
//! ```
//!
//! The server may send `Working` before any answer, and `Refused` in place of one. A refusal ends
//! the connection. bincode numbers the variants, so their order is part of the format.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use silentwood_link::{Error as LinkError, Link, ShownToken};

use super::Error;

const MAGIC: [u8; 4] = *b"SWOD";
const VERSION: u16 = 1;

/// The most that a manifest may take on the wire.
pub(super) const MANIFEST_LIMIT: usize = 16 << 20;
/// How often a server that is computing says so.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);

pub(super) type Sha256Digest = [u8; 32];

/// What both sides do first.
pub(super) async fn greet(link: &mut Link) -> Result<(), Error> {
    Ok(link.greet(MAGIC, VERSION).await?)
}

pub(super) fn out_of_place() -> Error {
    LinkError::OUT_OF_PLACE.into()
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    List { token: Option<ShownToken> },
    Open { token: Option<ShownToken>, model: Option<String>, version: Option<String> },
    CachedKeys { digest: Sha256Digest },
    Keys,
    Query { rows: u32 },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Response {
    Refused(Refusal),
    Working,
    Models(Vec<ModelId>),
    Offer(ModelId),
    UnknownKeys,
    Ready,
}

/// A model's name, and the version that its owner gave it.
///
/// ```
/// let id = silentwood::net::ModelId::new("loans", "2025-03")?;
/// assert_eq!(id.to_string(), "loans (version 2025-03)");
/// # Ok::<(), silentwood::net::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModelId {
    name: Name,
    version: Name,
}

impl ModelId {
    /// Each part is 1 to 128 bytes of text without control characters.
    pub fn new(name: &str, version: &str) -> Result<Self, Error> {
        Ok(Self { name: name.to_owned().try_into()?, version: version.to_owned().try_into()? })
    }

    /// The name by which clients ask for the model.
    pub fn name(&self) -> &str {
        &self.name.0
    }

    /// The version. Two models with one name and version are taken to be the same.
    pub fn version(&self) -> &str {
        &self.version.0
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (version {})", self.name(), self.version())
    }
}

/// Text that is safe to print, even when a peer chose it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        if text.is_empty() || text.len() > 128 || text.contains(char::is_control) {
            return Err(Error::InvalidName { text });
        }
        Ok(Self(text))
    }
}

/// Why a server ended a connection.
///
/// ```
/// use silentwood::net::{Catalog, Error, Limits, Refusal, Remote, Service};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let (near, far) = tokio::io::duplex(1 << 16);
/// let closed = Service::new(Catalog::new(), Limits::default());
/// tokio::spawn(async move { closed.serve(far).await });
///
/// let outcome = Remote::over(near).connect().await;
/// assert!(matches!(outcome, Err(Error::Refused(Refusal::CredentialRequired))));
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The server admits known clients only.
    #[error("it needs a token or a client certificate; ask its owner for one")]
    CredentialRequired,
    /// The token is wrong or was revoked.
    #[error("it does not accept this token, which is wrong or revoked; ask its owner for another")]
    UnknownToken,
    /// The client certificate is not listed, or was revoked.
    #[error("it does not list this client certificate, or has revoked it; ask its owner to add it")]
    UnknownCertificate,
    /// The model does not exist, or this client may not use it.
    #[error("it has no such model for this client; it offers {}", list(available))]
    UnknownModel {
        /// The models that this client may use.
        available: Vec<ModelId>,
    },
    /// The client named no model, and there are several.
    #[error("it has several models; name one of {}", list(available))]
    SeveralModels {
        /// The models that this client may use.
        available: Vec<ModelId>,
    },
    /// The pinned version, or the one that the run began with, is not being served.
    #[error("it does not serve that version of the model; start again with {current}")]
    UnknownVersion {
        /// What is being served under that name.
        current: ModelId,
    },
    /// The query would exceed the client's quota.
    #[error(
        "this client may score {rows_per_hour} rows an hour and has {remaining} left; \
         wait {renews_in_seconds} s or ask its owner for more"
    )]
    Quota {
        /// The quota.
        rows_per_hour: u64,
        /// What is left of it.
        remaining: u64,
        /// The time until it is whole again.
        renews_in_seconds: u64,
    },
    /// A limit on connections, queries or key memory is reached.
    #[error("it is busy; try again later")]
    Busy,
    /// The server is shutting down.
    #[error("it is shutting down; try again later")]
    Draining,
    /// The client was silent for too long.
    #[error("it waited too long for this client; check the network and try again")]
    TimedOut,
    /// A frame was damaged or out of place.
    #[error("it received damaged data; check the network and any proxy on the way")]
    Damaged,
    /// Keys or ciphertexts arrived intact but are not valid for the model.
    #[error("it found this client's keys or query invalid; use the same release on both sides")]
    Invalid,
    /// The server failed.
    #[error("it has a fault of its own; ask its owner to read its log")]
    Fault,
}

fn list(models: &[ModelId]) -> String {
    if models.is_empty() {
        return "none".to_owned();
    }
    models.iter().map(ModelId::to_string).collect::<Vec<_>>().join(", ")
}
