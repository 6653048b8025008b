//! How the parties find and trust each other.
//!
//! One that listens shows a TLS certificate, and one that joins shows a token.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rand::RngExt;
use silentwood::net::{self, ServerTls, Token};
use silentwood_link::party::{self, Invitation, Peer, PeerError};
use silentwood_link::{Listener, Route, Transport};

use super::partner::Shared;
use crate::connection::seconds;
use crate::tls::{Protection, TlsArgs};
use crate::{Usage, console, scoring, secrets, serve};

/// The flags that all parties share. Addresses and tokens belong to each command.
#[derive(clap::Args)]
#[command(next_help_heading = "Links")]
#[command(mut_arg("plaintext", |flag| flag.conflicts_with_all(["tls_cert", "tls", "tls_ca"])))]
pub struct LinkArgs {
    /// With --listen: this party's certificate chain
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    tls: TlsArgs,
    /// How long to wait for the others to start
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = patience)]
    pub wait: Duration,
    /// How long another party may give no sign of life
    #[arg(long, value_name = "SECONDS", env = "SILENTWOOD_TIMEOUT")]
    #[arg(default_value = "30", value_parser = patience)]
    timeout: Duration,
}

/// Admits invited parties until it is dropped.
pub struct Door(party::Door);

impl LinkArgs {
    /// Listens on `address`, and says so. Beyond loopback every invitation needs a token, and
    /// `token_flags` is where the user gives them.
    pub fn listen(
        &self,
        address: &str,
        invitations: Vec<Invitation>,
        token_flags: &str,
    ) -> Result<Door> {
        let runtime = scoring::runtime()?;
        let listener =
            runtime.block_on(serve::bind(address, self.server_tls()?, self.tls.plaintext))?;
        let address = listener.address();
        let admits_anyone = invitations.iter().any(|invitation| invitation.token.is_none());
        if admits_anyone && !address.ip().to_canonical().is_loopback() {
            let text =
                format!("anyone who can reach {address} could take part; give {token_flags}");
            return Err(Usage(text).into());
        }
        let turned_away = |from, cause| console::warn(format_args!("turned away {from}: {cause}"));
        let _context = runtime.enter();
        let door = party::Door::open(listener.into(), invitations, self.timeout, turned_away);
        console::say(format_args!("listening on {address}"));
        Ok(Door(door))
    }

    /// Joins `whom` at `address` as `role`, and keeps trying for `--wait` while nobody answers.
    pub fn join(
        &self,
        whom: &str,
        address: &str,
        role: &'static str,
        token: Option<Token>,
    ) -> Result<Peer> {
        let route = Route::tcp(address).map_err(|error| Usage(error.to_string()))?;
        let route = match self.tls.protection(None)? {
            Protection::ByAddress => route,
            Protection::Plaintext => route.plaintext(),
            Protection::Tls(tls) => route.tls((*tls).into()),
        };
        let invitation = invitation(role, token);
        console::say(format_args!("joining {whom} at {address}"));
        let joined =
            scoring::runtime()?.block_on(party::join(&route, &invitation, self.timeout, self.wait));
        joined.map_err(unwrapped).with_context(|| Shared(format!("cannot join {whom}")))
    }

    fn server_tls(&self) -> Result<Option<ServerTls>> {
        let Some((chain, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) else {
            return Ok(None);
        };
        let tls = ServerTls::new(
            &secrets::read_credential("--tls-cert", chain)?,
            &secrets::read_credential("--tls-key", key)?,
            None,
        );
        tls.map(Some).context("check --tls-cert and --tls-key")
    }
}

impl Door {
    /// The next party and the index of its invitation, unless `deadline` comes first.
    pub fn admit(&mut self, deadline: Instant) -> Result<Option<(usize, Peer)>> {
        let next = async { tokio::time::timeout_at(deadline.into(), self.0.next()).await };
        Ok(scoring::runtime()?.block_on(next).ok().transpose()?)
    }
}

/// A party that comes as `role` and shows `token`.
pub fn invitation(role: &'static str, token: Option<Token>) -> Invitation {
    Invitation { role, token: token.map(Into::into) }
}

/// Both ends of a link over loopback, for parties that are threads of this process.
pub fn loopback_pair() -> Result<(Peer, Peer)> {
    const ROLE: &str = "a thread of the demo";
    let token = Token::new(&format!("{:032x}", silentwood_bfv::rng().random::<u128>()))?;
    scoring::runtime()?.block_on(async {
        let listener = Listener::bind("127.0.0.1:0", Transport::Loopback).await?;
        let route = Route::tcp(&listener.address().to_string())?;
        let invited = || invitation(ROLE, Some(token.clone()));
        let mut door = party::Door::open(listener, vec![invited()], scoring::PATIENCE, |_, _| ());
        let joined = party::join(&route, &invited(), scoring::PATIENCE, Duration::ZERO).await?;
        Ok((door.next().await?.1, joined))
    })
}

/// A time that a heartbeat fits into, and that can be added to the present.
pub fn patience(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=scoring::PATIENCE;
    let time = seconds(text).ok().filter(|time| allowed.contains(time));
    time.ok_or("expected seconds, from 1 to 30 days' worth")
}

/// The transport's own error, for which `main` names the flags that remedy it.
fn unwrapped(error: PeerError) -> anyhow::Error {
    match error {
        PeerError::Link(cause) => Arc::try_unwrap(cause)
            .map_or_else(|shared| anyhow!(shared), |cause| net::Error::from(cause).into()),
        error => error.into(),
    }
}
