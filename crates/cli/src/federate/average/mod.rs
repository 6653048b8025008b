//! `silentwood federate average`: the weighted mean of tensors that the server cannot read.

pub mod demo;
mod keygen;
mod send;
mod serve;

use anyhow::Result;

const ROLE: &str = "a client that averages";

/// Average several clients' tensors on a server that cannot read them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    silentwood federate average keygen -o clients.key\n  \
    silentwood federate average serve --listen 127.0.0.1:7880 --clients 3\n  \
    silentwood federate average send update.safetensors -o mean.safetensors \\\n    \
    --key clients.key --name north --weight 1200 --server 127.0.0.1:7880")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Keygen(keygen::Args),
    Serve(serve::Args),
    Send(send::Args),
}

pub fn run(args: Args) -> Result<()> {
    match args.command {
        Command::Keygen(args) => keygen::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Send(args) => send::run(args),
    }
}
