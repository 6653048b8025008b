//! Carries cells from JavaScript to the binding.

use js_sys::Array;
use serde::Deserialize;
use silentwood::binding::{Cell, Column, Notation, Problem, Spelling, Table, Unreadable};
use silentwood::{Feature, Schema};
use wasm_bindgen::JsValue;

use crate::failure::Failure;

#[derive(Deserialize)]
pub struct Cells {
    /// The header of a file, or the keys that some record has.
    names: Vec<String>,
    /// An array of cells for each row.
    #[serde(with = "serde_wasm_bindgen::preserve")]
    rows: Array,
    /// Set for a file.
    separator: Option<char>,
}

enum Owned {
    Text(String),
    Other(Cell<'static>),
}

pub fn bind(Cells { names, rows, separator }: Cells, schema: &Schema) -> Result<Table, Failure> {
    let rows = || rows.iter().map(|row| Vec::from_iter(Array::from(&row).iter().map(Owned::of)));
    let mut table = match separator {
        None => Table::of_records(schema, &names),
        Some(separator) => {
            let table = of_header(schema, &names)?;
            let is_numeric =
                |(_, feature): &(usize, &Feature)| Column::of(feature, false).is_numeric();
            let numeric = table.places().zip(&schema.features).filter(is_numeric);
            let numeric = Vec::from_iter(numeric.map(|(place, _)| place));
            let mut notation = Notation::new(None, separator as u8);
            for row in rows().filter(|row| row.len() == names.len()) {
                notation.observe(numeric.iter().filter_map(|&place| row[place].text()));
            }
            table.with_spelling(Spelling::of_files(notation))
        }
    };
    rows().for_each(|row| table.push(&Vec::from_iter(row.iter().map(Owned::cell))));
    Ok(table)
}

/// If the first line were a row, a refusal by the server's names would tell what it holds.
fn of_header(schema: &Schema, names: &[String]) -> Result<Table, Failure> {
    if names.iter().any(|name| Spelling::is_value(name)) {
        let problem =
            "the first line has a number, so it is no header; put the columns' names there";
        return Err(Failure::new("input", problem));
    }
    Table::named(schema, names).map_err(|error| Failure::new("input", error))
}

pub fn cause(row: &Unreadable) -> String {
    match &row.problem {
        Problem::Columns(_) | Problem::RowLength { .. } => row.problem.to_string(),
        problem => format!("column {:?}: {problem}", row.column),
    }
}

impl Owned {
    fn of(cell: JsValue) -> Self {
        let other = || cell.as_f64().map(Cell::Number).or(cell.as_bool().map(Cell::Truth));
        cell.as_string().map_or_else(|| Self::Other(other().unwrap_or(Cell::Missing)), Self::Text)
    }

    fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text.trim()) } else { None }
    }

    fn cell(&self) -> Cell<'_> {
        match self {
            Self::Text(text) => Cell::Text(text),
            Self::Other(cell) => *cell,
        }
    }
}
