//! Links between parties that compute together, in the frames of [`link`](super::link).
//!
//! ```text
//! the one that joins              the one with the door
//! Hello                     ->
//!                           <-    Welcome | Stop
//! data                     <->    data                  any number, in both directions at once
//! Done | Stop              <->    Done | Stop           whichever comes first ends the link
//! ```
//!
//! A side with nothing to send says `Alive`. The greeting is not that of inference, so neither
//! takes the other for its own. bincode numbers the variants, so their order is part of the format.

mod meeting;
mod peer;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::meeting::{Door, Invitation, join};
pub use self::peer::Peer;
use super::Error;
use super::token::Secret;

const MAGIC: [u8; 4] = *b"SWFD";
/// It covers what the parties put into their data too.
const VERSION: u16 = 1;
/// The characters that are shown of a peer's reason.
const LONGEST_REASON: usize = 1000;

#[derive(Serialize, Deserialize)]
enum Signal {
    Hello { role: String, token: Option<Secret> },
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
}

impl PeerError {
    fn stopped(reason: &str) -> Self {
        let safe = |letter: char| if letter.is_control() { ' ' } else { letter };
        Self::Stopped(reason.chars().take(LONGEST_REASON).map(safe).collect())
    }
}

impl From<Error> for PeerError {
    fn from(error: Error) -> Self {
        Self::Link(Arc::new(error))
    }
}
