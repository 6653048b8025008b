//! `silentwood predict`: rows in, one line of results per row out.

mod rejects;
mod resume;

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use silentwood::Schema;
use silentwood::net::{Remote, Scorer};

use self::rejects::Rejects;
use self::resume::Finished;
use crate::connection::ScorerArgs;
use crate::console::{self, counted};
use crate::owner::OwnerArgs;
use crate::results::{Format, Writer};
use crate::rows::{BadRow, Dialect, Request, Rows};
use crate::{files, scoring};

/// How many bad rows a dry run describes.
const SHOWN_PROBLEMS: u64 = 20;

/// Score the rows of a CSV file under encryption
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["model", "server"]))]
#[command(after_help = "Examples:
  silentwood predict rows.csv --model model.json
  silentwood predict rows.csv --server scores.example.com:7878 --id customer
  silentwood predict rows.csv --model model.json -o out.csv --resume --rejects bad.csv")]
pub struct Args {
    /// The rows, or - for standard input
    #[arg(value_name = "ROWS.csv")]
    rows: PathBuf,
    /// Play both roles in this process, with this model file
    #[arg(long)]
    model: Option<PathBuf>,
    /// Ask this server
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "OwnerArgs")]
    server: Option<String>,
    /// Copy this column to the output
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// Write the results here, not to standard output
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
    /// The most rows in one query; 1 sends one row at a time [default: as many as fit]
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// Write times and sizes here, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    dialect: Dialect,
    #[command(flatten)]
    owner: OwnerArgs,
    #[command(flatten)]
    connection: ScorerArgs,
}

/// What the output needs to know of a row.
struct Entry {
    id: Option<String>,
    bad: Option<BadRow>,
}

pub fn run(args: Args) -> Result<()> {
    files::keep_apart(
        &[
            args.connection.key_file.as_deref(),
            args.output.as_deref(),
            args.rejects.as_deref(),
            args.stats.as_deref(),
        ],
        &[Some(&args.rows), args.model.as_deref(), args.owner.validation.as_deref()],
    )?;
    let start = Instant::now();
    let runtime = scoring::runtime()?;
    let scorer = match (&args.model, &args.server) {
        (Some(path), _) => {
            let model = args.owner.load_for_rows(path, &args.dialect)?;
            if args.dry_run {
                return args.check(model.schema());
            }
            let remote = scoring::in_process(silentwood::Server::new(&model)?)?;
            runtime.block_on(args.batched(remote).connect())?
        }
        (None, address) => {
            let remote = args.connection.remote(address.as_deref().unwrap_or_default())?;
            if args.dry_run {
                return args.check(runtime.block_on(remote.describe())?.1.schema());
            }
            runtime.block_on(args.connection.connect(args.batched(remote)))?
        }
    };
    args.score(&scorer, start.elapsed().as_secs_f64())
}

impl Args {
    fn batched(&self, remote: Remote) -> Remote {
        match self.batch {
            Some(rows) => remote.batch(rows.get()),
            None => remote,
        }
    }

    fn open(&self, schema: &Schema) -> Result<Rows> {
        let request = Request::features(schema, self.id.as_deref());
        Ok(Rows::open(&self.rows, request, &self.dialect, console::warn)?)
    }

    fn check(&self, schema: &Schema) -> Result<()> {
        let rows = self.open(schema)?;
        let mut rejects = self.rejects.as_deref().map(|to| Rejects::new(to, &rows)).transpose()?;
        let (mut total, mut unreadable) = (0, 0);
        for row in rows {
            total += 1;
            let Err(bad) = row? else { continue };
            unreadable += 1;
            match &mut rejects {
                Some(rejects) => rejects.add(&bad)?,
                None if unreadable <= SHOWN_PROBLEMS => console::say(bad.error),
                None => {}
            }
        }
        rejects.inspect(Rejects::report);
        ensure!(
            unreadable == 0,
            "{unreadable} of {} cannot be read; correct them, or score the rest with --rejects and \
             without --dry-run",
            counted::<u64>(total, "row")
        );
        console::say(format_args!("{} can be scored", counted(total, "row")));
        Ok(())
    }

