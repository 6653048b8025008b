//! `silentwood compile`: a model with its options and caps fixed in one file.

use std::path::PathBuf;

use anyhow::Result;

use crate::owner::{CapsArgs, OwnerArgs};
use crate::rows::Dialect;
use crate::{console, files, inspect};

/// Fix a model's options and caps in a file that every command takes as its model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  silentwood compile model.json -o model.sw --min-thresholds 2000 --min-leaves 8000 --min-width 64
  silentwood compile retrained.json -o retrained.sw --caps-from model.sw")]
pub struct Args {
    /// The file that the training library saved
    model: PathBuf,
    /// The file to write; it is as secret as the model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    caps: CapsArgs,
    #[command(flatten)]
    owner: OwnerArgs,
    #[command(flatten)]
    dialect: Dialect,
}

pub fn run(args: Args) -> Result<()> {
    files::keep_apart(
        &[Some(&args.output)],
        &[Some(&args.model), args.owner.validation.as_deref()],
    )?;
    let Args { owner, dialect, .. } = &args;
    let load = |options| owner.load_with(&args.model, dialect, options);
    let model = args.caps.load(owner.options(dialect.category_codes), load)?;
    files::write_atomically(&args.output, &model.compile())?;
    let caps = inspect::caps(model.manifest());
    console::say(format_args!("wrote {}, with room for {caps}", args.output.display()));
    Ok(())
}
