//! A client's credential.

use std::fmt;

use silentwood_link as link;

use super::error::Error;

/// A secret that identifies a client to a server. `Debug` does not show it.
///
/// ```
/// let token = silentwood::net::Token::new("8f1c0d6e52b94a7f\n")?;
/// assert_eq!(format!("{token:?}"), "Token(..)");
/// # Ok::<(), silentwood::net::Error>(())
/// ```
#[derive(Clone)]
pub struct Token(pub(super) link::Token);

impl Token {
    /// Takes the token from `text`, without the white space or byte order mark around it.
    pub fn new(text: &str) -> Result<Self, Error> {
        Ok(Self(link::Token::new(text)?))
    }
}

impl From<Token> for link::Token {
    fn from(token: Token) -> Self {
        token.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
