//! Links between parties that compute together, in the frames of a [`Link`](crate::Link).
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
//! takes the other for its own.

mod meeting;
mod peer;
mod signal;

pub use self::meeting::{Door, Invitation, join};
pub use self::peer::Peer;
pub use self::signal::PeerError;
