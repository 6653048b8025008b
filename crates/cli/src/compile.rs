//! `silentwood compile`: a model with its options and caps fixed in one file.

use std::path::PathBuf;

use anyhow::Result;

use crate::owner::{OwnerArgs, Raised};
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
    /// Take exactly the caps of this compiled file, so that clients see the same manifest
    #[arg(long, value_name = "FILE", conflicts_with = "Raised")]
    caps_from: Option<PathBuf>,
    #[command(flatten)]
    raised: Raised,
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
    let load = |path| OwnerArgs::default().load(path, &Dialect::default());
    let earlier = args.caps_from.as_deref().map(load).transpose()?;
    let had_threshold = earlier.as_ref().is_some_and(|model| model.report().has_decision_threshold);
    let earlier = earlier.as_ref().map(|model| model.manifest());
    let caps = earlier.map_or_else(|| args.raised.caps(), |manifest| manifest.caps().into());
    let model = args.owner.load_within(&args.model, &args.dialect, caps, earlier)?;
    if earlier.is_some_and(|earlier| earlier != model.manifest()) {
        console::warn(
            "the caps are the same, but the columns, outputs or options are not, so clients will \
             see another manifest",
        );
    }
    if had_threshold && !model.report().has_decision_threshold {
        console::warn("the earlier model has a --decision-threshold, and this one has none");
    }
    files::write_atomically(&args.output, &model.compile())?;
    let caps = inspect::caps(model.manifest());
    console::say(format_args!("wrote {}, with room for {caps}", args.output.display()));
    Ok(())
}
