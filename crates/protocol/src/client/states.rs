//! The order of the client's rounds.

use std::fmt;
use std::ops::ControlFlow::{self, Break, Continue};

use silentwood_core::output::Prediction;
use silentwood_core::round::label::{LabelLayout, Share};

use super::Client;
use crate::Error;
use crate::wire::Kind;

/// A query that waits for the server's reply. Each step consumes it.
pub struct ClientQuery {
    client: Client,
    rows: usize,
    awaiting: Awaiting,
}

/// What follows a reply.
pub enum ClientStep {
    /// Send these bytes, and give the reply to the new state.
    Continue(ClientQuery, Vec<u8>),
    /// The prediction for each row, in order.
    Done(Vec<Prediction>),
}

enum Awaiting {
    Comparisons,
    Paths,
    Scores,
    Duels(LabelLayout, Vec<Share>),
    Verdicts(LabelLayout),
}

/// A row's result as decrypted.
///
/// The time to make a prediction of it depends on it, so the tokio client leaves that to whoever
/// takes the result.
pub(crate) enum Answer {
    /// The residues, by margin and then by limb.
    Scores(Client, Vec<u64>),
    Class(Client, u32),
}

type Advanced = ControlFlow<Vec<Answer>, (ClientQuery, Vec<u8>)>;

impl ClientQuery {
    pub(super) fn new(client: Client, rows: usize) -> Self {
        let is_blind = client.0.agreement.is_blind();
        Self {
            client,
            rows,
            awaiting: if is_blind { Awaiting::Comparisons } else { Awaiting::Paths },
        }
    }

    /// The exact size of the reply that comes next.
    pub fn expected_bytes(&self) -> usize {
        self.client.0.agreement.frame(self.kind(), self.rows).bytes()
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
    pub(crate) fn advance(self, reply: &[u8]) -> Result<Advanced, Error> {
        let (kind, Self { client, rows, awaiting }) = (self.kind(), self);
        let (layout, parameters) = (client.0.agreement.layout(), client.0.agreement.parameters());
        let slots = || client.open_slots(kind, rows, reply);
        let class = |class| Answer::Class(client.clone(), class);
        let (awaiting, message) = match awaiting {
            Awaiting::Comparisons => {
                let coins = layout.coins(rows, &client.0.bit_layout, &slots()?);
                (Awaiting::Paths, client.send_slots(Kind::Coins, rows, &coins))
            }
            Awaiting::Paths => {
                (Awaiting::Scores, client.send_marks(rows, &layout.marks(rows, &slots()?)))
            }
            Awaiting::Scores => {
                let scores = client.open_scores(rows, reply)?.into_iter();
                let Some(label) = layout.label else {
                    return Ok(Break(
                        scores.map(|row| Answer::Scores(client.clone(), row)).collect(),
                    ));
                };
                let moduli: Vec<_> = parameters.limb_moduli().collect();
                let shares: Vec<_> = scores.flat_map(|row| label.shares(&row, &moduli)).collect();
                let message = client.send_slots(Kind::Bits, rows, &label.bits(&shares));
                (Awaiting::Duels(label, shares), message)
            }
            Awaiting::Duels(label, shares) => {
                let outcomes = label.outcomes(&shares, &slots()?);
                if !label.has_verdict() {
                    return Ok(Break(outcomes.into_iter().map(class).collect()));
                }
                let message = client.send_slots(Kind::Evidence, rows, &label.evidence(&outcomes));
                (Awaiting::Verdicts(label), message)
            }
            Awaiting::Verdicts(label) => {
                let verdicts = slots()?;
                return Ok(Break(
                    (0..rows).map(|row| class(label.class(row, &verdicts))).collect(),
                ));
            }
        };
        Ok(Continue((Self { client, rows, awaiting }, message)))
    }

    fn kind(&self) -> Kind {
        match self.awaiting {
            Awaiting::Comparisons => Kind::Comparisons,
            Awaiting::Paths => Kind::Paths,
            Awaiting::Scores => Kind::Scores,
            Awaiting::Duels(..) => Kind::Duels,
            Awaiting::Verdicts(_) => Kind::Verdicts,
        }
    }
}

impl Answer {
    pub(crate) fn predict(self) -> Prediction {
        let (client, residues) = match self {
            Self::Scores(client, residues) => (client, residues),
            Self::Class(client, class) => {
                return client.manifest().schema().output.label_alone(class as usize);
            }
        };
        let manifest = client.manifest();
        let (leaves, moduli) = (&manifest.layout().leaves, manifest.parameters().limb_moduli());
        let margin = |limbs: &[u64]| leaves.score(limbs.iter().copied().zip(moduli.clone()));
        manifest.schema().output.predict(residues.chunks(moduli.len()).map(margin).collect())
    }
}

impl fmt::Debug for ClientQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientQuery").field("awaiting", &self.kind()).finish_non_exhaustive()
    }
}
