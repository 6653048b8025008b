//! Long files, beside another build of the program.

use std::path::PathBuf;

use anyhow::Result;

use crate::job::Job;
use crate::process::program;
use crate::speed::Selection;
use crate::table::{Cell, Table};

/// Of the `long` command.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// The rows in the file
    #[arg(long, default_value_t = 16_384)]
    length: usize,
    /// The `silentwood` program [default: the one beside this one]
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// Another build of it, to compare with
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The rows that the baseline scores. Its set-up is left out, and ours is not
    #[arg(long, default_value_t = 256)]
    baseline_length: usize,
}

/// Prints the time, bytes and memory of a long file of each case.
pub fn run(arguments: &Arguments) -> Result<()> {
    let (ours, rows) = (program(arguments.program.as_deref())?, arguments.length);
    let mut table = Table::new("long", &format!("a file of {rows} rows, for each row"));
    let columns = ["ms", "kB", "MB, server", "MB, client", "ms, baseline", "kB, baseline"];
    table.columns = columns.map(String::from).into();
    for case in arguments.selection.cases()? {
        eprintln!("measuring {}", case.name);
        let baseline = arguments.baseline.as_deref();
        let baseline = baseline
            .map(|other| Job::run(&program(Some(other))?, &case, arguments.baseline_length, ""));
        let baseline = baseline.transpose()?.map(|job| job.stats);
        let Job { seconds, stats, memory_bytes } = Job::run(&ours, &case, rows, "")?;
        let figures = [
            Some(1e3 * seconds / rows as f64),
            Some((stats.bytes_per_row + stats.key_bytes / rows as f64) / 1e3),
            Some(memory_bytes[0] as f64 / 1e6),
            Some(memory_bytes[1] as f64 / 1e6),
            baseline.as_ref().map(|stats| 1e3 * stats.seconds_per_row),
            baseline.as_ref().map(|stats| stats.bytes_per_row / 1e3),
        ];
        table
            .rows
            .push((case.name, figures.map(|x| x.map_or_else(Cell::not_run, Cell::Number)).into()));
    }
    println!("{}", table.with_mean());
    Ok(())
}
