//! The flags that say how to reach a server.

use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::BoolishValueParser;
use silentwood::Error;
use silentwood::net::{self, ClientTls, Refusal, Remote, Scorer};

use crate::{Usage, files, secrets};

/// Flags that the environment can set conflict with no other command's, such as `--model`.
#[derive(clap::Args)]
#[command(next_help_heading = "With --server")]
pub struct ConnectionArgs {
    /// Which of the server's models to use
    #[arg(long, value_name = "MODEL", conflicts_with = "model")]
    pub name: Option<String>,
    /// Accept only this version of the model
    #[arg(long, value_name = "VERSION", conflicts_with = "model")]
    model_version: Option<String>,
    /// Show the token in this file [default: the one in $SILENTWOOD_TOKEN, if set]
    #[arg(long, value_name = "FILE", env = "SILENTWOOD_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Use TLS on loopback too; elsewhere it is the default
    #[arg(long, env = "SILENTWOOD_TLS", value_parser = BoolishValueParser::new())]
    tls: bool,
    /// Use TLS, and trust this authority instead of the system's
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_TLS_CA")]
    tls_ca: Option<PathBuf>,
    /// Use TLS, and show this certificate chain
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_CLIENT_CERT", requires = "client_key")]
    client_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_CLIENT_KEY", requires = "client_cert")]
    client_key: Option<PathBuf>,
    /// Use plain TCP beyond loopback, where anyone on the path can read the token and alter scores
    #[arg(long, env = "SILENTWOOD_PLAINTEXT", value_parser = BoolishValueParser::new())]
    plaintext: bool,
    /// How long the server may be silent [default: 30]
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_TIMEOUT", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long to keep trying after a lost connection or a busy server [default: 30]
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_RETRY_FOR", value_parser = seconds_or_zero)]
    retry_for: Option<Duration>,
}

/// The flags of a command that makes keys and scores rows.
#[derive(clap::Args)]
#[command(next_help_heading = "With --server")]
pub struct ScorerArgs {
    #[command(flatten)]
    connection: ConnectionArgs,
    /// Keep the keys in this file, which saves making and sending them in later runs
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    pub key_file: Option<PathBuf>,
    /// The most queries under way at once [default: 8, or 1 with --batch 1]
    #[arg(long, value_name = "N", conflicts_with = "model")]
    in_flight: Option<NonZeroUsize>,
}

impl ConnectionArgs {
    /// The server at `address`, as the flags describe it.
    pub fn remote(&self, address: &str) -> Result<Remote> {
        let mut remote = Remote::tcp(address).map_err(|error| Usage(error.to_string()))?;
        let uses_tls = self.tls || self.tls_ca.is_some() || self.client_cert.is_some();
        remote = match (uses_tls, self.plaintext) {
            (true, true) => {
                return Err(
                    Usage("--plaintext contradicts the TLS settings; drop one".into()).into()
                );
            }
            (true, false) => remote.tls(self.client_tls()?),
            (false, true) => remote.plaintext(),
            (false, false) => remote,
        };
        remote = set(remote, secrets::token(self.token_file.as_deref())?, Remote::token);
        remote = set(remote, self.name.as_deref(), Remote::model);
        remote = set(remote, self.model_version.as_deref(), Remote::version);
        remote = set(remote, self.timeout, Remote::timeout);
        Ok(set(remote, self.retry_for, Remote::retry_for))
    }

    fn client_tls(&self) -> Result<ClientTls> {
        let tls = match &self.tls_ca {
            Some(path) => ClientTls::authority(&secrets::read(path)?).context("--tls-ca")?,
            None => ClientTls::system()?,
        };
        let (Some(chain), Some(key)) = (&self.client_cert, &self.client_key) else {
            return Ok(tls);
        };
        tls.identity(&secrets::read(chain)?, &secrets::read(key)?)
            .context("--client-cert and --client-key")
    }
}

impl ScorerArgs {
    /// The server at `address`, as the flags describe it.
    pub fn remote(&self, address: &str) -> Result<Remote> {
        let remote = self.connection.remote(address)?;
        Ok(set(remote, self.in_flight.map(NonZeroUsize::get), Remote::in_flight))
    }

    /// Makes keys or reads them, and presents them.
    pub async fn connect(&self, remote: Remote) -> Result<Scorer> {
        let Some(path) = &self.key_file else { return Ok(remote.connect().await?) };
        let saved = path.exists().then(|| read_keys(path)).transpose()?;
        let scorer = match &saved {
            Some(keys) => remote.connect_with_keys(keys).await,
            None => remote.connect().await,
        };
        let scorer = scorer.map_err(|error| match error {
            net::Error::Protocol(error @ (Error::KeysDamaged | Error::Version { .. })) => {
                anyhow!(error).context(path.display().to_string())
            }
            error => error.into(),
        })?;
        let keys = scorer.secret_keys();
        if saved.as_ref() != Some(&keys) {
            files::write_atomically(path, &keys)?;
        }
        Ok(scorer)
    }
}

/// The flags that remedy an error of the library's, whose message cannot name them.
pub fn flags_for(error: &anyhow::Error) -> Option<&'static str> {
    Some(match error.downcast_ref()? {
        net::Error::PeerUsesTls => "--tls or --tls-ca",
        net::Error::PeerLacksTls => "--plaintext",
        net::Error::UntrustedCertificate { .. } => "--tls-ca",
        net::Error::CertificateRejected { .. } => "--client-cert",
        net::Error::Timeout { .. } => "--timeout",
        net::Error::Refused(Refusal::CredentialRequired) => "--token-file or --client-cert",
        net::Error::Refused(Refusal::SeveralModels { .. }) => "--name",
        _ => return None,
    })
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    seconds_or_zero(text).ok().filter(|time| !time.is_zero()).ok_or("expected seconds, above 0")
}

fn seconds_or_zero(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or("expected seconds, such as 30 or 0.5")
}

fn read_keys(path: &Path) -> Result<zeroize::Zeroizing<Vec<u8>>> {
    let name = path.display();
    let metadata = path.metadata().with_context(|| format!("cannot read {name}"))?;
    ensure!(metadata.is_file(), "{name} is not a file; name another with --key-file");
    ensure!(
        metadata.permissions().mode() & 0o077 == 0,
        "others have access to {name}, so it cannot hold a secret key; name a new file, or \
         restrict it with chmod 600"
    );
    secrets::read(path)
}

fn set<T>(remote: Remote, value: Option<T>, setter: fn(Remote, T) -> Remote) -> Remote {
    match value {
        Some(value) => setter(remote, value),
        None => remote,
    }
}
