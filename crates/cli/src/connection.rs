//! The flags that say how to reach a server.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use silentwood::net::blocking::{Client, Threads};
use silentwood::net::{self, Refusal, Remote, Scorer, Token};
use silentwood::{Error, ManifestHash, Server};
use zeroize::Zeroizing;

use crate::tls::{Protection, TlsArgs};
use crate::{Usage, console, files, scoring, secrets};

/// The flags of [`ConnectionArgs`] and of [`ScorerArgs`] that make no sense without a server.
pub const NEED_A_SERVER: [&str; 5] =
    ["name", "model_version", "manifest_hash", "key_file", "in_flight"];
/// How often a caller may check for an interruption while a client connects.
const CHECK_EVERY: Duration = Duration::from_millis(50);

/// The flags of a client, as `silentwood predict` takes them, without the program's name.
#[derive(clap::Parser)]
#[command(no_binary_name = true)]
pub struct ClientFlags {
    #[command(flatten)]
    scorer: ScorerArgs,
    /// The number of threads that compute [default: one per core]
    #[arg(long, value_name = "N", env = "SILENTWOOD_THREADS")]
    threads: Option<NonZeroUsize>,
}

/// Flags that the environment can set conflict with no other command's, such as `--model`.
#[derive(clap::Args)]
#[command(next_help_heading = "With --server")]
pub struct ConnectionArgs {
    /// Which of the server's models to use
    #[arg(long, value_name = "MODEL")]
    pub name: Option<String>,
    /// Accept only this version of the model
    #[arg(long, value_name = "VERSION")]
    model_version: Option<String>,
    /// Accept only the manifest with this hash, which `inspect` prints
    #[arg(long, value_name = "HASH")]
    manifest_hash: Option<ManifestHash>,
    /// Show the token in this file [default: the one in $SILENTWOOD_TOKEN, if set]
    #[arg(long, value_name = "FILE", env = "SILENTWOOD_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    tls: TlsArgs,
    /// Use TLS, and show this certificate chain
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_CLIENT_CERT", requires = "client_key")]
    client_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_CLIENT_KEY", requires = "client_cert")]
    client_key: Option<PathBuf>,
    /// How long the server may be silent [default: 30]
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_TIMEOUT", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long to keep trying after a lost connection or a busy server [default: 30]
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_RETRY_FOR", value_parser = seconds_or_zero)]
    retry_for: Option<Duration>,
    #[arg(skip)]
    token: Option<Token>,
}

/// The flags of a command that makes keys and scores rows.
#[derive(clap::Args)]
#[command(next_help_heading = "With --server")]
pub struct ScorerArgs {
    #[command(flatten)]
    connection: ConnectionArgs,
    /// Keep the keys in this file, which saves making and sending them in later runs
    #[arg(long, value_name = "FILE")]
    pub key_file: Option<PathBuf>,
    /// The most queries under way at once [default: 8, or 1 with --batch 1]
    #[arg(long, value_name = "N")]
    in_flight: Option<NonZeroUsize>,
    /// The most rows in one query; 1 sends one row at a time [default: what is cheapest]
    #[arg(long, value_name = "N", help_heading = None::<&str>)]
    batch: Option<NonZeroUsize>,
    /// Do the encryption ahead, in books of 4,096 rows, so that each row is answered far sooner
    #[arg(long, help_heading = None::<&str>)]
    pub tickets: bool,
}

impl ClientFlags {
    /// Shows this token, in place of any that a file or the environment holds.
    pub fn with_token(mut self, token: Token) -> Self {
        self.scorer.connection.token = Some(token);
        self
    }

    /// The server at `address`, for a caller that needs no keys.
    pub fn remote(&self, address: &str) -> Result<Remote> {
        self.scorer.remote(address)
    }

    /// A client of the server at `address`, with a pool of its own. `check` is called often while
    /// it connects, and an error of its own ends the attempt.
    pub fn connect(&self, address: &str, check: impl FnMut() -> Result<()>) -> Result<Client> {
        self.scorer.connect_with(self.remote(address)?, Threads::Own(self.threads), check)
    }

    /// Like [`connect`](Self::connect), to a server in this process. That computes on rayon's
    /// global pool.
    pub fn connect_in_process(
        &self,
        server: Server,
        check: impl FnMut() -> Result<()>,
    ) -> Result<Client> {
        let remote = self.scorer.paced(scoring::in_process(server)?);
        self.scorer.connect_with(remote, Threads::Global, check)
    }
}

