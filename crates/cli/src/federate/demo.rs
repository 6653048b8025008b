//! `silentwood federate demo`: all parties in one process, on bundled data.

use anyhow::Result;

/// Run all parties on bundled data, and compare with the clear-text result
#[derive(clap::Args)]
#[command(after_help = "Example:\n  silentwood federate demo logistic")]
pub struct Args {
    #[command(subcommand)]
    example: Example,
}

#[derive(clap::Subcommand)]
enum Example {
    /// Five clinics average their models, and one of them drops out
    Average,
}

pub fn run(args: Args) -> Result<()> {
    match args.example {
        Example::Average => super::average::demo::run(),
    }
}
