//! What parties say around their data, and how a link ends.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::token::ShownToken;

pub(super) const MAGIC: [u8; 4] = *b"SWFD";
/// It covers what the parties put into their data too.
pub(super) const VERSION: u16 = 1;
/// The characters that are shown of a peer's reason.
const LONGEST_REASON: usize = 1000;

/// bincode numbers the variants, so their order is part of the format.
#[derive(Serialize, Deserialize)]
pub(super) enum Signal {
    Hello { role: String, token: Option<ShownToken> },
    Welcome,
    Alive,
    Done,
    Stop(String),
}

/// Why a link did not come about, or has ended.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PeerError {
    /// The connection failed.
    #[error(transparent)]
    Link(Arc<Error>),
    /// The peer gave up or refused, in these words, which are safe to print.
    #[error("{0}")]
    Stopped(String),
    /// The peer had finished, and this side had not.
    #[error("it finished before this side did; use the same release on both sides")]
    Finished,
    /// The task that keeps the link has ended without a cause.
    #[error("a link's task panicked; this is a bug, please report it")]
    Panicked,
}

impl PeerError {
    pub(super) fn stopped(reason: &str) -> Self {
        let safe = |letter: char| if letter.is_control() { ' ' } else { letter };
        Self::Stopped(reason.chars().take(LONGEST_REASON).map(safe).collect())
    }
}

impl From<Error> for PeerError {
    fn from(error: Error) -> Self {
        Self::Link(Arc::new(error))
    }
}
