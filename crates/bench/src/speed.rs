//! What the product costs with its default options, on a corpus and as forests grow.

mod floor;
mod measure;
mod synthetic;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use silentwood::BackendKind;

use self::floor::Floor;
pub use self::measure::run_errand;
use self::measure::{Measurement, Subject};
pub use self::synthetic::Synthetic;
use crate::case::Case;
use crate::table::{Cell, Table};

/// Some cases of a folder, and how many of their rows.
#[derive(clap::Args)]
pub struct Selection {
    /// A folder of cases, each a folder with case.json, a model and rows.csv
    folder: PathBuf,
    /// Leave out the cases whose names contain this
    #[arg(long)]
    skip: Vec<String>,
    /// Take only these cases
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// The rows that are timed one at a time
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    pub rows: u16,
}

/// Of the `corpus` command.
#[derive(clap::Args)]
pub struct CorpusArguments {
    #[command(flatten)]
    selection: Selection,
    /// What the server computes on: cpu or cuda
    #[arg(long, default_value_t)]
    backend: BackendKind,
    /// Leave out the scalar path, full pools and the long file
    #[arg(long)]
    quick: bool,
}

/// Of the `scaling` command.
#[derive(clap::Args)]
pub struct ScalingArguments {
    /// The folder for the tables and plots
    #[arg(long, default_value = "target/scaling")]
    out: PathBuf,
    /// The rows that are timed for each forest
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rows: u16,
}

type Column = (&'static str, fn(&Measurement) -> Option<f64>);

const COST: &[Column] = &[
    ("ms", |m| Some(1e3 * m.seconds)),
    ("ms, full pools", |m| Some(1e3 * m.variants.as_ref()?.prepared_seconds)),
    ("ms, scalar", |m| Some(1e3 * m.variants.as_ref()?.scalar_seconds)),
    ("rows/s of 200", |m| Some(m.variants.as_ref()?.rows_per_second)),
    ("MB", |m| Some(m.bytes as f64 / 1e6)),
    ("MB of keys", |m| Some(m.serving.key_bytes as f64 / 1e6)),
    ("MB of memory", |m| Some(m.serving.peak_bytes? as f64 / 1e6)),
    ("s to start", |m| Some(m.serving.start_seconds)),
];

const BREAKDOWN: &[Column] = &[
    ("transforms", |m| Some(m.floor.transforms as f64)),
    ("products", |m| Some(m.floor.products as f64)),
    ("ms in transforms", |m| Some(1e3 * m.floor.transform_seconds())),
    ("ms in products", |m| Some(1e3 * m.floor.product_seconds())),
    ("time / floor", |m| {
        Some(m.seconds / (m.floor.transform_seconds() + m.floor.product_seconds()))
    }),
    ("predicted / time", |m| Some(m.estimate.seconds_per_row / m.seconds)),
    ("predicted / memory", |m| {
        Some(m.estimate.server_memory_bytes as f64 / m.serving.peak_bytes? as f64)
    }),
];

impl Selection {
    /// The selected cases that have rows.
    pub fn cases(&self) -> Result<Vec<Case>> {
        let Self { folder, skip, only, .. } = self;
        let mut cases = Case::all(folder)?;
        cases.retain(|case| !skip.iter().any(|part| case.name.contains(part)));
        cases.retain(|case| only.is_empty() || only.contains(&case.name));
        cases.retain(|case| case.rows().is_ok());
        ensure!(
            !cases.is_empty(),
            "no case with rows is left in {}; name a folder of cases",
            folder.display()
        );
        Ok(cases)
    }
}

/// Prints the cost of every case in a folder.
pub fn corpus(CorpusArguments { selection, backend, quick }: &CorpusArguments) -> Result<()> {
    let mut measured = Vec::new();
    for Case { name, .. } in selection.cases()? {
        let subject = Subject::Case(selection.folder.clone(), name.clone(), *backend);
        eprintln!("measuring {name}");
        measured.push((name, subject.measure(selection.rows.into(), !quick)?));
    }
    Floor::share_best_speeds(measured.iter_mut().map(|(_, each)| &mut each.floor).collect());
    println!("{}", table("cost", "a row alone, both roles", COST, &measured).with_mean());
    // Work is counted, and predicted, for the processor only.
    if *backend == BackendKind::Cpu {
        let floor = table("floor", "counted work, and predictions", BREAKDOWN, &measured);
        println!("{}", floor.with_mean());
    }
    Ok(())
}

/// Writes the cost of ever more leaves, and of ever more features.
pub fn scaling(ScalingArguments { out, rows }: &ScalingArguments) -> Result<()> {
    const COLUMNS: &[Column] = &[COST[0], COST[6], COST[4]];
    let leaves = [2_500, 7_900, 25_000, 79_000, 250_000]
        .map(|n| (n, Synthetic { leaves: n, features: 100 }));
    let features = [20, 63, 200, 630, 2000].map(|n| (n, Synthetic { leaves: 25_000, features: n }));
    fs::create_dir_all(out)?;
    for (axis, title, forests) in [
        ("leaves", "A row, with 100 features", leaves),
        ("features", "A row, with 25,000 leaves", features),
    ] {
        let measure = |&(size, forest): &(usize, _)| {
            eprintln!("measuring {size} {axis}");
            Ok((size.to_string(), Subject::Synthetic(forest).measure((*rows).into(), false)?))
        };
        let measured: Vec<_> = forests.iter().map(measure).collect::<Result<_>>()?;
        let table = Table {
            rows_are: axis,
            ..table(&format!("scaling-{axis}"), title, COLUMNS, &measured)
        };
        table.write(out)?;
        println!("{table}");
    }
    Ok(())
}

fn table(file: &str, title: &str, columns: &[Column], measured: &[(String, Measurement)]) -> Table {
    let cells = |measurement| {
        columns
            .iter()
            .map(|(_, of)| of(measurement).map_or_else(Cell::not_run, Cell::Number))
            .collect()
    };
    Table {
        columns: columns.iter().map(|(heading, _)| (*heading).to_owned()).collect(),
        rows: measured
            .iter()
            .map(|(name, measurement)| (name.clone(), cells(measurement)))
            .collect(),
        ..Table::new(file, title)
    }
}
