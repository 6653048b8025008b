//! What a client and the server say, in bincode with fixed-width integers.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Error;
use super::tensors::Description;
use crate::Channel;

const MAGIC: [u8; 4] = *b"SWAV";
const VERSION: u16 = 1;
/// Room for the names and shapes of some tens of thousands of tensors.
const LIMIT: usize = 8 << 20;
const LONGEST_NAME: usize = 128;

/// What the server learns of an update.
#[derive(Serialize, Deserialize)]
pub(super) struct Offer {
    pub name: String,
    pub key_digest: [u8; 32],
    /// In the order of their names.
    pub tensors: Vec<Description>,
}

/// A client's name is printed by the server and by the other clients.
pub(super) fn check_name(name: &str) -> Result<(), Error> {
    match (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control) {
        true => Ok(()),
        false => {
            Err(Error::Setting { name: "name", range: "1 to 128 bytes without control characters" })
        }
    }
}

pub(super) fn send(channel: &mut impl Channel, message: &impl Serialize) -> Result<(), Error> {
    let bytes = bincode::serde::encode_to_vec((MAGIC, VERSION, message), format());
    channel.send(&bytes.expect("plain structs always encode")).map_err(Error::Link)
}

pub(super) fn receive<T: DeserializeOwned>(channel: &mut impl Channel) -> Result<T, Error> {
    let bytes = channel.receive(LIMIT).map_err(Error::Link)?;
    let rest = bytes.strip_prefix(&MAGIC).and_then(<[u8]>::split_first_chunk);
    let (version, rest) = rest.ok_or(Error::Malformed)?;
    match (u16::from_le_bytes(*version), bincode::serde::decode_from_slice(rest, format())) {
        (VERSION, Ok((message, used))) if used == rest.len() => Ok(message),
        (VERSION, _) => Err(Error::Malformed),
        (found, _) => Err(Error::Version { found }),
    }
}

/// Almost any bytes are a ciphertext, so its number follows it, to tell it from rubbish.
pub(super) fn send_ciphertext(
    channel: &mut impl Channel,
    number: usize,
    ciphertext: &[u8],
) -> Result<(), Error> {
    channel.send(&[ciphertext, &(number as u64).to_le_bytes()].concat()).map_err(Error::Link)
}

pub(super) fn receive_ciphertext(
    channel: &mut impl Channel,
    number: usize,
    length: usize,
) -> Result<Vec<u8>, Error> {
    let trailer = (number as u64).to_le_bytes();
    let mut bytes = channel.receive(length + trailer.len()).map_err(Error::Link)?;
    if bytes.get(length..) != Some(&trailer) {
        return Err(Error::Malformed);
    }
    bytes.truncate(length);
    Ok(bytes)
}

fn format() -> impl bincode::config::Config {
    bincode::config::standard().with_fixed_int_encoding().with_limit::<LIMIT>()
}
