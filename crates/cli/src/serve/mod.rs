//! `silentwood serve`: a service that reloads on SIGHUP and drains on SIGTERM.

mod config;
mod limits;
mod monitor;
mod source;

use std::path::PathBuf;
use std::{io, thread};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use silentwood::net::{self, Listener, ServerTls, Service, Transport};
use tracing::level_filters::LevelFilter;

use self::limits::LimitArgs;
use self::source::{Loaded, SourceArgs};
use crate::{console, scoring, secrets};

/// Serve models to clients
#[derive(clap::Args)]
#[command(after_help = "Examples:
  silentwood serve model.json --listen 127.0.0.1:7878
  silentwood serve --config service.toml --listen 0.0.0.0:7878 --tls-cert cert.pem --tls-key key.pem

SIGHUP reads all files again. SIGTERM lets the queries under way finish.")]
pub struct Args {
    /// The address to serve on; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", env = "SILENTWOOD_LISTEN")]
    #[arg(default_value = "127.0.0.1:7878", value_parser = address)]
    listen: String,
    /// Answer HTTP requests for /health and /metrics on this address
    #[arg(long, value_name = "HOST:PORT", env = "SILENTWOOD_MONITOR", value_parser = address)]
    monitor: Option<String>,
    /// What to log: off, error, warn, info, or debug for every query
    #[arg(long, value_name = "LEVEL", env = "SILENTWOOD_LOG", default_value = "info")]
    log: LevelFilter,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "TLS")]
struct TlsArgs {
    /// The server's certificate chain
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The authority that issues the client certificates which --config lists
    #[arg(long, value_name = "FILE.pem", env = "SILENTWOOD_CLIENT_CA")]
    #[arg(requires_all = ["tls_cert", "config"], conflicts_with = "model")]
    client_ca: Option<PathBuf>,
    /// Serve plain TCP beyond loopback, where anyone on the path can read tokens and alter scores
    #[arg(long, env = "SILENTWOOD_PLAINTEXT", conflicts_with = "tls_cert")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    plaintext: bool,
}

pub fn run(args: Args) -> Result<()> {
    tracing_subscriber::fmt()
        .with_max_level(args.log)
        .with_target(false)
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .init();
    let runtime = scoring::runtime()?;
    // From here on, an early SIGHUP waits instead of ending the process.
    let hangups = Signals::new([SIGHUP])?;

    let tls = args.tls.load()?;
    let (catalog, loaded) = args.source.load(&Loaded::default(), args.tls.client_ca.is_some())?;
    let service = Service::new(catalog, args.limits.limits());
    let listener = runtime.block_on(bind(&args.listen, tls.clone(), args.tls.plaintext))?;
    let monitor = args.monitor.as_deref().map(|at| runtime.block_on(monitor::start(at, &service)));
    let monitor = monitor.transpose()?;
    drain_on_signal(service.clone())?;

    loaded.log();
    if args.source.admits_anyone() && !listener.address().ip().to_canonical().is_loopback() {
        tracing::warn!("anyone who can reach this port may query the model; set --token-file");
    }
    // A server outlives whoever read its first lines.
    let _ = console::print(format_args!("listening on {}", listener.address()));
    let _ = monitor.map(|address| console::print(format_args!("monitoring on {address}")));

    let reloaded = service.clone();
    thread::spawn(move || args.reload_on(hangups, &reloaded, tls, loaded));
    runtime.block_on(service.listen(listener));
    tracing::info!("stopped");
    Ok(())
}

impl Args {
    fn reload_on(
        &self,
        mut hangups: Signals,
        service: &Service,
        tls: Option<ServerTls>,
        mut loaded: Loaded,
    ) {
        for _ in &mut hangups {
            match self.reload(service, tls.as_ref(), &loaded) {
                Ok(next) => {
                    loaded = next;
                    loaded.log();
                    tracing::info!("reloaded");
                }
                Err(error) => tracing::error!("cannot reload, so nothing has changed: {error:#}"),
            }
        }
    }

    fn reload(&self, service: &Service, tls: Option<&ServerTls>, old: &Loaded) -> Result<Loaded> {
        let renewed = self.tls.load()?;
        let (catalog, loaded) = self.source.load(old, self.tls.client_ca.is_some())?;
        service.reload(catalog)?;
        if let Some((tls, renewed)) = tls.zip(renewed) {
            tls.renew(&renewed);
        }
        Ok(loaded)
    }
}

impl TlsArgs {
    fn load(&self) -> Result<Option<ServerTls>> {
        let (Some(chain), Some(key)) = (&self.tls_cert, &self.tls_key) else { return Ok(None) };
        let authority = self.client_ca.as_deref().map(secrets::read).transpose()?;
        let authority = authority.as_deref().map(Vec::as_slice);
        let tls = ServerTls::new(&secrets::read(chain)?, &secrets::read(key)?, authority);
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

/// The first signal drains, and a second one ends the process at once.
fn drain_on_signal(service: Service) -> Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT])?;
    thread::spawn(move || {
        for signal in &mut signals {
            if service.is_draining() {
                signal_hook::low_level::exit(128 + signal);
            }
            service.drain();
            tracing::info!("draining");
        }
    });
    Ok(())
}

pub fn address(text: &str) -> Result<String, &'static str> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => {
            Ok(text.to_owned())
        }
        _ => Err("expected HOST:PORT, such as 127.0.0.1:7878"),
    }
}
