//! The order of the server's rounds. Each state holds the randomness that is still to be used.

use std::fmt;

use silentwood_bfv::Ciphertext;
use silentwood_core::plan::LeafOrder;
use silentwood_core::round::label::{LabelLayout, Veil};

use super::Session;
use super::circuit::PathBlinding;
use crate::Error;
use crate::wire::Kind;

/// A query that waits for the client's next message.
///
/// Each step consumes it, so that no coin or shuffle can serve twice:
///
/// ```compile_fail,E0382
/// fn replay(query: silentwood::ServerQuery, message: &[u8]) {
///     let first = query.step(message);
///     let second = query.step(message);
/// }
/// ```
pub struct ServerQuery {
    session: Session,
    rows: usize,
    awaiting: Awaiting,
}

/// What follows a message.
pub enum ServerStep {
    /// Send these bytes, and give the answer to the new state.
    Continue(ServerQuery, Vec<u8>),
    /// Send these bytes, which end the query.
    Done(Vec<u8>),
}

enum Awaiting {
    Query,
    Coins(PathBlinding),
    Marks(Vec<LeafOrder>),
    Bits(LabelLayout, Vec<Veil>),
    Evidence(LabelLayout, Vec<Veil>),
}

/// A round's results before they are hidden, the message that they make, and the state after it.
pub(super) type Round = (Vec<Ciphertext>, Kind, Option<ServerQuery>);

impl ServerQuery {
    pub(super) fn new(session: Session, rows: usize) -> Self {
        Self { session, rows, awaiting: Awaiting::Query }
    }

    /// The exact size of the message that comes next.
    pub fn expected_bytes(&self) -> usize {
        self.session.agreement().frame(self.kind(), self.rows).bytes()
    }

    /// Takes the client's message, and computes on the current rayon pool. An error ends the query.
    pub fn step(self, message: &[u8]) -> Result<ServerStep, Error> {
        let (session, rows) = (self.session.clone(), self.rows);
        let (results, kind, next) = self.compute(message)?;
        let reply = session.reply(kind, rows, results);
        Ok(match next {
            Some(next) => ServerStep::Continue(next, reply),
            None => ServerStep::Done(reply),
        })
    }

    pub(super) fn compute(self, message: &[u8]) -> Result<Round, Error> {
        let upload = self.session.receive(self.kind(), self.rows, message)?;
        let Self { session, rows, awaiting } = self;
        let (circuit, keys) = (session.circuit(), &session.0.keys);
        let next = |awaiting| Some(Self { session: session.clone(), rows, awaiting });
        let (bits, blinding) = match awaiting {
            Awaiting::Query if circuit.agreement.is_blind() => {
                let (coins, blinding) = circuit.compare(upload, session.blinding(rows), keys)?;
                return Ok((coins, Kind::Comparisons, next(Awaiting::Coins(blinding))));
            }
            Awaiting::Query => {
                (circuit.compare_by_range_cover(upload, keys)?, session.blinding(rows).paths)
            }
            Awaiting::Coins(blinding) => (upload.ciphertexts, blinding),
            Awaiting::Marks(orders) => {
                let (scores, veils) = circuit.leaves(&upload.ciphertexts, orders);
                let label = circuit.agreement.layout().label;
                let bits = label.and_then(|label| next(Awaiting::Bits(label, veils)));
                return Ok((scores, Kind::Scores, bits));
            }
            Awaiting::Bits(label, veils) => {
                let map = |number| label.duel_map(&veils, number, &mut silentwood_bfv::rng());
                let duels = circuit.blind_each(upload.ciphertexts, map, keys)?;
                let evidence = next(Awaiting::Evidence(label, veils));
                return Ok((duels, Kind::Duels, evidence.filter(|_| label.has_verdict())));
            }
            Awaiting::Evidence(label, veils) => {
                let map = |number| label.verdict_map(&veils, number, &mut silentwood_bfv::rng());
                return Ok((
                    circuit.blind_each(upload.ciphertexts, map, keys)?,
                    Kind::Verdicts,
                    None,
                ));
            }
        };
        let (costs, orders) = circuit.paths(&bits, blinding, keys)?;
        Ok((costs, Kind::Paths, next(Awaiting::Marks(orders))))
    }

    fn kind(&self) -> Kind {
        match self.awaiting {
            Awaiting::Query => Kind::Query,
            Awaiting::Coins(_) => Kind::Coins,
            Awaiting::Marks(_) => Kind::Marks,
            Awaiting::Bits(..) => Kind::Bits,
            Awaiting::Evidence(..) => Kind::Evidence,
        }
    }
}

impl fmt::Debug for ServerQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerQuery").field("awaiting", &self.kind()).finish_non_exhaustive()
    }
}
