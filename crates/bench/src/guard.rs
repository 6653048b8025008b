//! What the guard adds to a row alone, to a row of a long file and to a ticket.

use anyhow::{Result, ensure};
use silentwood::{Model, Options};
use silentwood_core::layout::SHEET_ROWS;
use tokio::runtime::Builder;

use crate::case::Case;
use crate::product::check_margins;
use crate::roles::{Roles, take_turns};
use crate::speed::Selection;
use crate::table::{Cell, Table};
use crate::tickets::{serve, time_ms};

const WAYS: [&str; 3] = ["a row alone", "a row of a full sheet", "a row under a ticket"];
/// Fewer than start the next book, in runs of a hundred.
const TICKET_RUNS: usize = 20;

/// Milliseconds and kilobytes for a row, without the guard and with it.
type Costs = [[f64; 2]; 2];

/// Prints a table for each of the three ways.
pub fn run(selection: &Selection) -> Result<()> {
    let mut tables = WAYS.map(|way| Table::new("guard", way));
    for case in selection.cases()? {
        eprintln!("measuring {}", case.name);
        for (table, costs) in tables.iter_mut().zip(measure(&case, selection.rows.into())?) {
            table.columns = ["ms", "kB", "ms, guarded", "kB, guarded"].map(String::from).into();
            table
                .rows
                .push((case.name.clone(), costs.concat().into_iter().map(Cell::Number).collect()));
        }
    }
    tables.into_iter().for_each(|table| println!("{}", table.with_mean()));
    Ok(())
}

/// A case's model without the guard, and with it.
pub(crate) fn models(case: &Case) -> Result<[Model; 2]> {
    let mut guarded = Options::default();
    guarded.guard = true;
    Ok([Model::load(&case.model()?, &Options::default())?, Model::load(&case.model()?, &guarded)?])
}

fn measure(case: &Case, count: usize) -> Result<[Costs; 3]> {
    let (models, rows) = (models(case)?, case.rows()?);
    let mut both = [Roles::new(&models[0])?, Roles::new(&models[1])?];
    let check = |_, row: &[f64], found: &silentwood::Prediction| {
        check_margins(&found.margins, &models[0].predict(row).margins)
    };
    take_turns(&mut both, &rows, count, check)?;
    let alone = both.map(|roles| [1e3 * roles.seconds, roles.bytes as f64 / 1e3]);

    let served = [serve(&models[0])?, serve(&models[1])?];
    let rows = Vec::from_iter(rows.into_iter().cycle().take(SHEET_ROWS));
    let (mut on_sheet, mut under_ticket) = (Costs::default(), Costs::default());
    Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut stocked = Vec::new();
        for ((_, remote), costs) in served.iter().zip(&mut on_sheet) {
            let scorer = remote.clone().connect().await?;
            let milliseconds = time_ms(&scorer, &models[0], &rows).await?;
            ensure!(scorer.traffic().sheets == 1, "the rows took no sheet");
            *costs = [milliseconds, scorer.traffic().query_bytes as f64 / 1e3]
                .map(|x| x / SHEET_ROWS as f64);
        }
        for (_, remote) in &served {
            stocked.push(remote.clone().tickets().connect().await?);
        }
        let spent = 100 * TICKET_RUNS;
        for run in rows[..spent].chunks(100) {
            for (scorer, costs) in stocked.iter().zip(&mut under_ticket) {
                for row in run.chunks(1) {
                    costs[0] += time_ms(scorer, &models[0], row).await? / spent as f64;
                }
                costs[1] = scorer.traffic().query_bytes as f64 / 1e3 / spent as f64;
            }
        }
        ensure!(
            stocked.iter().all(|one| one.traffic().ticket_rows == spent as u64),
            "a row had no ticket"
        );
        Ok(())
    })?;
    Ok([alone, on_sheet, under_ticket])
}
