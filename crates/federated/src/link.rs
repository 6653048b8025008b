//! Typed messages over a channel. The receiver always knows how much may come next.

use bincode::config::{Config, standard};
use serde::Serialize;
use serde::de::DeserializeOwned;
use silentwood_bfv::Ciphertext;

use crate::product::Sums;
use crate::scheme::field::MODULUS;
use crate::scheme::{Evaluator, KeyHolder, PRIMES, Rotations, SLOTS, Scheme};
use crate::{Channel, Error, Role};

/// The most bytes of a message that is not a ciphertext or a list of numbers.
const MOST_BYTES: usize = 4096;
/// The most numbers in one message.
const MOST_WORDS: usize = 1 << 16;

pub struct Link<'a> {
    channel: &'a mut dyn Channel,
    pub peer: Role,
}

impl<'a> Link<'a> {
    pub fn new(peer: Role, channel: &'a mut dyn Channel) -> Self {
        Self { channel, peer }
    }

    pub fn to_peer_of(role: Role, channel: &'a mut dyn Channel) -> Self {
        Self::new(role.partner(), channel)
    }

    /// The role at this end of a link between the guest and the host.
    pub fn role(&self) -> Role {
        self.peer.partner()
    }

    pub fn malformed(&self) -> Error {
        Error::Malformed { peer: self.peer }
    }

    /// Sends and receives, the host first, so that the two never send at once.
    pub fn exchange<T>(
        &mut self,
        send: impl FnOnce(&mut Self) -> Result<(), Error>,
        receive: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.role() == Role::Host {
            send(self)?;
            return receive(self);
        }
        let received = receive(self)?;
        send(self).map(|()| received)
    }

    pub fn send(&mut self, value: &impl Serialize) -> Result<(), Error> {
        let bytes = bincode::serde::encode_to_vec(value, format());
        self.send_all(&[bytes.expect("plain structs and enums always encode")])
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let bytes = self.next(MOST_BYTES)?;
        match bincode::serde::decode_from_slice(&bytes, format()) {
            Ok((value, length)) if length == bytes.len() => Ok(value),
            _ => Err(self.malformed()),
        }
    }

    pub fn send_all(&mut self, messages: &[Vec<u8>]) -> Result<(), Error> {
        let sent = messages.iter().try_for_each(|message| self.channel.send(message));
        sent.map_err(|reason| Error::Link { peer: self.peer, reason })
    }

    pub fn send_words(&mut self, words: &[u64]) -> Result<(), Error> {
        let bytes = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
        words.chunks(MOST_WORDS).try_for_each(|words| self.send_all(&[bytes(words)]))
    }

    /// `count` numbers, of which each must be valid.
    pub fn receive_words(
        &mut self,
        count: usize,
        is_valid: fn(u64) -> bool,
    ) -> Result<Vec<u64>, Error> {
        let lengths = (0..count).step_by(MOST_WORDS).map(|at| 8 * MOST_WORDS.min(count - at));
        let bytes = self.receive_all(lengths)?.concat();
        let words: Vec<u64> =
            bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        if words.iter().all(|&word| is_valid(word)) { Ok(words) } else { Err(self.malformed()) }
    }

    pub fn receive_residues(&mut self, count: usize) -> Result<Vec<u64>, Error> {
        self.receive_words(count, |word| word < MODULUS)
    }

    pub fn send_reals(&mut self, reals: impl IntoIterator<Item = f64>) -> Result<(), Error> {
        self.send_words(&reals.into_iter().map(f64::to_bits).collect::<Vec<_>>())
    }

    pub fn receive_reals(&mut self, count: usize) -> Result<Vec<f64>, Error> {
        let words = self.receive_words(count, |word| f64::from_bits(word).is_finite())?;
        Ok(words.into_iter().map(f64::from_bits).collect())
    }

    /// What [`KeyHolder::generate`] gave.
    pub fn receive_keys(
        &mut self,
        scheme: &Scheme,
        rotations: &Rotations,
    ) -> Result<Evaluator, Error> {
        let keys = self.receive_all(Scheme::key_set(rotations).lengths(scheme.ring()))?;
        Evaluator::new(scheme, rotations, &keys).map_err(|_| self.malformed())
    }

    /// What [`KeyHolder::encrypt_all`] gave. The wait for it goes into the replies' floods.
    pub fn receive_encrypted(
        &mut self,
        evaluator: &Evaluator,
        count: usize,
    ) -> Result<Vec<Ciphertext>, Error> {
        evaluator.prepare_replies();
        let messages = self.receive_all(vec![evaluator.ring().seeded_len(PRIMES); count])?;
        messages.iter().map(|bytes| evaluator.read(bytes).map_err(|_| self.malformed())).collect()
    }

    /// What [`Evaluator::encrypt`] gave.
    pub fn receive_whole(
        &mut self,
        evaluator: &Evaluator,
        count: usize,
    ) -> Result<Vec<Ciphertext>, Error> {
        let ring = evaluator.ring();
        let messages = self.receive_all(vec![ring.whole_len(PRIMES); count])?;
        let read = |bytes: &Vec<u8>| ring.read_whole(bytes, PRIMES).map_err(|_| self.malformed());
        messages.iter().map(read).collect()
    }

    /// What [`Evaluator::reply`] gave.
    pub fn receive_replies(&mut self, sums: &Sums) -> Result<Vec<Vec<u8>>, Error> {
        self.receive_all(vec![Scheme::reply_format().len(SLOTS); sums.ciphertexts()])
    }

    /// The same, decrypted and summed. The wait for it goes into the next encryptions.
    pub fn receive_totals(&mut self, holder: &KeyHolder, sums: &Sums) -> Result<Vec<u64>, Error> {
        holder.prepare();
        Ok(sums.total(&holder.decrypt(&self.receive_replies(sums)?)?))
    }

    fn receive_all(
        &mut self,
        lengths: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let exactly = |length| match self.next(length)? {
            message if message.len() == length => Ok(message),
            _ => Err(self.malformed()),
        };
        lengths.into_iter().map(exactly).collect()
    }

    /// One message of any length up to `most`.
    pub fn next(&mut self, most: usize) -> Result<Vec<u8>, Error> {
        self.channel.receive(most).map_err(|reason| Error::Link { peer: self.peer, reason })
    }
}

fn format() -> impl Config {
    standard().with_limit::<MOST_BYTES>()
}
