//! The validation file.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use silentwood::{Schema, Validation};

use crate::console;
use crate::reader::Reader;
use crate::rows::{self, Dialect, Request};

/// Reads the rows at `path`, with the labels in the columns `labels` or else in the usual ones.
pub fn read(
    labels: &[String],
    path: &Path,
    schema: &Schema,
    dialect: &Dialect,
    needs_labels: bool,
) -> Result<Validation> {
    let name = path.display();
    let numbered = (0..schema.output.margins).map(|target| format!("label_{target}"));
    let usual: Vec<_> = ["label".to_owned()].into_iter().chain(numbered).collect();
    let names = if labels.is_empty() { &usual[..] } else { labels };
    let optional = names.iter().map(|name| rows::classes(name, schema)).collect();
    let request = Request { optional, ..Request::features(schema, None, dialect) };
    let rows = Reader::open(path, false, request, dialect, console::warn)?.skipping_empty_rows();

    let features = schema.features.len();
    let (found, absent): (Vec<_>, Vec<_>) =
        (0..names.len()).partition(|index| rows.layout().has_column(features + index));
    if let Some(&index) = absent.first()
        && (!labels.is_empty() || found.is_empty() && needs_labels)
    {
        bail!("{name} has no label column {:?}; add it, or name it with --label", names[index]);
    }
    let (mut cells, mut truths) = (Vec::new(), Vec::new());
    for row in rows {
        let mut row = row?.map_err(|bad| bad.error)?;
        for &index in &found {
            let (line, value) = (row.line, row.cells[features + index]);
            ensure!(
                value.is_finite(),
                "{name}, line {line}, column {:?}: the label is missing; give it, or remove \
                     the row",
                names[index]
            );
            let class = schema.output.classes.get(value as usize).cloned();
            truths.push(class.unwrap_or_else(|| value.to_string()));
        }
        row.cells.truncate(features);
        cells.push(row.cells);
    }
    ensure!(!cells.is_empty(), "{name} has no rows; give some that training did not see");
    Ok(Validation::new(cells, truths))
}
