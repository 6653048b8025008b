//! `silentwood proxy`: the Open Inference Protocol over HTTP, on the client's side.
//!
//! Whether a request is sent on, and with how many rows, follows from its shapes alone. An
//! unreadable row goes out as a dummy, and its caller hears of it only when the others have their
//! results. Requests are read on one thread, queries run on another, and long answers are written
//! on further ones, so that no message waits for a result to be written.

mod endpoints;
mod failure;
mod gather;
mod infer;
mod listener;
mod request;
mod response;
mod upstream;

use std::num::{NonZeroU16, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::upstream::Upstream;
use crate::connection::{ScorerArgs, seconds};
use crate::{console, scoring, serve, signals};

/// Answer KServe's Open Inference Protocol over HTTP, and encrypt the rows for a server
#[derive(clap::Args)]
#[command(after_help = "Example:
  silentwood proxy --server scores.example.com:7878 --listen 127.0.0.1:8000 --tickets

It sees rows in the clear, so run it where they already are.")]
pub struct Args {
    /// The server that has the model
    #[arg(long, value_name = "HOST:PORT")]
    server: String,
    /// The address for callers; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8000")]
    #[arg(value_parser = serve::address)]
    listen: String,
    /// Categorical inputs hold the model's codes, not category names
    #[arg(long)]
    category_codes: bool,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    connection: ScorerArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// Callers' open connections
    #[arg(long, value_name = "N", default_value = "256")]
    max_connections: NonZeroUsize,
    /// The size of a request
    #[arg(long, value_name = "MIB", default_value = "4")]
    max_request: NonZeroU16,
    /// Rows that are waiting or being scored
    #[arg(long, value_name = "N", default_value_t = 16_384)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 24))]
    max_rows: u32,
    /// The time for a request to arrive, and again for its results
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    request_timeout: Duration,
}

/// What all callers share.
struct Proxy {
    upstream: Arc<Upstream>,
    limits: Limits,
    category_codes: bool,
    /// A permit for each row that may wait.
    room: Arc<Semaphore>,
}

pub fn run(Args { server, listen, category_codes, limits, connection }: Args) -> Result<()> {
    let callers = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let socket = callers.block_on(TcpListener::bind(&listen));
    let socket = socket
        .map_err(|cause| anyhow!("cannot listen on {listen}: {cause}; choose another --listen"))?;
    let address = socket.local_addr()?;
    if !address.ip().to_canonical().is_loopback() {
        console::warn(format_args!(
            "other machines can reach {address}; rows and results cross it in the clear, and it \
             asks for no credential"
        ));
    }
    let upstream = scoring::runtime()?.block_on(Upstream::connect(&server, connection))?;
    let room = Arc::new(Semaphore::new(limits.max_rows as usize));
    let (proxy, stop) = (Proxy { upstream, limits, category_codes, room }, signals::stop_flag()?);
    // It outlives whoever read this line.
    let _ = console::print(format_args!("listening on {address}"));
    callers.block_on(listener::run(socket, Arc::new(proxy), &stop));
    Ok(())
}
