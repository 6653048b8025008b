//! The command: a service that has the process's signals, log and standard output.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{io, iter, thread};

use anyhow::Result;
use tracing::level_filters::LevelFilter;

use super::process;
use super::serving::start_reloadable;
use super::settings::Settings;
use super::source::{FileArgs, Source};
use crate::{console, scoring, signals};

/// Serve models to clients
#[derive(clap::Args)]
#[command(after_help = "Examples:
  silentwood serve model.json --listen 127.0.0.1:7878
  silentwood serve --config service.toml --listen 0.0.0.0:7878 --tls-cert cert.pem --tls-key key.pem

SIGHUP reads all files again. SIGTERM or Ctrl-C lets the queries under way finish.")]
pub struct Args {
    /// What to log: off, error, warn, info, or debug for every query
    #[arg(long, value_name = "LEVEL", env = "SILENTWOOD_LOG", default_value = "info")]
    log: LevelFilter,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args) -> Result<()> {
    tracing_subscriber::fmt()
        .with_max_level(args.log)
        .with_target(false)
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .init();
    process::allow_all_open_files();
    let hangup = Arc::new(AtomicBool::new(false));
    // From here on, an early SIGHUP waits instead of ending the process.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGHUP, hangup.clone())?;

    let (serving, reloadable) =
        start_reloadable(args.settings, Source::files(args.files), scoring::runtime()?.handle())?;
    let stop = signals::stop_flag()?;
    // A server outlives whoever read its first lines.
    let _ = console::print(format_args!("listening on {}", serving.address()));
    if let Some(address) = serving.monitor_address() {
        let _ = console::print(format_args!("monitoring on {address}"));
    }

    let next_hangup = move || {
        while !hangup.swap(false, SeqCst) {
            thread::sleep(signals::POLL);
        }
    };
    thread::spawn(|| reloadable.reload_on(iter::repeat_with(next_hangup)));
    while !stop.load(SeqCst) && !serving.wait_for(signals::POLL) {}
    serving.drain();
    tracing::info!("draining");
    serving.wait();
    tracing::info!("stopped");
    Ok(())
}
