//! What revealing only the label adds to a query.

use anyhow::{Result, ensure};
use silentwood::{Comparison, Model, Options, Reveal};

use crate::case::Case;
use crate::roles::{Roles, take_turns};
use crate::speed::Selection;
use crate::table::{Cell, Table};

const COLUMNS: [&str; 7] = [
    "classes",
    "ms, scores",
    "ms, label",
    "ms added",
    "round trips added",
    "MB added",
    "MB of keys added",
];

/// Of the `label` command.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Compare by range cover instead of blindly
    #[arg(long)]
    range_cover: bool,
}

/// Prints a line for each classifier.
pub fn run(Arguments { selection, range_cover }: &Arguments) -> Result<()> {
    let comparison = if *range_cover { Comparison::RangeCover } else { Comparison::Blind };
    let mut table = Table::new("label", "a row alone, both roles");
    table.columns = COLUMNS.map(str::to_owned).into();
    for case in selection.cases()? {
        eprintln!("measuring {}", case.name);
        if let Some(figures) = measure(&case, comparison, selection.rows.into())? {
            table.rows.push((case.name, figures.map(Cell::Number).into()));
        }
    }
    println!("{table}");
    Ok(())
}

fn measure(case: &Case, comparison: Comparison, count: usize) -> Result<Option<[f64; 7]>> {
    let load = |reveal| {
        let mut options = Options::default();
        (options.comparison, options.reveal) = (Some(comparison), Some(reveal));
        anyhow::Ok(Model::load(&case.model()?, &options)?)
    };
    let model = load(Reveal::Scores)?;
    let classes = model.schema().output.classes.len();
    if classes == 0 {
        return Ok(None);
    }
    let mut both = [Roles::new(&model)?, Roles::new(&load(Reveal::Label)?)?];
    take_turns(&mut both, &case.rows()?, count, |_, row, found| {
        ensure!(found.label == model.predict(row).label, "a label differs from the clear one");
        Ok(())
    })?;
    let added = |figure: fn(&Roles) -> f64| figure(&both[1]) - figure(&both[0]);
    Ok(Some([
        classes as f64,
        1e3 * both[0].seconds,
        1e3 * both[1].seconds,
        added(|roles| 1e3 * roles.seconds),
        added(|roles| roles.client.manifest().round_trips() as f64),
        added(|roles| roles.bytes as f64 / 1e6),
        added(|roles| roles.client.evaluation_keys().len() as f64 / 1e6),
    ]))
}
