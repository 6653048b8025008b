//! Both roles of a query in one process.

use silentwood_core::output::Prediction;

use super::states::{ServerQuery, ServerStep};
use crate::client::{ClientQuery, ClientStep};
use crate::error::Error;

/// Runs a query from its first message, and shows `observe` every message.
pub fn converse(
    mut asking: ClientQuery,
    mut message: Vec<u8>,
    answering: ServerQuery,
    mut observe: impl FnMut(&[u8]),
) -> Result<Vec<Prediction>, Error> {
    let mut answering = Some(answering);
    loop {
        observe(&message);
        let reply;
        (answering, reply) = match answering.ok_or(Error::Unexpected)?.step(&message)? {
            ServerStep::Continue(next, reply) => (Some(next), reply),
            ServerStep::Done(reply) => (None, reply),
        };
        observe(&reply);
        (asking, message) = match asking.step(&reply)? {
            ClientStep::Continue(next, message) => (next, message),
            ClientStep::Done(predictions) => return Ok(predictions),
        };
    }
}
