//! A server's refusals. bincode numbers the variants, so their order is part of the wire format.

use serde::{Deserialize, Serialize};

use super::model_id::ModelId;
use crate::admission::{Denial, Limit};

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
    /// One of the server's limits is reached.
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
    /// [`Busy`](Self::Busy) with its limit, for a client that [asks](super::Remote::naming_limits).
    #[error("it is busy, at its limit of {0}; try again later, or ask its owner to raise it")]
    Full(Limit),
    /// A [`Fault`](Self::Fault) that lies in a limit, for a client that asks.
    #[error(
        "its limit of {0} cannot hold this client's keys and query; \
         send fewer rows at once, or ask its owner to raise it"
    )]
    TooSmall(Limit),
}

impl Refusal {
    /// The form that every client can read, and that programs match on.
    pub(super) fn without_limit(&self) -> Self {
        match self {
            Self::Full(_) => Self::Busy,
            Self::TooSmall(_) => Self::Fault,
            other => other.clone(),
        }
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Wait(limit) | Denial::Full(limit) => Self::Full(limit),
            Denial::TooSmall(limit) => Self::TooSmall(limit),
            Denial::Quota { rows_per_hour, remaining, renews_in_seconds } => {
                Self::Quota { rows_per_hour, remaining, renews_in_seconds }
            }
        }
    }
}

fn list(models: &[ModelId]) -> String {
    if models.is_empty() {
        return "none".to_owned();
    }
    models.iter().map(ModelId::to_string).collect::<Vec<_>>().join(", ")
}