impl ConnectionArgs {
    /// The server at `address`, as the flags describe it.
    pub fn remote(&self, address: &str) -> Result<Remote> {
        let mut remote =
            Remote::tcp(address).map_err(|error| Usage(error.to_string()))?.naming_limits();
        let identity = self.client_cert.as_deref().zip(self.client_key.as_deref());
        remote = match self.tls.protection(identity)? {
            Protection::ByAddress => remote,
            Protection::Plaintext => remote.plaintext(),
            Protection::Tls(tls) => remote.tls(*tls),
        };
        let token = match &self.token {
            Some(token) => Some(token.clone()),
            None => secrets::token(self.token_file.as_deref())?,
        };
        remote = set(remote, token, Remote::token);
        remote = set(remote, self.manifest_hash.clone(), Remote::manifest_hash);
        remote = set(remote, self.name.as_deref(), Remote::model);
        remote = set(remote, self.model_version.as_deref(), Remote::version);
        remote = set(remote, self.timeout, Remote::timeout);
        Ok(set(remote, self.retry_for, Remote::retry_for))
    }
}

impl ScorerArgs {
    /// The server at `address`, as the flags describe it.
    pub fn remote(&self, address: &str) -> Result<Remote> {
        Ok(self.paced(self.connection.remote(address)?))
    }

    /// Makes keys or reads them, and presents them to the server at `address`.
    pub fn connect(&self, address: &str) -> Result<Client> {
        self.connect_with(self.remote(address)?, Threads::Global, || Ok(()))
    }

    /// The same for a server in this process.
    pub fn connect_in_process(&self, server: Server) -> Result<Client> {
        self.connect_with(self.paced(scoring::in_process(server)?), Threads::Global, || Ok(()))
    }

    fn paced(&self, remote: Remote) -> Remote {
        let remote = if self.tickets { remote.tickets() } else { remote };
        let remote = set(remote, self.in_flight.map(NonZeroUsize::get), Remote::in_flight);
        set(remote, self.batch.map(NonZeroUsize::get), Remote::batch)
    }

    fn connect_with(
        &self,
        remote: Remote,
        threads: Threads,
        check: impl FnMut() -> Result<()>,
    ) -> Result<Client> {
        let saved = self.saved_keys()?;
        let connecting = Client::connect(remote, saved.as_deref().map(Vec::as_slice), threads)?;
        let client = connecting.wait_checking(CHECK_EVERY, check);
        let client = client.map_err(|error| self.naming_key_file(error))?;
        self.save_keys(client.scorer()?, saved)?;
        Ok(client)
    }

    /// [`connect`](Self::connect) on the caller's runtime.
    pub async fn connect_scorer(&self, remote: Remote) -> Result<Scorer> {
        let saved = self.saved_keys()?;
        let scorer = match &saved {
            Some(keys) => remote.connect_with_keys(keys).await,
            None => remote.connect().await,
        };
        let scorer = scorer.map_err(|error| self.naming_key_file(error.into()))?;
        self.save_keys(&scorer, saved).map(|()| scorer)
    }

    pub fn warn_if_without_tickets(&self, scorer: &Scorer) {
        if self.tickets && scorer.tickets_left() == 0 {
            console::warn_later(
                "no tickets were made, so rows take the ordinary rounds; `inspect` says whether the \
                 model has any, and the server may be an older one or at a limit",
            );
        }
    }

    fn saved_keys(&self) -> Result<Option<Zeroizing<Vec<u8>>>> {
        self.key_file.as_deref().filter(|path| path.exists()).map(read_keys).transpose()
    }

    fn naming_key_file(&self, error: anyhow::Error) -> anyhow::Error {
        match (error.downcast_ref(), &self.key_file) {
            (
                Some(net::Error::Protocol(Error::KeysDamaged | Error::Version { .. })),
                Some(path),
            ) => error.context(path.display().to_string()),
            _ => error,
        }
    }

    fn save_keys(&self, scorer: &Scorer, saved: Option<Zeroizing<Vec<u8>>>) -> Result<()> {
        let Some(path) = &self.key_file else { return Ok(()) };
        let keys = scorer.secret_keys();
        if saved.as_ref() != Some(&keys) {
            // The name may be a pasted secret.
            files::replace(path, &keys)
                .map_err(|cause| anyhow!("cannot write --key-file: {}", cause.kind()))?;
        }
        Ok(())
    }
}

/// The flags that remedy an error of the library's, whose message cannot name them.
pub fn flags_for(error: &anyhow::Error) -> Option<&'static str> {
    Some(match error.downcast_ref()? {
        net::Error::PeerUsesTls => "--tls or --tls-ca",
        net::Error::PeerLacksTls => "--plaintext",
        net::Error::UntrustedCertificate { .. } => "--tls-ca",
        net::Error::CertificateRejected { .. } => "--client-cert",
        net::Error::InvalidUrl(_) => "--token-file and --plaintext",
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

fn read_keys(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    let name = path.display();
    let metadata = path.metadata().with_context(|| format!("cannot read {name}"))?;
    ensure!(metadata.is_file(), "{name} is not a file; name another with --key-file");
    // On Windows a file takes the access list of its folder, and has no mode to check.
    #[cfg(unix)]
    ensure!(
        std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 == 0,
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
