//! `silentwood predict`: rows in, one line of results per row out.

mod explain;
mod origin;
mod output;
mod rejects;
mod resume;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use silentwood::net::Scorer;
use silentwood::net::blocking::Client;
use silentwood::{Schema, Server};

use self::explain::{ExplainArgs, Explaining};
use self::origin::Origin;
use self::output::{Output, is_parquet};
use self::rejects::Rejects;
use self::resume::{Finished, Stops};
use crate::connection::{NEED_A_SERVER, ScorerArgs};
use crate::console::{self, counted};
use crate::owner::OwnerArgs;
use crate::reader::Reader;
use crate::results::{Format, Writer};
use crate::rows::{Dialect, Line, Request};
use crate::{Usage, files, scoring};

/// How many bad rows are described by a dry run, or by a run that also lists them in a file.
const SHOWN_PROBLEMS: u64 = 20;

/// Score the rows of a CSV, Parquet or Arrow file under encryption
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["model", "server"]))]
#[command(after_help = "Examples:
  silentwood predict rows.csv --model model.json
  silentwood predict rows.csv --server scores.example.com:7878 --id customer
  silentwood predict rows.csv --server scores.example.com:7878 --reasons 4 --explain-only declined
  silentwood predict rows.parquet --server scores.example.com:7878 -o scores.parquet
  silentwood predict rows.csv --model model.json -o out.csv --resume --rejects bad.csv")]
pub struct Args {
    /// The rows: a file, a folder of parts, or - for standard input
    #[arg(value_name = "ROWS")]
    rows: PathBuf,
    /// Play both roles in this process, with this model file
    #[arg(long, conflicts_with_all = NEED_A_SERVER)]
    model: Option<PathBuf>,
    /// Ask this server
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "OwnerArgs")]
    server: Option<String>,
    /// Copy this column to the output
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// Write the results here, not to standard output; as Parquet if the name ends in .parquet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep the lines that --output already has, and score the rest
    #[arg(long, requires = "output")]
    resume: bool,
    /// List unreadable rows here and carry on; their results stay empty
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Check every row, and score none
    #[arg(long, conflicts_with = "stats")]
    dry_run: bool,
    /// Write times and sizes here, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    dialect: Dialect,
    #[command(flatten)]
    owner: OwnerArgs,
    #[command(flatten)]
    connection: ScorerArgs,
    #[command(flatten)]
    explain: ExplainArgs,
}

/// What `--stats` needs besides the scorer's own counts.
struct Tally {
    setup_seconds: f64,
    seconds: f64,
    /// With a result.
    scored: u64,
    /// Those and the unreadable ones.
    sent: u64,
}

pub fn run(args: Args) -> Result<()> {
    if args.resume && args.parquet().is_some() {
        let problem = "a Parquet file cannot be continued; write CSV, or drop --resume";
        return Err(Usage(problem.into()).into());
    }
    let record = args.output.as_deref().and_then(Origin::path);
    files::keep_apart(
        &[
            args.connection.key_file.as_deref(),
            args.output.as_deref(),
            record.as_deref(),
            args.rejects.as_deref(),
            args.stats.as_deref(),
        ],
        &[Some(&args.rows), args.model.as_deref(), args.owner.validation.as_deref()],
    )?;
    let start = Instant::now();
    let (client, origin) = match (&args.model, args.server.as_deref().unwrap_or_default()) {
        (Some(path), _) => {
            let model = args.owner.load_for_rows(path, &args.dialect)?;
            if args.dry_run {
                return args.check(model.schema());
            }
            let client = args.connection.connect_in_process(Server::new(&model)?)?;
            (client, record.map(|_| Origin::of_model(&model)))
        }
        (None, address) if args.dry_run => {
            let remote = args.connection.remote(address)?;
            return args.check(scoring::runtime()?.block_on(remote.describe())?.1.schema());
        }
        (None, address) => {
            let client = args.connection.connect(address)?;
            let origin = Origin::of_server(client.scorer()?);
            (client, Some(origin))
        }
    };
    let explaining = args.explain.connect(&client)?;
    args.score(&client, explaining.as_ref(), origin.as_ref(), start.elapsed().as_secs_f64())
}

