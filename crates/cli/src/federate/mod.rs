//! `silentwood federate`: training on data that the parties may not pool.

mod average;
mod demo;
#[allow(dead_code, reason = "the commands that use it follow")]
mod links;

use anyhow::Result;

/// Train together without sharing data
#[derive(clap::Args)]
#[command(after_help = "Example:\n  silentwood federate demo logistic")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Demo(demo::Args),
    Average(Box<average::Args>),
}

pub fn run(args: Args) -> Result<()> {
    match args.command {
        Command::Demo(args) => demo::run(args),
        Command::Average(args) => average::run(*args),
    }
}
