//! `silentwood federate demo`: all parties in one process, on bundled data.

use anyhow::Result;
use silentwood_federated::Algorithm;

use super::vertical;

/// Run all parties on bundled data, and compare with the clear-text result
#[derive(clap::Args)]
#[command(after_help = "Example:\n  silentwood federate demo logistic")]
pub struct Args {
    #[command(subcommand)]
    example: Example,
}

#[derive(clap::Subcommand)]
enum Example {
    /// Linear regression on the diabetes set, with an arbiter
    Linear,
    /// Logistic regression on the breast cancer set
    Logistic,
    /// A neural network on the breast cancer set
    Neural,
    /// Five clinics average their models, and one of them drops out
    Average,
}

pub fn run(args: Args) -> Result<()> {
    match args.example {
        Example::Linear => vertical::demo(Algorithm::Linear),
        Example::Logistic => vertical::demo(Algorithm::Logistic),
        Example::Neural => vertical::demo(Algorithm::Neural),
        Example::Average => super::average::demo::run(),
    }
}
