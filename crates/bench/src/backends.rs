//! Checks the back ends, then times them beside the published protocol in the same run.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use silentwood::internals::converse;
use silentwood::{BackendKind, Client, Comparison, Model, Options, Server};

use crate::case::Case;
use crate::conformance;
use crate::contender::{Caps, Contender, OverCap};
use crate::product::check_margins;
use crate::published::{Published, Variant};
use crate::speed::Selection;
use crate::table::{Cell, Table};
use crate::tables::{INTENSITY, lossy_forest};

const COMPARISONS: [(Comparison, &str); 2] =
    [(Comparison::Blind, "blind"), (Comparison::RangeCover, "range-cover")];
const PUBLISHED_CAPS: Caps = Caps { time: Duration::from_secs(600), gigabytes: 12 };

/// Of the `backends` command.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// The back ends to check and to time
    #[arg(long, value_delimiter = ',', default_value = "cuda,cpu")]
    backend: Vec<BackendKind>,
}

/// Prints the server's share of a row, and the time of both roles. A wrong answer is an error.
pub fn run(Arguments { selection, backend: backends }: &Arguments) -> Result<()> {
    let cases = selection.cases()?;
    for &backend in backends {
        conformance::run(backend, |check| println!("{backend} passes: {check}"))?;
    }

    let mut server = Table::new("server", "the server's share of a row alone, in ms");
    let mut both = Table::new("both", "a row alone, both roles, in ms");
    for (_, name) in COMPARISONS {
        server.columns.extend(backends.iter().map(|backend| format!("{name}, {backend}")));
    }
    both.columns = [&server.columns[..], &["published, cpu".to_owned()]].concat();
    for case in cases {
        eprintln!("measuring {}", case.name);
        let [shares, totals] = measure(&case, backends, selection.rows.into())
            .with_context(|| format!("in {}", case.name))?;
        server.rows.push((case.name.clone(), shares));
        both.rows.push((case.name, totals));
    }
    println!("\n{}\n{}", server.with_mean(), both.with_mean());
    Ok(())
}

/// A case's cells in both tables.
fn measure(case: &Case, backends: &[BackendKind], count: usize) -> Result<[Vec<Cell>; 2]> {
    let (rows, mut shares, mut totals) = (case.rows()?, Vec::new(), Vec::new());
    for (comparison, _) in COMPARISONS {
        let mut options = Options::default();
        options.comparison = Some(comparison);
        let model = Model::load(&case.model()?, &options)?;
        for &backend in backends {
            // On the pool's threads, as the service computes.
            let [share, total] = rayon::scope(|_| time(&model, backend, &rows, count))?;
            shares.push(milliseconds(share));
            totals.push(milliseconds(total));
        }
    }
    totals.push(
        published(case, &rows).or_else(|error| {
            error.downcast::<OverCap>().map(|over| Cell::Absent(over.to_string()))
        })?,
    );
    Ok([shares, totals])
}

/// The mean seconds of the server and of both roles, with empty pools, after a row to warm up.
fn time(model: &Model, backend: BackendKind, rows: &[Vec<f64>], count: usize) -> Result<[f64; 2]> {
    let client = Client::new(model.manifest())?;
    let session = Server::with_backend(model, backend)?.session(client.evaluation_keys())?;
    let (mut share, mut total) = (Duration::ZERO, Duration::ZERO);
    for (number, row) in rows.iter().cycle().take(1 + count).enumerate() {
        let (start, mut sent) = (Instant::now(), Vec::new());
        let found =
            converse(&client, &session, std::slice::from_ref(row), |_| sent.push(Instant::now()))?;
        if number > 0 {
            total += start.elapsed();
            share += sent.chunks(2).map(|round| round[1] - round[0]).sum::<Duration>();
        }
        check_margins(&found[0].margins, &model.predict(row).margins)?;
    }
    Ok([share, total].map(|time| time.as_secs_f64() / count as f64))
}

/// One row, with the paper's 32 bits and its clustering, which need validation rows.
fn published(case: &Case, rows: &[Vec<f64>]) -> Result<Cell> {
    let complete = rows.iter().find(|row| !row.iter().any(|cell| cell.is_nan()));
    let (Some(row), Ok(_)) = (complete, case.validation()) else { return Ok(Cell::not_run()) };
    let forest = lossy_forest(case, Some(32), Some(INTENSITY))?;
    let sample = Published::new(&forest, Variant::Compression, PUBLISHED_CAPS)?.score(row, None)?;
    Ok(milliseconds(sample.seconds))
}

fn milliseconds(seconds: f64) -> Cell {
    Cell::Number(1e3 * seconds)
}
