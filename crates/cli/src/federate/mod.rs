//! `silentwood federate`: training on data that the parties may not pool.

mod arbiter;
mod average;
mod columns;
mod demo;
mod inspect;
mod links;
mod partner;
mod predict;
mod stored;
mod table;
mod train;
mod vertical;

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
    Train(Box<train::Args>),
    Arbiter(arbiter::Args),
    Predict(predict::Args),
    Inspect(inspect::Args),
    Average(Box<average::Args>),
}

pub fn run(args: Args) -> Result<()> {
    match args.command {
        Command::Demo(args) => demo::run(args),
        Command::Train(args) => train::run(*args),
        Command::Arbiter(args) => arbiter::run(args),
        Command::Predict(args) => predict::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Average(args) => average::run(*args),
    }
}

/// The reader's flags, for files that have a header and no categories.
fn csv_help(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "header" | "category_codes" => flag.hide(true),
        "ignore" => flag.help("A column not to train on; may be repeated"),
        _ => flag,
    }
}
