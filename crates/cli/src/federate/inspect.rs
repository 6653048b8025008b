//! `silentwood federate inspect`: what a party's own file holds.

use std::path::PathBuf;

use anyhow::Result;
use silentwood_federated::{Algorithm, Role};

use super::columns;
use super::stored::Stored;
use crate::console::{print, printable};

/// Show this party's part of a model: its settings, its columns and their coefficients
#[derive(clap::Args)]
#[command(after_help = "Example:\n  silentwood federate inspect guest.part")]
pub struct Args {
    /// A file that `federate train` wrote
    file: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let Stored { names, latest, part, .. } = Stored::read(&args.file)?;
    columns::warn_of_misscaled(&latest, &names);
    let settings = latest.settings();
    print(format_args!(
        "The {}'s part of a {} model, {} after epoch {}.\n\
         Batch size {}, learning rate {}, seed {}.\n",
        latest.role(),
        settings.algorithm,
        if part.is_some() { "finished" } else { "interrupted" },
        latest.epochs(),
        settings.batch_size,
        settings.learning_rate,
        settings.seed,
    ))?;
    let mut names = names.iter().map(|name| printable(name));
    let Some((coefficients, intercept)) = part.and_then(|part| part.coefficients()) else {
        return names.try_for_each(print);
    };
    if (latest.role(), settings.algorithm) == (Role::Host, Algorithm::Linear) {
        print("In standard deviations of the label, which only the guest knows:")?;
    }
    let mut terms = coefficients
        .into_iter()
        .zip(names)
        .chain([(intercept, "(this party's term of the intercept)".to_owned())]);
    terms.try_for_each(|(value, name)| print(format_args!("{value:>14.6e}  {name}")))
}
