//! Why a request gets no results.

use hyper::StatusCode;
use silentwood::net::{self, Refusal};

/// It goes to its caller alone, and may quote that caller's cell. So it has no `Debug`.
#[derive(Clone)]
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
    /// Whether the server has moved on from the version that was asked.
    pub is_outdated: bool,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), is_outdated: false }
    }

    pub fn bad(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<net::Error> for Failure {
    fn from(error: net::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

/// A failure on the way to the server, which holds no cell.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        use net::Error::{ModelChanged, NoExplanation, Refused};
        let cause = error.downcast_ref();
        let status = match cause {
            Some(Refused(Refusal::Quota { .. })) => StatusCode::TOO_MANY_REQUESTS,
            Some(NoExplanation) => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let is_outdated =
            matches!(cause, Some(ModelChanged { .. } | Refused(Refusal::UnknownVersion { .. })));
        Self { status, message: format!("{error:#}"), is_outdated }
    }
}
