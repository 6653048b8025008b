//! `silentwood verify`: encrypted results against clear-text ones, or against the library's own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use silentwood::{BackendKind, Model, Prediction, Schema, Server};

use crate::connection::{NEED_A_SERVER, ScorerArgs};
use crate::console::{self, counted};
use crate::owner::OwnerArgs;
use crate::reader::Reader;
use crate::rows::{Dialect, Matching, Request, Row};
use crate::verification::{Verification, output_columns};
use crate::{Usage, files, scoring};

/// How many rows that differ are described.
const SHOWN_DIFFERENCES: usize = 10;

/// Check that encrypted results equal the training library's, or the clear-text ones
#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
#[command(group = clap::ArgGroup::new("remote").multiple(true).args(NEED_A_SERVER).requires("server"))]
#[command(after_help = "Examples:
  silentwood verify model.json rows.csv --expected expected.csv
  silentwood verify rows.csv --server scores.example.com:7878 --expected expected.csv
  silentwood verify model.json rows.csv")]
pub struct Args {
    /// The file that the training library saved, or a compiled one
    model: Option<PathBuf>,
    /// The rows, or - for standard input
    #[arg(value_name = "ROWS.csv")]
    rows: PathBuf,
    /// The library's results for these rows, in any of the columns that `predict` writes
    #[arg(long, value_name = "FILE.csv")]
    expected: Option<PathBuf>,
    /// Check this server's results, against --expected or else against MODEL in the clear
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "backend")]
    server: Option<String>,
    /// What the server computes on: cpu, or cuda in a build with that feature
    #[arg(long, default_value_t)]
    backend: BackendKind,
    #[command(flatten)]
    dialect: Dialect,
    #[command(flatten)]
    owner: OwnerArgs,
    #[command(flatten)]
    connection: ScorerArgs,
}

/// What the results are held against.
enum Reference<'a> {
    ClearText(&'a Model),
    File(Reader),
}

pub fn run(args: Args) -> Result<()> {
    let inputs = [Some(&*args.rows), args.model.as_deref(), args.expected.as_deref()];
    files::keep_apart(&[args.connection.key_file.as_deref()], &inputs)?;
    if args.model.is_none()
        && (args.server.is_none() || args.expected.is_none() || args.owner != OwnerArgs::default())
    {
        bail!(Usage("give a model file before the rows, or else --server and --expected without the owner's options".into()));
    }
    let load = |path| args.owner.load_for_rows(path, &args.dialect);
    let model = args.model.as_deref().map(load).transpose()?;
    let client = match (&args.server, &model) {
        (None, Some(model)) => {
            args.connection.connect_in_process(Server::with_backend(model, args.backend)?)?
        }
        (address, _) => args.connection.connect(address.as_deref().unwrap_or_default())?,
    };
    let schema = client.scorer()?.manifest().schema();
    ensure!(
        model.as_ref().is_none_or(|model| model.schema() == schema),
        "the server's model has other columns, outputs or options than this one; compare the two \
         with `silentwood inspect`"
    );

    let request = Request::features(schema, None, &args.dialect);
    let rows = Reader::open(
        &args.rows,
        args.server.is_some(),
        request,
        &args.dialect,
        console::warn_later,
    )?;
    let (mut reference, mut verification) = match (&args.expected, &model) {
        (None, Some(model)) => {
            (Reference::ClearText(model), Verification::against_clear_text(schema))
        }
        (path, _) => {
            args.open_expected(path.as_deref().context("--expected is needed")?, schema)?
        }
    };
    scoring::announce_failure(&rows);
    let count_rows = rows.counter(&args.rows);
    let unit = if matches!(rows, Reader::Csv(_)) { "line" } else { "row" };
    let mut results = scoring::score(&client, rows.lines().map(|line| Ok(line?)))?;

    let progress = console::progress(count_rows);
    let (mut total, mut shown) = (0u64, 0);
    let compared = results.try_for_each(|result| {
        let (row, found) = result?.map_err(|bad| bad.error)?;
        let Some(difference) = reference.compare(&mut verification, &row, &found)? else {
            bail!(
                "{} ends after {}; give it a line per row",
                args.reference(),
                counted(total, "row")
            );
        };
        if let Some(difference) = difference.filter(|_| shown < SHOWN_DIFFERENCES) {
            shown += 1;
            console::say_later(format_args!(
                "{}, {unit} {}: {difference}",
                args.rows.display(),
                row.line
            ));
        }
        total += 1;
        progress.inc(1);
        Ok(())
    });
    if let (Err(error), Some(_)) = (&compared, &args.server) {
        // The server would see where the run stops.
        let mut rest = results.map_while(Result::ok).peekable();
        if rest.peek().is_some() {
            console::say_later(format_args!("{error:#}"));
        }
        rest.for_each(|_| progress.inc(1));
    }
    drop(progress);
    compared?;

    if let Reference::File(expected) = &mut reference {
        let (name, rows) = (args.reference(), counted(total, "row"));
        ensure!(
            total == 0 || expected.next().is_none(),
            "{name} goes on after {rows}; give it a line per row"
        );
    }
    console::print(verification.conclusion(&args.reference())?)
}

impl Args {
    fn reference(&self) -> String {
        self.expected
            .as_ref()
            .map_or("the clear-text forest".into(), |path| path.display().to_string())
    }

    fn open_expected(&self, path: &Path, schema: &Schema) -> Result<(Reference<'_>, Verification)> {
        let optional = output_columns(schema);
        let request =
            Request { columns: Vec::new(), matching: Matching::ByName, optional, text: None };
        let dialect = Dialect { header: None, ..self.dialect.clone() };
        let expected = Reader::open(path, false, request, &dialect, console::warn)?;
        let verification =
            Verification::against_columns(schema, &expected.layout().names().collect::<Vec<_>>());
        let verification = verification.with_context(|| self.reference())?;
        Ok((Reference::File(expected.skipping_empty_rows()), verification))
    }
}

impl Reference<'_> {
    /// How the row differs, if it does. `None` if the file has ended.
    fn compare(
        &mut self,
        verification: &mut Verification,
        row: &Row,
        found: &Prediction,
    ) -> Result<Option<Option<String>>> {
        Ok(Some(match self {
            Self::ClearText(model) => verification.compare(found, &model.try_predict(&row.cells)?),
            Self::File(expected) => {
                let Some(wanted) = expected.next() else { return Ok(None) };
                verification.compare_numbers(found, &wanted?.map_err(|bad| bad.error)?.cells)
            }
        }))
    }
}
