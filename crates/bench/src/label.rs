//! What revealing only the label adds to a query.

use std::time::Instant;

use anyhow::{Result, ensure};
use silentwood::internals::converse;
use silentwood::{Client, Comparison, Model, Options, Reveal, Server, Session};

use crate::case::Case;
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

/// Both roles for one model, and what its rows have taken so far.
struct Roles {
    client: Client,
    session: Session,
    seconds: f64,
    bytes: usize,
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
    // They take turns, so that both meet the same noise. The first row warms up.
    for (number, row) in case.rows()?.into_iter().cycle().take(1 + count).enumerate() {
        for roles in &mut both {
            let (seconds, label) = roles.ask(&row)?;
            ensure!(label == model.predict(&row).label, "a label differs from the clear one");
            roles.seconds += if number == 0 { 0.0 } else { seconds / count as f64 };
        }
    }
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

impl Roles {
    fn new(model: &Model) -> Result<Self> {
        let client = Client::new(model.manifest())?;
        let session = Server::new(model)?.session(client.evaluation_keys())?;
        Ok(Self { client, session, seconds: 0.0, bytes: 0 })
    }

    /// The time of one query on the pool's threads, as the service computes, and its label.
    fn ask(&mut self, row: &[f64]) -> Result<(f64, Option<String>)> {
        self.bytes = 0;
        let (start, count) = (Instant::now(), |message: &[u8]| self.bytes += message.len());
        let mut predictions =
            rayon::scope(|_| converse(&self.client, &self.session, &[row.to_vec()], count))?;
        Ok((start.elapsed().as_secs_f64(), predictions.remove(0).label))
    }
}
