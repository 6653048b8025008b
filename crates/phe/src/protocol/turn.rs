//! One party's progress through a protocol.

use rand::CryptoRng;

use crate::Error;
use crate::wire::{self, Kind};

/// What a party does now: send these messages, then wait or finish.
#[must_use]
pub struct Turn<'k, T> {
    /// For the other party, in order.
    pub send: Vec<Vec<u8>>,
    /// What comes after them.
    pub state: State<'k, T>,
}

/// Where a party stands.
pub enum State<'k, T> {
    /// It needs the other party's next message.
    Waiting(Waiting<'k, T>),
    /// It has its output.
    Done(T),
}

/// A party between two messages. It holds masks, so it cannot be copied, and receiving consumes it.
pub struct Waiting<'k, T> {
    kind: Kind,
    body_len: usize,
    resume: Resume<'k, T>,
}

pub(crate) type Outcome<'k, T> = Result<Turn<'k, T>, Error>;
type Resume<'k, T> = Box<dyn FnOnce(&[u8], &mut dyn CryptoRng) -> Outcome<'k, T> + Send + 'k>;

impl<'k, T> Waiting<'k, T> {
    /// The exact size of the next message. A transport need never accept more.
    pub fn message_len(&self) -> usize {
        self.body_len.saturating_add(wire::HEADER_LEN)
    }

    /// Takes the other party's next message.
    pub fn receive(self, message: &[u8], rng: &mut dyn CryptoRng) -> Result<Turn<'k, T>, Error> {
        (self.resume)(wire::open(message, self.kind, self.body_len)?, rng)
    }
}

impl<'k, T: 'k> Turn<'k, T> {
    pub(crate) fn done(output: T) -> Self {
        Self { send: vec![], state: State::Done(output) }
    }

    /// Waits for a message of this kind and size, and resumes with its body.
    pub(crate) fn wait(
        kind: Kind,
        body_len: usize,
        resume: impl FnOnce(&[u8], &mut dyn CryptoRng) -> Outcome<'k, T> + Send + 'k,
    ) -> Self {
        let waiting = Waiting { kind, body_len, resume: Box::new(resume) };
        Self { send: vec![], state: State::Waiting(waiting) }
    }

    /// Sends one more message first.
    pub(crate) fn after_sending(mut self, kind: Kind, body: &[u8]) -> Self {
        self.send.insert(0, wire::frame(kind, body));
        self
    }

    /// Goes on with another protocol once this one has its output.
    pub(crate) fn then<U: 'k>(
        self,
        rng: &mut dyn CryptoRng,
        next: impl FnOnce(T, &mut dyn CryptoRng) -> Outcome<'k, U> + Send + 'k,
    ) -> Outcome<'k, U> {
        let turn = match self.state {
            State::Done(output) => next(output, rng)?,
            State::Waiting(Waiting { kind, body_len, resume }) => {
                Turn::wait(kind, body_len, |body, rng| resume(body, rng)?.then(rng, next))
            }
        };
        Ok(Turn { send: self.send.into_iter().chain(turn.send).collect(), state: turn.state })
    }

    /// Changes the output.
    pub(crate) fn map<U: 'k>(self, change: impl FnOnce(T) -> U + Send + 'k) -> Turn<'k, U> {
        let turn = match self.state {
            State::Done(output) => Turn::done(change(output)),
            State::Waiting(Waiting { kind, body_len, resume }) => {
                Turn::wait(kind, body_len, |body, rng| Ok(resume(body, rng)?.map(change)))
            }
        };
        Turn { send: self.send, state: turn.state }
    }
}

impl<T> Turn<'_, T> {
    /// Receives the messages, and queues the answers.
    fn take(self, messages: Vec<Vec<u8>>, rng: &mut dyn CryptoRng) -> Result<Self, Error> {
        messages.iter().try_fold(self, |Turn { send, state }, message| {
            let State::Waiting(waiting) = state else { return Err(Error::Unexpected) };
            let turn = waiting.receive(message, rng)?;
            Ok(Turn { send: [send, turn.send].concat(), state: turn.state })
        })
    }
}

/// Runs both parties in one process, and gives their outputs.
pub fn converse<A, B>(
    mut first: Turn<'_, A>,
    mut second: Turn<'_, B>,
    rng: &mut dyn CryptoRng,
) -> Result<(A, B), Error> {
    while !(first.send.is_empty() && second.send.is_empty()) {
        second = second.take(std::mem::take(&mut first.send), rng)?;
        first = first.take(std::mem::take(&mut second.send), rng)?;
    }
    match (first.state, second.state) {
        (State::Done(first), State::Done(second)) => Ok((first, second)),
        _ => Err(Error::Unexpected),
    }
}
