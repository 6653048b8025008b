//! What the two sides say to each other around the encrypted data, as docs/wire.md lays down.
//!
//! bincode numbers the variants, so their order is part of the format.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use silentwood_link::{Error as LinkError, Link, ShownToken};

use super::error::Error;
use super::model_id::ModelId;
use super::refusal::Refusal;

const MAGIC: [u8; 4] = *b"SWOD";
const VERSION: u16 = 1;
/// Of the ciphertexts of sheets and of the messages of tickets.
pub(super) const SHEET_VERSION: u16 = 1;

/// The most that a manifest may take on the wire.
pub(super) const MANIFEST_LIMIT: usize = 16 << 20;
/// How often a server that is computing says so.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);

pub(super) type Sha256Digest = [u8; 32];

/// What both sides do first.
pub(super) async fn greet(link: &mut Link) -> Result<(), Error> {
    Ok(link.greet(MAGIC, VERSION).await?)
}

pub(super) fn out_of_place() -> Error {
    LinkError::OUT_OF_PLACE.into()
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    List { token: Option<ShownToken> },
    Open { token: Option<ShownToken>, model: Option<String>, version: Option<String> },
    CachedKeys { digest: Sha256Digest },
    Keys,
    Query { rows: u32 },
    Sheet { version: u16, rows: u32 },
    Issuer,
    Book { version: u16 },
    Tickets { book: u64, first: u32, rows: u32 },
    OpenExplanation { token: Option<ShownToken>, model: Option<String>, version: Option<String> },
    FewestKeys,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Response {
    Refused(Refusal),
    Working,
    Models(Vec<ModelId>),
    Offer(ModelId),
    UnknownKeys,
    Ready,
    /// Not a sheet or tickets now, though the connection goes on. A sheet of `rows` might be taken.
    /// Or the model has no explanation, which ends the connection.
    Declined {
        rows: u32,
    },
    Issuer(u128),
    Book(u64),
}
