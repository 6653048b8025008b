//! The cost of a row's contributions, beside that of its score.

use anyhow::{Context, Result};
use silentwood::{Explain, Model, Options};

use crate::case::Case;
use crate::product::check_margins;
use crate::roles::{Roles, take_turns};
use crate::speed::Selection;
use crate::table::{Cell, Table};

/// Prints a line for each case.
pub fn run(selection: &Selection) -> Result<()> {
    let mut table = Table::new("explain", "a row alone, both roles");
    let columns =
        ["ms, score", "ms, path", "ms, shap", "MB, score", "MB, path", "MB, shap", "leaves, shap"];
    table.columns = columns.map(String::from).into();
    for case in selection.cases()? {
        eprintln!("measuring {}", case.name);
        let figures = measure(&case, selection.rows.into())?;
        table.rows.push((case.name, figures.into_iter().map(Cell::Number).collect()));
    }
    println!("{table}");
    Ok(())
}

fn measure(case: &Case, count: usize) -> Result<Vec<f64>> {
    let load = |method| {
        let mut options = Options::default();
        options.explain = Some(method);
        anyhow::Ok(Model::load(&case.model()?, &options)?)
    };
    let (path, shap) = (load(Explain::Path)?, load(Explain::Shap)?);
    let [by_path, by_shap] =
        [&path, &shap].map(|model| model.explanation().context("it was asked for"));
    let models = [&path, by_path?, by_shap?];
    let mut all = models.into_iter().map(Roles::new).collect::<Result<Vec<_>>>()?;
    take_turns(&mut all, &case.rows()?, count, |which, row, found| {
        check_margins(&found.margins, &models[which].predict(row).margins)
    })?;
    let (times, sizes) =
        (all.iter().map(|one| 1e3 * one.seconds), all.iter().map(|one| one.bytes as f64 / 1e6));
    Ok(times.chain(sizes).chain([models[2].report().served.leaves as f64]).collect())
}
