//! Regenerates the tables of the packed-encryption paper, and races the instances of its trait.

mod operations;
mod protocols;
mod tables;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;

use crate::table::{Cell, Table};

/// A cell starts no further run after this long.
const PATIENCE: Duration = Duration::from_secs(2);

/// Which tables to make.
#[derive(clap::Args)]
pub struct Arguments {
    /// The tables to make [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Exhibit>,
    /// The most runs of a protocol for one cell; the median counts. Slow ones stop after one
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// A folder to write the tables to as well, as CSV and SVG
    #[arg(long)]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Exhibit {
    /// Each scheme's operations
    Table1,
    /// Packed DGK's operations
    Table2,
    /// Comparisons
    Table3,
    /// Argmax
    Table4,
    /// One comparison and one argmax on each instance, at 128-bit security
    Instances,
}

/// Prints the tables as they are finished.
pub fn run(arguments: &Arguments) -> Result<()> {
    let runs = arguments.runs.get();
    let is_wanted = |exhibit: &&_| arguments.only.is_empty() || arguments.only.contains(exhibit);
    for exhibit in Exhibit::value_variants().iter().filter(is_wanted) {
        let table = match exhibit {
            Exhibit::Table1 => operations::schemes()?,
            Exhibit::Table2 => operations::packing()?,
            Exhibit::Table3 => tables::comparisons(runs)?,
            Exhibit::Table4 => tables::argmax(runs)?,
            Exhibit::Instances => tables::instances(runs)?,
        };
        println!("{table}");
        if let Some(folder) = &arguments.out {
            std::fs::create_dir_all(folder)?;
            table.write(folder)?;
        }
    }
    Ok(())
}

/// The median of up to `runs` measurements.
fn median<T: Ord>(runs: usize, mut measure: impl FnMut() -> Result<T>) -> Result<T> {
    let (start, mut all) = (Instant::now(), vec![measure()?]);
    while all.len() < runs && start.elapsed() < PATIENCE {
        all.push(measure()?);
    }
    all.sort();
    Ok(all.swap_remove(all.len() / 2))
}

fn table(file: &str, title: &str, columns: &[&str], rows: Vec<(String, Vec<Cell>)>) -> Table {
    let columns = columns.iter().map(|&column| column.to_owned()).collect();
    Table { rows_are: "setup", columns, rows, ..Table::new(format!("packed-{file}"), title) }
}