impl Args {
    fn parquet(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| is_parquet(path))
    }

    fn open(&self, schema: &Schema) -> Result<Reader> {
        let request = Request::features(schema, self.id.as_deref(), &self.dialect);
        Ok(Reader::open(
            &self.rows,
            self.server.is_some(),
            request,
            &self.dialect,
            console::warn_later,
        )?)
    }

    fn check(&self, schema: &Schema) -> Result<()> {
        let rows = self.open(schema)?;
        let mut rejects = Rejects::new(self.rejects.as_deref(), &rows)?;
        let mut total = 0u64;
        for row in rows {
            total += 1;
            let Err(bad) = row? else { continue };
            rejects.add(&bad)?;
            if self.rejects.is_none() && rejects.count() <= SHOWN_PROBLEMS {
                console::say(bad.error);
            }
        }
        rejects.report();
        ensure!(
            rejects.count() == 0,
            "{} of {} cannot be read; correct them, or score the rest with --rejects and without \
             --dry-run",
            rejects.count(),
            counted(total, "row")
        );
        console::say(format_args!("{} can be scored", counted(total, "row")));
        Ok(())
    }

    fn score(
        &self,
        client: &Client,
        explaining: Option<&Explaining>,
        origin: Option<&Origin>,
        setup_seconds: f64,
    ) -> Result<()> {
        let scorer = client.scorer()?;
        self.connection.warn_if_without_tickets(scorer);
        let schema = scorer.manifest().schema();
        let (outputs, why) = (schema.output.columns(), explaining.map(Explaining::columns));
        let first_why = usize::from(self.id.is_some()) + outputs.len();
        let format = Format::new([outputs, why.unwrap_or_default()].concat(), self.id.as_deref());
        let format = if self.parquet().is_some() { format.verbatim() } else { format };
        if let Some(id) =
            self.parquet().and(self.id.as_ref()).filter(|id| format.header()[1..].contains(id))
        {
            return Err(Usage(format!(
                "{id} is also an output, and Parquet needs distinct names; rename it"
            ))
            .into());
        }
        let recorded = self.output.as_deref().zip(origin);
        let mut finished = match recorded {
            Some((path, origin)) if self.resume => Finished::read(path, &format, origin)?,
            _ => Finished::default(),
        };
        let rows = self.open(schema)?;
        let stops = match (&self.server, rows.is_padded()) {
            (None, _) => Stops::Always,
            (Some(_), false) => Stops::ForOtherRows,
            (Some(_), true) => Stops::Never,
        };
        // A file that has failed already must still be sent, but overwrites nothing.
        let has_table = rows.failure().is_none();
        scoring::announce_failure(&rows);
        let mut rejects = Rejects::new(self.rejects.as_deref().filter(|_| has_table), &rows)?;
        // Created now, so that a wrong path does not cost a whole run.
        let stats = self.stats.as_deref().filter(|_| has_table).map(files::create).transpose()?;
        let open_output = || match self.parquet() {
            Some(path) => {
                Output::parquet(path, &format, rows.text_type(), schema.output.class_type())
            }
            None => self.open_csv(&mut finished, &format),
        };
        let mut output = has_table.then(open_output).transpose()?;

        let count_rows = rows.counter(&self.rows);
        let mut lines = self.lines(rows);
        let first = finished.skip(&mut lines, &format, &mut rejects, stops)?;
        let progress = console::progress(count_rows);
        progress.set_position(finished.rows());
        progress.reset_eta();
        let (start, mut tally) =
            (Instant::now(), Tally { setup_seconds, seconds: 0.0, scored: 0, sent: 0 });
        let mut unrecorded = recorded;
        let lines = first.into_iter().map(Ok).chain(lines);
        let unexplained = |(row, prediction)| (row, prediction, Vec::new());
        let mut results = match explaining {
            Some(explaining) => explaining.score(client, lines)?,
            None => Box::new(scoring::score(client, lines)?.map(|one| Ok(one?.map(unexplained)))),
        };
        let written = results.try_for_each(|result| {
            let result = result?;
            let has_id =
                result.as_ref().map_or_else(|bad| &bad.text, |(row, ..)| &row.text).is_some();
            let line = match result {
                Ok((row, prediction, why)) => {
                    tally.scored += 1;
                    let mut line = format.line(row.text.as_deref(), Some(&prediction));
                    let cells = line[first_why..].iter_mut().zip(why);
                    cells.for_each(|(cell, why)| *cell = format.text(&why));
                    line
                }
                Err(bad) => rejects.add(&bad).map(|()| format.line(bad.text.as_deref(), None))?,
            };
            tally.sent += 1;
            if let (true, Some(output)) = (finished.admits(&line, stops)?, &mut output) {
                if let Some((path, origin)) = unrecorded.take() {
                    origin.record(path);
                }
                output.write(&line, has_id, &progress)?;
                progress.inc(1);
            }
            anyhow::Ok(())
        });
        // Also after an error, so that the rows before it can be read.
        written.and(output.map_or(Ok(()), Output::finish))?;
        tally.seconds = start.elapsed().as_secs_f64();
        drop(progress);
        finished.end()?;
        rejects.report();
        let explainer = explaining.map(|explaining| explaining.explainer.scorer()).transpose()?;
        stats.map(|file| self.write_stats(file, scorer, explainer, &tally)).transpose()?;
        rejects.expect_listed()
    }

    /// Without a server or `--rejects`, an unreadable row ends the lines. With a server nothing
    /// that it chose may, so the row is only reported.
    fn lines(&self, rows: Reader) -> impl Iterator<Item = Result<Line>> + Send + use<> {
        let (has_server, has_rejects, mut shown) =
            (self.server.is_some(), self.rejects.is_some(), 0);
        rows.lines().map(move |line| match line? {
            Line::Bad(bad) if !has_server && !has_rejects => Err(bad.error.into()),
            Line::Bad(bad) if has_server && (!has_rejects || shown < SHOWN_PROBLEMS) => {
                shown += 1;
                console::say_later(&bad.error);
                Ok(Line::Bad(bad))
            }
            line => Ok(line),
        })
    }

    fn open_csv(&self, finished: &mut Finished, format: &Format) -> Result<Output> {
        let mut writer = match &self.output {
            Some(path) if self.resume => Writer::append(path)?,
            path => Writer::create(path.as_deref())?,
        };
        if finished.is_new() {
            finished.drop_partial_line()?;
            writer.write(&format.header())?;
        }
        Ok(Output::Csv(writer.into()))
    }

    fn write_stats(
        &self,
        mut file: File,
        scorer: &Scorer,
        explainer: Option<&Scorer>,
        tally: &Tally,
    ) -> Result<()> {
        let per_row = |total: f64| if tally.sent == 0 { 0.0 } else { total / tally.sent as f64 };
        let traffic = scorer.traffic();
        let mut stats = json!({
            "rows": tally.scored,
            "setup_seconds": tally.setup_seconds,
            "seconds_per_row": per_row(tally.seconds),
            "bytes_per_row": per_row(traffic.query_bytes as f64).round() as u64,
            "key_bytes": traffic.sent_key_bytes(),
            "round_trips": scorer.manifest().round_trips(),
            "queries": traffic.queries,
            "retries": traffic.retries,
            "sheets": traffic.sheets,
        });
        if self.connection.tickets {
            stats["ticket_bytes"] = traffic.ticket_bytes.into();
            stats["tickets_made"] = traffic.tickets_made.into();
            stats["ticket_rows"] = traffic.ticket_rows.into();
        }
        if let Some(traffic) = explainer.map(Scorer::traffic) {
            stats["explanation_bytes"] = traffic.query_bytes.into();
            stats["explanation_key_bytes"] = traffic.sent_key_bytes().into();
        }
        if self.server.is_some() {
            stats["model"] = scorer.model().name().into();
            stats["version"] = scorer.model().version().into();
        }
        writeln!(file, "{stats:#}").context("cannot write the statistics")
    }
}
