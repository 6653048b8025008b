//! The server's step in each round. Each state holds the randomness that is still to be used.

use std::fmt;
use std::sync::Arc;

use silentwood_bfv::{Ciphertext, rng};
use silentwood_core::layout::Round;
use silentwood_core::plan::{LeafOrder, Veil, duel_map, verdict_map};

use super::circuit::{PathBlinding, Upload};
use super::guard::Locked;
use super::keyed::Keyed;
use crate::error::Error;
use crate::progress::Progress;
use crate::wire::Kind;

/// A query that waits for the client's next message.
///
/// A fork copies it, so go on with it in one process only. Each step consumes it, so that no flip or
/// shuffle can serve twice:
///
/// ```compile_fail,E0382
/// fn replay(query: silentwood::ServerQuery, message: &[u8]) {
///     let first = query.step(message);
///     let second = query.step(message);
/// }
/// ```
pub struct ServerQuery {
    keyed: Arc<Keyed>,
    rows: usize,
    progress: Progress,
    kept: Kept,
}

/// What follows a message.
pub enum ServerStep {
    /// Send these bytes, and give the answer to the new state.
    Continue(ServerQuery, Vec<u8>),
    /// Send these bytes, which end the query.
    Done(Vec<u8>),
}

/// The secrets that one round leaves for the next.
enum Kept {
    Nothing,
    Flips(PathBlinding),
    Orders(Vec<LeafOrder>),
    Veils(Vec<Veil>),
}

/// A round, before its results are hidden.
pub(super) struct Computed {
    pub results: Vec<Ciphertext>,
    pub locked: Option<Locked>,
    /// The reply that they make.
    pub kind: Kind,
    pub next: Option<ServerQuery>,
}

impl ServerQuery {
    pub(super) fn new(keyed: Arc<Keyed>, rows: usize) -> Self {
        Self { keyed, rows, progress: Progress::START, kept: Kept::Nothing }
    }

    /// The exact size of the message that comes next.
    pub fn expected_bytes(&self) -> usize {
        self.keyed.agreement().format(self.awaited(), self.rows).bytes()
    }

    /// Takes the client's message, and computes on the current rayon pool. An error ends the query.
    pub fn step(self, message: &[u8]) -> Result<ServerStep, Error> {
        let (keyed, rows) = (self.keyed.clone(), self.rows);
        let kind = Kind::reply(self.progress.round(keyed.agreement().layout()));
        // A round starts on one thread, which leaves the others free for its floods.
        let (computed, ()) =
            rayon::join(|| self.compute(message), || keyed.stock_floods(kind, rows));
        let Computed { results, locked, kind, next } = computed?;
        let reply = keyed.reply((kind, rows), locked, results);
        Ok(match next {
            Some(next) => ServerStep::Continue(next, reply),
            None => ServerStep::Done(reply),
        })
    }

    /// Whether a reply so far has depended on the values of the leaves.
    #[cfg(feature = "net")]
    pub(crate) fn has_used_leaf_values(&self) -> bool {
        matches!(self.kept, Kept::Veils(_))
    }

    pub(super) fn compute(self, message: &[u8]) -> Result<Computed, Error> {
        let (keyed, layout) = (self.keyed.clone(), *self.keyed.agreement().layout());
        let upload = keyed.receive(self.awaited(), self.rows, message)?;
        let Some(lock) = layout.lock(self.progress.round(&layout), self.rows) else {
            return self.answer(upload);
        };
        let inputs = upload.ciphertexts.clone();
        let (computed, locked) = rayon::join(
            || self.answer(upload),
            || keyed.served.circuit.lock(&lock, &inputs, &keyed.keys),
        );
        Ok(Computed { locked: Some(locked?), ..computed? })
    }

    fn answer(self, upload: Upload) -> Result<Computed, Error> {
        let Self { keyed, rows, progress, kept } = self;
        let (served, circuit, keys) = (&keyed.served, &keyed.served.circuit, &keyed.keys);
        let round = progress.round(circuit.agreement.layout());
        let (results, kept) = match (round, kept) {
            (Round::Compare, Kept::Nothing) => {
                let (coins, blinding) = circuit.compare(upload, served.blinding(rows), keys)?;
                (coins, Kept::Flips(blinding))
            }
            (Round::Paths, Kept::Flips(blinding)) => {
                let (costs, orders) = circuit.paths(&upload.ciphertexts, blinding, keys)?;
                (costs, Kept::Orders(orders))
            }
            (Round::RangeCover, Kept::Nothing) => {
                let bits = circuit.compare_by_range_cover(upload, keys)?;
                let (costs, orders) = circuit.paths(&bits, served.blinding(rows).paths, keys)?;
                (costs, Kept::Orders(orders))
            }
            (Round::Leaves, Kept::Orders(orders)) => {
                let (scores, veils) = circuit.leaves(&upload.ciphertexts, orders);
                (scores, Kept::Veils(veils))
            }
            (Round::Duels(label), Kept::Veils(veils)) => {
                let map = |number| duel_map(&label, &veils, number, &mut rng());
                (circuit.blind_each(upload.ciphertexts, map, keys)?, Kept::Veils(veils))
            }
            (Round::Verdicts(label), Kept::Veils(veils)) => {
                let map = |number| verdict_map(&label, &veils, number, &mut rng());
                (circuit.blind_each(upload.ciphertexts, map, keys)?, Kept::Nothing)
            }
            _ => unreachable!("each round keeps what the next one needs"),
        };
        let next = progress.next(keyed.agreement().layout());
        let next = next.map(|progress| Self { keyed, rows, progress, kept });
        Ok(Computed { results, locked: None, kind: Kind::reply(round), next })
    }

    fn awaited(&self) -> Kind {
        Kind::upload(self.progress.round(self.keyed.agreement().layout()))
    }
}

impl fmt::Debug for ServerQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerQuery").field("awaiting", &self.awaited()).finish_non_exhaustive()
    }
}
