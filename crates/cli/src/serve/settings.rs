//! The flags that hold wherever the models come from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use silentwood::BackendKind;
use silentwood::net::{self, Listener, Origin, ServerTls, Transport};

use super::limits::LimitArgs;
use crate::secrets::read_credential;

/// The flags of `silentwood serve`, without the program's name, `--log` and those that read a model.
#[derive(clap::Parser)]
#[command(no_binary_name = true, next_help_heading = None::<&str>)]
pub struct Settings {
    /// The address to serve on; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", env = "SILENTWOOD_LISTEN")]
    #[arg(default_value = "127.0.0.1:7878", value_parser = address)]
    pub(super) listen: String,
    /// Take WebSocket clients from pages of this origin, such as https://app.example.com; may be repeated
    #[arg(long, value_name = "ORIGIN", env = "SILENTWOOD_ALLOW_ORIGIN", value_delimiter = ',')]
    pub(super) allow_origin: Vec<Origin>,
    /// Answer HTTP requests for /health and /metrics on this address
    #[arg(long, value_name = "HOST:PORT", env = "SILENTWOOD_MONITOR", value_parser = address)]
    pub(super) monitor: Option<String>,
    /// The name that clients see [default: the file's, without its extension]
    #[arg(long, env = "SILENTWOOD_NAME")]
    pub(super) name: Option<String>,
    /// The version that clients see and pin [default: the file's modification time]
    #[arg(long, value_name = "VERSION", env = "SILENTWOOD_MODEL_VERSION")]
    pub(super) model_version: Option<String>,
    /// Admit only clients with the token in this file [default: the one in $SILENTWOOD_TOKEN, if set]
    #[arg(long, value_name = "FILE", env = "SILENTWOOD_TOKEN_FILE")]
    pub(super) token_file: Option<PathBuf>,
    #[arg(skip)]
    pub(super) token: Option<net::Token>,
    /// Add a JSON line for each query to this file, and take up the quotas that it records
    #[arg(long, value_name = "FILE", env = "SILENTWOOD_USAGE_LOG")]
    pub(super) usage_log: Option<PathBuf>,
    /// What computes on ciphertexts: cpu, or cuda in a build with that feature
    #[arg(long, env = "SILENTWOOD_BACKEND", default_value_t)]
    pub(super) backend: BackendKind,
    #[command(flatten)]
    pub(super) tls: TlsArgs,
    #[command(flatten)]
    pub(super) limits: LimitArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "TLS")]
pub struct TlsArgs {
    /// The server's certificate chain
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Serve plain TCP beyond loopback, where anyone on the path can read tokens and alter scores
    #[arg(long, env = "SILENTWOOD_PLAINTEXT", conflicts_with = "tls_cert")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub plaintext: bool,
}

impl Settings {
    /// Admits only clients with this token, in place of any that a file or the environment holds.
    pub fn with_token(self, token: net::Token) -> Self {
        Self { token: Some(token), ..self }
    }
}

impl TlsArgs {
    pub fn load(&self, client_authority: Option<&Path>) -> Result<Option<ServerTls>> {
        let (Some(chain), Some(key)) = (&self.tls_cert, &self.tls_key) else { return Ok(None) };
        let authority =
            client_authority.map(|path| read_credential("--client-ca", path)).transpose()?;
        let authority = authority.as_deref().map(Vec::as_slice);
        let (chain, key) =
            (read_credential("--tls-cert", chain)?, read_credential("--tls-key", key)?);
        let tls = ServerTls::new(&chain, &key, authority);
        tls.map(Some).context("check --tls-cert, --tls-key and --client-ca")
    }
}

/// Binds `address`. Beyond loopback it needs TLS, unless `plaintext` allows plain TCP.
pub async fn bind(address: &str, tls: Option<ServerTls>, plaintext: bool) -> Result<Listener> {
    let plain = if plaintext { Transport::Plaintext } else { Transport::Loopback };
    match Listener::bind(address, tls.map_or(plain, Transport::Tls)).await {
        Err(net::Error::Exposed { address }) => Err(crate::Usage(format!(
            "other machines can reach {address}; give --tls-cert and --tls-key, or allow plain TCP \
             with --plaintext"
        ))
        .into()),
        outcome => Ok(outcome?),
    }
}

pub fn address(text: &str) -> Result<String, &'static str> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => {
            Ok(text.to_owned())
        }
        _ => Err("expected HOST:PORT, such as 127.0.0.1:7878"),
    }
}