    fn score(&self, scorer: &Scorer, setup_seconds: f64) -> Result<()> {
        let schema = scorer.manifest().schema();
        let rows = self.open(schema)?;
        let format = Format::new(schema, self.id.as_deref());
        let mut finished = match &self.output {
            Some(path) if self.resume => Finished::read(path, &format)?,
            _ => Finished::default(),
        };
        // Created now, so that a wrong path does not cost a whole run.
        let stats = self.stats.as_deref().map(files::create).transpose()?;
        let mut rejects = self.rejects.as_deref().map(|to| Rejects::new(to, &rows)).transpose()?;
        let mut writer = Writer::new(self.open_output()?);
        let place = self.output.as_ref().map(|path| path.display().to_string());
        let failed =
            |error| console::write_error(error, place.as_deref().unwrap_or("standard output"));
        if finished.is_new() {
            finished.drop_partial_line()?;
            writer.write(&format.header()).map_err(failed)?;
        }

        let (carries_on, is_needed) = (rejects.is_some(), finished.needs_scoring());
        let entries = rows.zip(0..).map(move |(row, index)| match row? {
            Ok(row) => {
                Ok((Entry { id: row.text, bad: None }, is_needed(index).then_some(row.cells)))
            }
            Err(bad) if carries_on => Ok((Entry { id: bad.text.clone(), bad: Some(bad) }, None)),
            Err(bad) => Err(bad.error.into()),
        });
        let progress = console::progress(&self.rows);
        let shares_terminal = self.output.is_none() && io::stdout().is_terminal();
        let (start, mut scored) = (Instant::now(), 0);
        let mut results = scoring::score(scorer, entries)?;
        while let Some(result) = results.next() {
            let (Entry { id, bad }, prediction) = result?;
            if let (Some(rejects), Some(bad)) = (&mut rejects, &bad) {
                rejects.add(bad)?;
            }
            scored += u64::from(prediction.is_some());
            let line = format.line(id.as_deref(), prediction.as_ref());
            let is_covered = finished.covers(&line, bad.is_some());
            if is_covered.is_err() && prediction.is_some() && self.server.is_some() {
                // Stopping now would tell the server something about a score that it may have forged.
                results.by_ref().map_while(Result::ok).for_each(|_| progress.inc(1));
            }
            if is_covered? {
                progress.reset_eta();
            } else if shares_terminal {
                progress.suspend(|| writer.write(&line)).map_err(failed)?;
            } else {
                writer.write(&line).map_err(failed)?;
            }
            progress.inc(1);
        }
        let seconds = start.elapsed().as_secs_f64();
        drop(progress);
        finished.expect_end()?;
        rejects.inspect(Rejects::report);
        stats.map_or(Ok(()), |file| self.write_stats(file, scorer, scored, setup_seconds, seconds))
    }

    fn open_output(&self) -> Result<Box<dyn Write>> {
        Ok(match &self.output {
            None => Box::new(io::stdout()),
            Some(path) if self.resume => {
                let file = File::options().create(true).append(true).open(path);
                Box::new(file.with_context(|| files::cannot_write(path))?)
            }
            Some(path) => Box::new(files::create(path)?),
        })
    }

    fn write_stats(
        &self,
        mut file: File,
        scorer: &Scorer,
        rows: u64,
        setup_seconds: f64,
        seconds: f64,
    ) -> Result<()> {
        let per_row = |total: f64| if rows == 0 { 0.0 } else { total / rows as f64 };
        let traffic = scorer.traffic();
        let mut stats = json!({
            "rows": rows,
            "setup_seconds": setup_seconds,
            "seconds_per_row": per_row(seconds),
            "bytes_per_row": per_row(traffic.query_bytes as f64).round() as u64,
            "key_bytes": traffic.key_bytes,
            "round_trips": scorer.manifest().round_trips(),
            "queries": traffic.queries,
            "retries": traffic.retries,
        });
        if self.server.is_some() {
            stats["model"] = scorer.model().name().into();
            stats["version"] = scorer.model().version().into();
        }
        writeln!(file, "{stats:#}").context("cannot write the statistics")
    }
}
