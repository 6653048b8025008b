//! The messages of a query: a version, a kind, and ciphertexts whose number and sizes are known.

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use silentwood_core::layout::Round;

use crate::error::Error;

/// The version of keys, and of a query for scores.
pub const FIRST_VERSION: u16 = 1;
/// The version of a query for the label alone, whose masked scores an older client would take for real.
pub const LABEL_VERSION: u16 = 2;
/// Added to either under the guard.
pub const GUARDED: u16 = 2;
const LAST_VERSION: u16 = LABEL_VERSION + GUARDED;
/// More than the largest query that a manifest may ask for.
const LIMIT: usize = 1 << 30;
/// The version, the kind, the rows and the number of ciphertexts.
const HEADER_BYTES: usize = 2 + 4 + 4 + 8;
/// The length before each ciphertext.
const PREFIX_BYTES: usize = 8;

/// What a message holds. bincode numbers the variants, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Keys,
    Query,
    Comparisons,
    Coins,
    Paths,
    Marks,
    Scores,
    Bits,
    Duels,
    Evidence,
    Verdicts,
}

impl Kind {
    /// The client's message in a round.
    pub fn upload(round: Round) -> Self {
        match round {
            Round::Compare | Round::RangeCover => Self::Query,
            Round::Paths => Self::Coins,
            Round::Leaves => Self::Marks,
            Round::Duels(_) => Self::Bits,
            Round::Verdicts(_) => Self::Evidence,
        }
    }

    /// The server's message in a round.
    pub fn reply(round: Round) -> Self {
        match round {
            Round::Compare => Self::Comparisons,
            Round::Paths | Round::RangeCover => Self::Paths,
            Round::Leaves => Self::Scores,
            Round::Duels(_) => Self::Duels,
            Round::Verdicts(_) => Self::Verdicts,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Message<'a> {
    version: u16,
    kind: Kind,
    rows: u32,
    #[serde(borrow)]
    ciphertexts: Vec<&'a Bytes>,
}

/// All that is public about one message.
pub struct MessageFormat {
    pub version: u16,
    pub kind: Kind,
    pub rows: usize,
    /// The size of each ciphertext.
    pub lengths: Vec<usize>,
}

impl MessageFormat {
    /// The exact size of the message.
    pub fn bytes(&self) -> usize {
        HEADER_BYTES + self.lengths.iter().map(|length| PREFIX_BYTES + length).sum::<usize>()
    }

    pub fn write(&self, ciphertexts: &[Vec<u8>]) -> Vec<u8> {
        assert!(
            ciphertexts.iter().map(Vec::len).eq(self.lengths.iter().copied()),
            "sizes follow from the manifest"
        );
        let ciphertexts = ciphertexts.iter().map(|bytes| Bytes::new(bytes)).collect();
        let message =
            Message { version: self.version, kind: self.kind, rows: self.rows as u32, ciphertexts };
        let mut bytes = Vec::with_capacity(self.bytes());
        bincode::serde::encode_into_std_write(message, &mut bytes, encoding())
            .expect("a vector takes any bytes");
        bytes
    }

    /// The ciphertexts of a message from anyone, each of its expected size.
    pub fn read<'a>(&self, bytes: &'a [u8]) -> Result<Vec<&'a [u8]>, Error> {
        // The start is read first, for the most helpful error.
        match decode::<u16>(bytes).filter(|&version| version != self.version) {
            Some(found @ FIRST_VERSION..=LAST_VERSION) => return Err(self.mismatch(found)),
            Some(found) => return Err(Error::Version { found }),
            None => {}
        }
        if decode::<(u16, Kind, u32)>(bytes)
            .is_some_and(|start| start != (self.version, self.kind, self.rows as u32))
        {
            return Err(Error::Unexpected);
        }
        if bytes.len() != self.bytes() {
            return Err(Error::Length { expected: self.bytes(), found: bytes.len() });
        }
        let ciphertexts: Option<Vec<&[u8]>> = decode::<Message>(bytes)
            .map(|message| message.ciphertexts.into_iter().map(|bytes| &**bytes).collect());
        ciphertexts
            .filter(|found| found.iter().map(|bytes| bytes.len()).eq(self.lengths.iter().copied()))
            .ok_or(Error::Malformed { fault: "its ciphertexts do not have their sizes" })
    }

    /// Why a message of another known version is refused.
    fn mismatch(&self, found: u16) -> Error {
        let is_guarded = |version| version > LABEL_VERSION;
        let is_for_label = |version| version == LABEL_VERSION || version == LAST_VERSION;
        match self.kind {
            Kind::Query if is_guarded(self.version) && !is_guarded(found) => Error::GuardRequired,
            Kind::Query if is_for_label(self.version) && !is_for_label(found) => {
                Error::ScoresWithheld
            }
            _ => Error::Unexpected,
        }
    }
}

/// Fixed-width integers, so that sizes do not depend on values.
pub fn encoding() -> impl bincode::config::Config {
    bincode::config::standard().with_fixed_int_encoding().with_limit::<LIMIT>()
}

/// A value from the start of `bytes`.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    bincode::serde::borrow_decode_from_slice(bytes, encoding()).ok().map(|(value, _)| value)
}
