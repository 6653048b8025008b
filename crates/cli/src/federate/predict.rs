//! `silentwood federate predict`: both parts of a model score the rows that both parties have.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use silentwood_federated::{Algorithm, Role};

use super::columns;
use super::links::LinkArgs;
use super::partner::{MeetingArgs, await_party};
use super::stored::Stored;
use super::table::Sheet;
use crate::console::{self, counted};
use crate::results::{Format, Writer};
use crate::rows::Dialect;
use crate::{Usage, files};

const VISITOR: &str = "a host that predicts";

/// Score rows with both parts of a model; the guest gets the scores
#[derive(clap::Args)]
#[command(mut_args = super::csv_help, mut_arg("ignore", |flag| flag.hide(true)))]
#[command(after_help = "Example, for the guest and the host:
  silentwood federate predict guest.csv --id id --model guest.part --listen 127.0.0.1:7879
  silentwood federate predict host.csv --id id --model host.part --guest 127.0.0.1:7879")]
pub struct Args {
    /// This party's rows, or - for standard input
    #[arg(value_name = "ROWS.csv")]
    rows: PathBuf,
    /// The column that names the rows
    #[arg(long, value_name = "COLUMN")]
    id: String,
    /// This party's part of the model
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// For the guest: write the scores here, not to standard output
    #[arg(short, long, value_name = "FILE", conflicts_with = "guest")]
    output: Option<PathBuf>,
    #[command(flatten)]
    meeting: MeetingArgs,
    #[command(flatten)]
    links: LinkArgs,
    #[command(flatten)]
    dialect: Dialect,
}

pub fn run(args: Args) -> Result<()> {
    files::keep_apart(&[args.output.as_deref()], &[Some(&args.rows), Some(&args.model)])?;
    let Stored { names, means, latest, part, .. } = Stored::read(&args.model)?;
    let (name, role) = (args.model.display(), latest.role());
    let part = part.with_context(|| {
        let epoch = latest.epochs();
        format!("{name} stopped after epoch {epoch}; finish it with `federate train --resume`")
    })?;
    if role != args.meeting.role() {
        let flag = if role == Role::Guest { "--listen" } else { "--guest" };
        bail!(Usage(format!("{name} is the {role}'s part, which goes with {flag}")));
    }
    columns::warn_of_misscaled(&latest, &names);
    let table = Sheet::open(&args.rows, &args.id, &args.dialect)?.read(names, None)?;

    let Args { meeting, links, .. } = &args;
    let peer = match role {
        Role::Guest => {
            await_party(&mut meeting.listen(links, VISITOR)?, links, "the host", None)?.1
        }
        _ => meeting.join(links, VISITOR)?,
    };
    let (rows, scores) = peer.during(|peer| {
        let (rows, sentence) = peer.align(role, &table)?;
        console::say(sentence);
        let scores = part.predict(table.select(&rows).filled(&means).view(), peer);
        Ok((rows, scores.map_err(|error| columns::named(error, &table.names))?))
    })?;
    let Some(scores) = scores else {
        console::say(format_args!("the guest has the scores of {}", counted(rows.len(), "row")));
        return Ok(());
    };

    if rows.len() < table.ids.len() {
        let unscored = counted(table.ids.len() - rows.len(), "row");
        console::warn(format_args!("no score for {unscored}, whose ID the host lacks"));
    }
    let mut in_file_order = vec![None; table.ids.len()];
    rows.into_iter().zip(scores).for_each(|(row, score)| in_file_order[row] = Some(score));
    args.write(part.algorithm(), &table.ids, &in_file_order)
}

impl Args {
    /// Writes the columns of `silentwood predict`. A score is a value, or the probability of class 1.
    fn write(&self, algorithm: Algorithm, ids: &[String], scores: &[Option<f64>]) -> Result<()> {
        let mut writer = Writer::create(self.output.as_deref())?;
        let is_value = algorithm == Algorithm::Linear;
        let names: &[_] = if is_value { &["value_0"] } else { &["prob_0", "prob_1", "label"] };
        let format = Format::new(names.iter().map(ToString::to_string).collect(), Some(&self.id));
        let lines = ids.iter().zip(scores).map(|(id, &score)| match score {
            None => format.line(Some(id), None),
            Some(value) if is_value => format.line_of(Some(id), [value], None),
            Some(second) => {
                let label = if second > 0.5 { "1" } else { "0" };
                format.line_of(Some(id), [1.0 - second, second], Some(label))
            }
        });
        [format.header()].into_iter().chain(lines).try_for_each(|line| writer.write(&line))
    }
}
