//! The client's step in each round.

use std::fmt;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use silentwood_core::layout::{Outcome, Round, Share, Slots};
use silentwood_core::output::Prediction;

use super::holder::KeyHolder;
use crate::error::Error;
use crate::progress::Progress;
use crate::wire::Kind;

/// A query that waits for the server's reply. Each step consumes it.
pub struct ClientQuery {
    holder: Arc<KeyHolder>,
    rows: usize,
    progress: Progress,
    /// Its side of the duels, once they have begun.
    shares: Vec<Share>,
}

/// What follows a reply.
pub enum ClientStep {
    /// Send these bytes, and give the reply to the new state.
    Continue(ClientQuery, Vec<u8>),
    /// The prediction for each row, in order.
    Done(Vec<Prediction>),
}

/// A row's result as decrypted.
///
/// The time to make a prediction of it depends on it, so the tokio client leaves that to whoever
/// takes the result.
pub(crate) struct Answer {
    holder: Arc<KeyHolder>,
    outcome: Outcome,
}

type Advanced = ControlFlow<Vec<Answer>, (ClientQuery, Vec<u8>)>;

impl ClientQuery {
    pub(super) fn new(holder: Arc<KeyHolder>, rows: usize) -> Self {
        Self { holder, rows, progress: Progress::START, shares: Vec::new() }
    }

    /// The exact size of the reply that comes next.
    pub fn expected_bytes(&self) -> usize {
        self.holder.agreement.format(self.awaited(), self.rows).bytes()
    }

    /// Takes the server's reply, and computes on the current rayon pool.
    ///
    /// An error ends the query. It depends on the reply's bytes only, never on their decryption.
    pub fn step(self, reply: &[u8]) -> Result<ClientStep, Error> {
        Ok(match self.advance(reply)? {
            Continue((next, message)) => ClientStep::Continue(next, message),
            Break(rows) => ClientStep::Done(rows.into_iter().map(Answer::predict).collect()),
        })
    }

    /// The part of a step whose time does not depend on what is decrypted.
    pub(crate) fn advance(mut self, reply: &[u8]) -> Result<Advanced, Error> {
        let layout = self.holder.agreement.layout();
        let Some(progress) = self.progress.next(layout) else {
            let answer = |outcome| Answer::new(self.holder.clone(), outcome);
            return Ok(Break(self.outcomes(reply)?.into_iter().map(answer).collect()));
        };
        let message = self.message(progress.round(layout), reply)?;
        Ok(Continue((Self { progress, ..self }, message)))
    }

    /// The message of a round, from the reply of the one before.
    fn message(&mut self, round: Round, reply: &[u8]) -> Result<Vec<u8>, Error> {
        let (holder, rows) = (&self.holder, self.rows);
        let layout = holder.agreement.layout();
        let (kind, awaited) = (Kind::upload(round), self.awaited());
        let send = |slots| holder.send_slots(kind, rows, &slots);
        // One ciphertext is decrypted by one thread, which leaves another free for the next zeros.
        let slots = || {
            rayon::join(
                || holder.open_slots(awaited, rows, reply),
                || holder.stock_zeros(kind, rows),
            )
            .0
        };
        Ok(match round {
            Round::Compare | Round::RangeCover => unreachable!("its message holds the rows"),
            Round::Paths => send(layout.coins(rows, &holder.agreement.bit_layout, &slots()?)),
            Round::Leaves => holder.send_marks(rows, &layout.marks(rows, &slots()?)),
            Round::Duels(label) => {
                let moduli: Vec<_> = holder.agreement.parameters().limb_moduli().collect();
                let scores = holder.open_scores(rows, reply)?;
                self.shares = scores.iter().flat_map(|row| label.shares(row, &moduli)).collect();
                send(label.bits(&self.shares))
            }
            Round::Verdicts(label) => send(label.evidence(&label.coins(&self.shares, &slots()?))),
        })
    }

    /// Each row's outcome, from the last reply.
    fn outcomes(&self, reply: &[u8]) -> Result<Vec<Outcome>, Error> {
        Ok(match self.round() {
            Round::Compare | Round::Paths | Round::RangeCover => unreachable!("leaves follow it"),
            Round::Leaves => {
                let scores = self.holder.open_scores(self.rows, reply)?;
                scores.into_iter().map(Outcome::Scores).collect()
            }
            // A duel that no verdict follows has no flip, so its coin is the class.
            Round::Duels(label) => {
                let coins = label.coins(&self.shares, &self.slots(reply)?);
                coins.into_iter().map(Outcome::Class).collect()
            }
            Round::Verdicts(label) => {
                let verdicts = self.slots(reply)?;
                (0..self.rows).map(|row| Outcome::Class(label.class(row, &verdicts))).collect()
            }
        })
    }

    fn slots(&self, reply: &[u8]) -> Result<Slots, Error> {
        self.holder.open_slots(self.awaited(), self.rows, reply)
    }

    fn awaited(&self) -> Kind {
        Kind::reply(self.round())
    }

    fn round(&self) -> Round {
        self.progress.round(self.holder.agreement.layout())
    }
}

impl Answer {
    pub(super) fn new(holder: Arc<KeyHolder>, outcome: Outcome) -> Self {
        Self { holder, outcome }
    }

    pub(crate) fn predict(self) -> Prediction {
        self.outcome.predict(&self.holder.agreement.manifest)
    }
}

impl fmt::Debug for ClientQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientQuery").field("awaiting", &self.awaited()).finish_non_exhaustive()
    }
}
