//! The shared secret that admits a client.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zeroize::Zeroize;

use crate::error::Error;

const LONGEST: usize = 4096;

/// A secret that identifies a client to a server. `Debug` does not show it.
#[derive(Clone)]
pub struct Token(ShownToken);

/// A token on the wire. It is a type of its own so that [`Token`] cannot be serialised by mistake.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShownToken(String);

impl Token {
    /// Takes the token from `text`, without the white space or byte order mark around it.
    pub fn new(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || text.len() > LONGEST || text.contains(char::is_control) {
            return Err(Error::InvalidToken);
        }
        Ok(Self(ShownToken(text.to_owned())))
    }

    /// The token as a message holds it.
    pub fn show(&self) -> ShownToken {
        self.0.clone()
    }
}

impl ShownToken {
    /// A server keeps and compares digests only, so its timing says nothing about a token.
    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(&self.0).into()
    }
}

impl Drop for ShownToken {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
