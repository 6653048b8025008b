//! `silentwood verify`: encrypted results against clear-text ones, or against the library's own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use silentwood::{BackendKind, Prediction, Reveal, Schema, Server};

use crate::console::{self, counted, printable};
use crate::owner::OwnerArgs;
use crate::results::{agree, numbers};
use crate::rows::{Column, Dialect, Matching, Request, Rows};
use crate::scoring;

/// How many rows that differ are described.
const SHOWN_DIFFERENCES: u64 = 10;

/// Check that encrypted results equal the clear-text ones, or the training library's
#[derive(clap::Args)]
#[command(after_help = "Examples:
  silentwood verify model.json rows.csv
  silentwood verify model.json rows.csv --expected expected.csv")]
pub struct Args {
    /// The file that the training library saved, or a compiled one
    model: PathBuf,
    /// The rows, or - for standard input
    #[arg(value_name = "ROWS.csv")]
    rows: PathBuf,
    /// The library's results for these rows, in any of the columns that `predict` writes
    #[arg(long, value_name = "FILE.csv")]
    expected: Option<PathBuf>,
    /// What the server computes on: cpu, or cuda in a build with that feature
    #[arg(long, default_value_t)]
    backend: BackendKind,
    #[command(flatten)]
    dialect: Dialect,
    #[command(flatten)]
    owner: OwnerArgs,
}

pub fn run(args: Args) -> Result<()> {
    let model = args.owner.load_for_rows(&args.model, &args.dialect)?;
    let schema = model.schema();
    let request = Request::features(schema, None);
    let rows = Rows::open(&args.rows, request, &args.dialect, console::warn)?;
    let open = |path| open_expected(path, schema, &args.dialect);
    let mut expected = args.expected.as_deref().map(open).transpose()?;
    let reference = args.expected.as_ref().map(|path| path.display().to_string());
    let reference = reference.as_deref().unwrap_or("the clear-text forest");

    let names = schema.output.columns();
    let is_compared = |index: &usize| expected.as_ref().is_none_or(|file| file.has_column(*index));
    let compared: Vec<_> = (0..names.len()).filter(is_compared).collect();
    let is_label = |index: usize| names[index] == "label";
    let show = |index, value: f64| match schema.output.classes.get(value as usize) {
        Some(class) if is_label(index) && !value.is_nan() => printable(class),
        _ => format!("{value:?}"),
    };

    let server = Server::with_backend(&model, args.backend)?;
    let scorer = scoring::runtime()?.block_on(scoring::in_process(server)?.connect())?;
    let rows = rows.map(|row| {
        let row = row?.map_err(|bad| bad.error)?;
        Ok(((row.line, row.cells.clone()), Some(row.cells)))
    });
    let progress = console::progress(&args.rows);
    let (mut total, mut different, mut largest) = (0u64, 0, 0f64);
    for result in scoring::score(&scorer, rows)? {
        let ((line, cells), prediction) = result?;
        let found = outputs(&prediction.context("a row was not scored")?, schema);
        let wanted = match expected.as_mut().map(Iterator::next) {
            None => outputs(&model.predict(&cells), schema),
            Some(Some(row)) => row?.map_err(|bad| bad.error)?.cells,
            Some(None) => {
                bail!("{reference} ends after {}; give it a line per row", counted(total, "row"))
            }
        };
        total += 1;
        let gaps = compared.iter().map(|&index| (found[index] - wanted[index]).abs());
        largest = gaps.fold(largest, f64::max);
        let differs = |&&index: &&usize| match is_label(index) {
            true => found[index] != wanted[index],
            false => !agree(found[index], wanted[index]),
        };
        if let Some(&index) = compared.iter().find(differs) {
            different += 1;
            if different <= SHOWN_DIFFERENCES {
                let (found, wanted) = (show(index, found[index]), show(index, wanted[index]));
                let (rows, name) = (args.rows.display(), &names[index]);
                console::say(format_args!("{rows}, line {line}: {name} is {found}, not {wanted}"));
            }
        }
        progress.inc(1);
    }
    drop(progress);

    let rows = counted(total, "row");
    ensure!(total > 0, "{} has no rows, so nothing was verified", args.rows.display());
    ensure!(
        expected.as_mut().and_then(Iterator::next).is_none(),
        "{reference} goes on after {rows}; give it a line per row"
    );
    let remedy = match expected {
        Some(_) => {
            "check that it is for this model and these rows, and mind --missing, \
                    --all-trees, --decision-threshold and the lossy options"
        }
        None => "this is a fault in silentwood; please report it",
    };
    ensure!(different == 0, "{different} of {rows} differ from {reference}; {remedy}");
    let columns: Vec<_> = compared.iter().map(|&index| names[index].as_str()).collect();
    console::print(format_args!(
        "ok: the encrypted results of {rows} agree with {reference} in {}; \
         the largest difference is {largest:.1e}",
        columns.join(", ")
    ))
}

/// A prediction as a row of the expected file is read, with the label as its class's index.
fn outputs(prediction: &Prediction, schema: &Schema) -> Vec<f64> {
    let class = |label| schema.output.classes.iter().position(|class| class == label);
    let label = prediction.label.as_ref().and_then(class);
    numbers(prediction).chain(label.map(|index| index as f64)).collect()
}

fn open_expected(path: &Path, schema: &Schema, dialect: &Dialect) -> Result<Rows> {
    let column = |name: String| match name.as_str() {
        "label" => Column::classes(name, schema),
        _ => Column::numeric(name),
    };
    let optional = schema.output.columns().into_iter().map(column).collect();
    let request = Request { columns: Vec::new(), matching: Matching::ByName, optional, text: None };
    let dialect = Dialect { header: None, ..dialect.clone() };
    let expected = Rows::open(path, request, &dialect, console::warn)?.skipping_empty_rows();

    let is_output = |name: &&str| match name.to_lowercase().split_once('_') {
        Some(("margin" | "prob" | "value", index)) => index.parse::<usize>().is_ok(),
        _ => name.eq_ignore_ascii_case("label"),
    };
    // The library's scores may stand beside its labels, although this model withholds them.
    let has_the_label = schema.output.reveal() == Reveal::Label && expected.has_column(0);
    if let Some(name) = expected.unused_names().find(is_output).filter(|_| !has_the_label) {
        let (path, outputs) = (path.display(), schema.output.columns().join(", "));
        bail!("{path} has a column {name}, but the model gives {outputs}; use its own results");
    }
    Ok(expected)
}
