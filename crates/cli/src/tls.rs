//! The flags that say what protects a connection that this program opens.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::BoolishValueParser;
use silentwood::net::ClientTls;

use crate::Usage;
use crate::secrets::read_credential;

#[derive(clap::Args)]
pub struct TlsArgs {
    /// Connect by TLS on loopback too; elsewhere it is the default
    #[arg(long, env = "SILENTWOOD_TLS", value_parser = BoolishValueParser::new())]
    tls: bool,
    /// Connect by TLS, and trust this authority instead of the system's
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_TLS_CA")]
    tls_ca: Option<PathBuf>,
    /// Use plain TCP beyond loopback, where anyone on the path can read tokens and alter what is sent
    #[arg(long, env = "SILENTWOOD_PLAINTEXT", value_parser = BoolishValueParser::new())]
    pub plaintext: bool,
}

pub enum Protection {
    /// TLS, except on loopback.
    ByAddress,
    Plaintext,
    Tls(Box<ClientTls>),
}

impl TlsArgs {
    /// `identity` is the files of `--client-cert` and `--client-key`, which ask for TLS too.
    pub fn protection(&self, identity: Option<(&Path, &Path)>) -> Result<Protection> {
        match (self.tls || self.tls_ca.is_some() || identity.is_some(), self.plaintext) {
            (true, true) => {
                bail!(Usage("--plaintext contradicts the TLS settings; drop one".into()))
            }
            (true, false) => Ok(Protection::Tls(Box::new(self.settings(identity)?))),
            (false, true) => Ok(Protection::Plaintext),
            (false, false) => Ok(Protection::ByAddress),
        }
    }

    fn settings(&self, identity: Option<(&Path, &Path)>) -> Result<ClientTls> {
        let tls = match &self.tls_ca {
            Some(path) => {
                ClientTls::authority(&read_credential("--tls-ca", path)?).context("--tls-ca")?
            }
            None => ClientTls::system()?,
        };
        let Some((chain, key)) = identity else { return Ok(tls) };
        let chain = read_credential("--client-cert", chain)?;
        tls.identity(&chain, &read_credential("--client-key", key)?)
            .context("--client-cert and --client-key")
    }
}
