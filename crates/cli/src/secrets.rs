//! Tokens and keys come from files or the environment, never from a flag, which `ps` would show.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use silentwood::net::{self, Token};
use zeroize::Zeroizing;

/// A file's bytes, wiped on drop.
pub fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    fs::read(path).map(Zeroizing::new).with_context(|| format!("cannot read {}", path.display()))
}

/// [`read`] for the file of a token, key or certificate, which messages call `what`. A name that is
/// no file's is not repeated: it may be the secret itself, pasted in the wrong place.
pub fn read_credential(what: &str, path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    match path.metadata() {
        Ok(_) => read(path).context(what.to_owned()),
        Err(cause) => Err(anyhow!(
            "cannot read {what}: {cause}; give the name of a file, not its content (the name is \
             not shown, in case it is a secret)"
        )),
    }
}

/// The token in `file`, or else the one in `SILENTWOOD_TOKEN`.
pub fn token(file: Option<&Path>) -> Result<Option<Token>> {
    match file {
        Some(path) => token_in(path, "--token-file").map(Some),
        None => token_in_variable("SILENTWOOD_TOKEN"),
    }
}

pub fn token_in_file(path: &Path) -> Result<Token> {
    token_in(path, "the token file")
}

fn token_in(path: &Path, what: &str) -> Result<Token> {
    parse(&read_credential(what, path)?).with_context(|| path.display().to_string())
}

/// `None` if the variable is not set. An empty one is an error, or it could open a server to all.
pub fn token_in_variable(name: &str) -> Result<Option<Token>> {
    let value = env::var_os(name).map(|value| Zeroizing::new(value.into_encoded_bytes()));
    value.map(|value| parse(&value).with_context(|| format!("${name}"))).transpose()
}

fn parse(bytes: &[u8]) -> Result<Token, net::Error> {
    Token::new(str::from_utf8(bytes).map_err(|_| net::Error::InvalidToken)?)
}
