//! Carries cells from Python to the binding, and results back.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString};
use rayon::prelude::*;
use silentwood::binding::{Cell, Problem, Table, Unreadable};
use silentwood::{ClassType, Prediction, Schema};
use silentwood_core::class_type;

use crate::errors::{InputError, raised};
use crate::threads;

/// One column, as `Table.packed` gives it.
pub enum Cells {
    Floats(Vec<f64>),
    Objects(Vec<Object>),
}

pub enum Object {
    Text(PyBackedStr),
    Other(Cell<'static>),
}

/// What `Results` reads. A row that has no result has NaN for its numbers, and -1 for its class.
#[derive(IntoPyObject)]
pub struct Packed {
    /// The numeric outputs as float64, row by row.
    numbers: Vec<u8>,
    /// Each row's class as an int64.
    classes: Vec<u8>,
    unreadable: HashMap<usize, String>,
    /// The columns in which an unseen category was taken as missing.
    unseen: Vec<String>,
}

/// The rows of a `Table`. Only the model's columns are read.
pub fn bind(rows: &Bound<PyAny>, schema: &Schema, category_codes: bool) -> PyResult<Table> {
    let table = match rows.getattr("names")?.extract::<Option<Vec<String>>>()? {
        Some(keys) if rows.getattr("are_records")?.extract()? => {
            Ok(Table::of_records(schema, &keys))
        }
        Some(names) => Table::named(schema, &names),
        None => Table::positional(schema, rows.getattr("width")?.extract()?),
    };
    let mut table = table.map_err(raised::<InputError>)?;
    if category_codes {
        table = table.with_category_codes(schema);
    }
    let mut columns = Vec::new();
    for place in table.places() {
        columns.resize_with(columns.len().max(place + 1), || Cells::Floats(Vec::new()));
        columns[place] = column(rows, place)?;
    }
    let count: usize = rows.getattr("rows")?.extract()?;
    rows.py()
        .detach(|| (0..count).for_each(|row| table.push_with(|place| columns[place].get(row))));
    Ok(table)
}

/// One column of a `Table`.
pub fn column(rows: &Bound<PyAny>, place: usize) -> PyResult<Cells> {
    rows.call_method1("packed", (place,))?.extract()
}

/// The results that `predict` gives for the rows of a `Table`.
pub fn in_clear_text(
    rows: &Bound<PyAny>,
    schema: &Schema,
    category_codes: bool,
    predict: impl Fn(&[f64]) -> Prediction + Sync,
) -> PyResult<Packed> {
    let table = bind(rows, schema, category_codes)?;
    threads::apart(rows.py(), || {
        let predictions: Vec<_> = table.rows().par_iter().map(|row| predict(row)).collect();
        pack(schema, &table, table.results(predictions))
    })
}

pub fn pack(
    schema: &Schema,
    table: &Table,
    results: Vec<Result<Prediction, Unreadable>>,
) -> Packed {
    let output = &schema.output;
    let width = output.columns().len() - usize::from(output.label.is_some());
    let class_of: HashMap<_, _> = output.classes.iter().zip(0_i64..).collect();
    let unseen = table.unseen().map(|(column, _)| column.to_owned()).collect();
    let (mut numbers, mut classes, mut unreadable) = (Vec::new(), Vec::new(), HashMap::new());
    for result in results {
        let (row, class) = match result {
            Ok(Prediction { margins, probabilities, values, label, .. }) => {
                ([margins, probabilities, values].concat(), label.map(|label| class_of[&label]))
            }
            Err(row) => {
                let cause = match &row.problem {
                    Problem::Columns(cause) => cause.to_string(),
                    problem => format!("column {:?}: {problem}", row.column),
                };
                unreadable.insert(row.row, cause);
                (vec![f64::NAN; width], None)
            }
        };
        numbers.extend(row.into_iter().flat_map(f64::to_ne_bytes));
        classes.extend(class.unwrap_or(-1).to_ne_bytes());
    }
    Packed { numbers, classes, unreadable, unseen }
}

/// A schema as JSON, with the names of its output columns.
pub fn schema_json(schema: &Schema) -> String {
    let mut json = serde_json::json!(schema);
    json["columns"] = schema.output_columns().into();
    json["class_type"] = serde_json::json!(schema.output.class_type());
    json.to_string()
}

/// Whether classes with these names are taken for text, unless their model says that they are.
#[pyfunction]
pub fn seem_text(names: Vec<String>) -> bool {
    class_type::of_names(&names) == ClassType::Text
}

/// The entries of an array of 64-bit numbers.
pub fn numbers<T>(bytes: &[u8], read: impl Fn([u8; 8]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(read).collect()
}

impl Cells {
    pub fn len(&self) -> usize {
        match self {
            Self::Floats(floats) => floats.len(),
            Self::Objects(objects) => objects.len(),
        }
    }

    pub fn get(&self, row: usize) -> Cell<'_> {
        let cell = match self {
            Self::Floats(floats) => floats.get(row).copied().map(Cell::Number),
            Self::Objects(objects) => objects.get(row).map(|object| match object {
                Object::Text(text) => Cell::Text(text),
                Object::Other(cell) => *cell,
            }),
        };
        cell.unwrap_or(Cell::Missing)
    }
}

impl FromPyObject<'_, '_> for Cells {
    type Error = PyErr;

    fn extract(column: Borrowed<PyAny>) -> PyResult<Self> {
        if let Ok(bytes) = column.cast::<PyBytes>() {
            return Ok(Self::Floats(numbers(bytes.as_bytes(), f64::from_ne_bytes)));
        }
        column
            .try_iter()?
            .map(|cell| Object::of(&cell?))
            .collect::<PyResult<_>>()
            .map(Self::Objects)
    }
}

impl Object {
    /// No cell is an error here, since only the binding may decide that a row is unreadable.
    fn of(cell: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self::Other(if cell.is_none() {
            Cell::Missing
        } else if cell.is_instance_of::<PyBool>() {
            Cell::Truth(cell.extract()?)
        } else if cell.is_instance_of::<PyFloat>() {
            Cell::Number(cell.extract()?)
        } else if let Some(Ok(integer)) = cell.is_instance_of::<PyInt>().then(|| cell.extract()) {
            Cell::Integer(integer)
        } else {
            let text = cell.cast::<PyString>().cloned().or_else(|_| cell.str())?;
            let valid = || PyString::new(cell.py(), &text.to_string_lossy()).try_into();
            return text.clone().try_into().or_else(|_| valid()).map(Self::Text);
        }))
    }
}
