//! The `silentwood-bench` program.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::{Parser, Subcommand};
use silentwood_bench::{
    attack, average, backends, cached, explain, guard, label, load, long, packed, packvfl, proxy,
    speed, tables, tickets,
};

/// Measures SilentWood and the protocols of its paper
#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The threads that compute, for both roles together [default: one per core]
    #[arg(long, global = true)]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Print the time, bytes, keys and memory of every case in a folder
    Corpus(speed::CorpusArguments),
    /// Print the time, bytes and memory of a long file of every case in a folder
    Long(long::Arguments),
    /// Print the cost of a row under a ticket, and of making the ticket
    Tickets(tickets::Arguments),
    /// Print what the proxy adds to a row under a ticket
    Proxy(speed::Selection),
    /// Plot the cost of up to 250,000 leaves and 2,000 features
    Scaling(speed::ScalingArguments),
    /// Print what revealing only the label adds to each classifier in a folder
    Label(label::Arguments),
    /// Print what the guard adds to a row, to a long file and to a ticket
    Guard(speed::Selection),
    /// Read each case's thresholds with a modified client, without the guard and with it
    Attack(speed::Selection),
    /// Print the cost of a row's contributions by each method, beside that of its score
    Explain(speed::Selection),
    /// Regenerate the paper's Tables 4 to 9 and Figures 10 and 11, as CSV and SVG
    Tables(tables::Arguments),
    /// Run the conformance suite, then time each back end and the published protocol
    Backends(backends::Arguments),
    /// Time encryption from a pool of zeros beside SEAL's, Rache, CHEM and Smuche
    Cached(cached::Arguments),
    /// Run many clients against one service, and one client over a slow link
    Load(load::Arguments),
    /// Regenerate PackVFL's Tables 2, 3 and 5, and time its algorithms beside Paillier
    Packvfl(packvfl::Arguments),
    /// Average encrypted tensors, with each party a process of its own
    Average(average::Arguments),
    /// Regenerate the packed-encryption paper's Tables 1 to 4, and race its schemes against BFV
    Packed(packed::Arguments),
    #[command(hide = true)]
    Errand { errand: String },
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let threads = cli.threads.map_or(0, NonZeroUsize::get);
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
    match cli.command {
        Command::Corpus(arguments) => speed::corpus(&arguments),
        Command::Long(arguments) => long::run(&arguments),
        Command::Tickets(arguments) => tickets::run(&arguments),
        Command::Proxy(selection) => proxy::run(&selection),
        Command::Scaling(arguments) => speed::scaling(&arguments),
        Command::Label(arguments) => label::run(&arguments),
        Command::Guard(selection) => guard::run(&selection),
        Command::Attack(selection) => attack::run(&selection),
        Command::Explain(selection) => explain::run(&selection),
        Command::Errand { errand } => speed::run_errand(&errand),
        Command::Tables(arguments) => tables::run(&arguments),
        Command::Backends(arguments) => backends::run(&arguments),
        Command::Cached(arguments) => cached::run(&arguments),
        Command::Packvfl(arguments) => packvfl::run(&arguments),
        Command::Average(arguments) => average::run(&arguments),
        Command::Load(arguments) => load::run(&arguments),
        Command::Packed(arguments) => packed::run(&arguments),
    }
}
