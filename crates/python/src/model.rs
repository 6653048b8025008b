//! The owner's model.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use silentwood::binding::Table;
use silentwood::{Schema, Validation};
use silentwood_cli::{ClientFlags, Inspection, OwnerFlags, ValidationRows, Verification};
use silentwood_core::model;

use crate::errors::{InputError, ModelError, ServiceError, VerificationError};
use crate::errors::{caused, parsed, raised};
use crate::forest::Forest;
use crate::table::{self, Cells, Packed};
use crate::{client, threads};

#[pyclass(module = "silentwood._native", frozen)]
pub struct Model(pub Arc<silentwood::Model>);

/// A `Table`, and its labels.
type Rows = Option<(Py<PyAny>, Vec<String>)>;

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python, path: PathBuf, flags: Vec<String>, validation: Rows) -> PyResult<Self> {
        Self::new(py, flags, validation, |flags, rows| flags.load_file(&path, rows))
    }

    #[staticmethod]
    fn from_bytes(py: Python, file: &[u8]) -> PyResult<Self> {
        Self::new(py, Vec::new(), None, |flags, rows| flags.load("the model", file, rows))
    }

    #[staticmethod]
    fn from_forest(
        py: Python,
        forest: &Forest,
        flags: Vec<String>,
        validation: Rows,
    ) -> PyResult<Self> {
        let prepare =
            |options: &_| model::prepare(&forest.scoring, forest.covered.as_ref(), options);
        Self::new(py, flags, validation, |flags, rows| {
            flags.prepare(&forest.scoring.schema, rows, prepare)
        })
    }

    fn schema(&self) -> String {
        table::schema_json(self.0.schema())
    }

    /// What is in doubt, and what the lossy options changed.
    fn warnings(&self) -> Vec<String> {
        let report = self.0.report();
        let changes = [("quantising", &report.quantizing), ("clustering", &report.clustering)];
        let changes =
            changes.iter().filter_map(|(by, what)| Some(format!("{by}: {}", what.as_ref()?)));
        self.0.warnings().iter().map(ToString::to_string).chain(changes).collect()
    }

    fn inspect(&self, py: Python) -> PyResult<(String, String)> {
        let inspection = threads::apart(py, || Inspection::of_model(&self.0))?;
        let inspection = inspection.map_err(caused::<ModelError>)?;
        Ok((inspection.to_string(), inspection.json().to_string()))
    }

    fn compile(&self, py: Python) -> Vec<u8> {
        py.detach(|| self.0.compile())
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let saved = py.detach(|| OwnerFlags::save(&self.0, &path));
        saved.map_err(caused::<ModelError>)
    }

    /// Clear-text results.
    fn predict(&self, rows: &Bound<PyAny>, category_codes: bool) -> PyResult<Packed> {
        table::in_clear_text(rows, self.0.schema(), category_codes, |row| self.0.predict(row))
    }

    fn explanation_schema(&self) -> PyResult<String> {
        Ok(table::schema_json(self.explanation()?.schema()))
    }

    /// The explanation's clear-text results.
    fn explain(&self, rows: &Bound<PyAny>, category_codes: bool) -> PyResult<Packed> {
        let model = self.explanation()?;
        table::in_clear_text(rows, model.schema(), category_codes, |row| model.predict(row))
    }

    fn verify(
        &self,
        rows: &Bound<PyAny>,
        expected: Option<&Bound<PyAny>>,
        category_codes: bool,
        tick: Py<PyAny>,
    ) -> PyResult<String> {
        let (py, schema) = (rows.py(), self.0.schema());
        let table = readable(table::bind(rows, schema, category_codes)?)?;
        let (mut verification, columns) = match expected {
            Some(expected) => expectations(expected, schema, table.rows().len())?,
            None => (Verification::against_clear_text(schema), Vec::new()),
        };
        let flags: ClientFlags = parsed(Vec::new())?;
        threads::for_serving(None)?;
        py.detach(|| {
            let server = silentwood::Server::new(&self.0).map_err(caused::<ModelError>)?;
            let connected = flags.connect_in_process(server, || Ok(client::call(&tick, 0)?));
            let mut results = Vec::new();
            client::score(
                &connected.map_err(caused::<ServiceError>)?,
                &table,
                &tick,
                &mut results,
            )?;
            let mut first = None;
            for (row, found) in results.iter().flatten().enumerate() {
                let cells: Vec<_> = columns.iter().map(|column| column.get(row)).collect();
                let difference = match cells[..] {
                    [] => verification.compare(found, &self.0.predict(&table.rows()[row])),
                    _ => verification.compare_cells(found, &cells).map_err(caused::<InputError>)?,
                };
                first = first.or(difference.map(|text| format!("in row {row}, {text}")));
            }
            let reference =
                if columns.is_empty() { "the clear-text model" } else { "the expected ones" };
            verification.conclusion(reference).map_err(|error| match first {
                Some(first) => caused::<VerificationError>(error.context(first)),
                None => caused::<VerificationError>(error),
            })
        })
    }
}

impl Model {
    fn new(
        py: Python,
        flags: Vec<String>,
        rows: Rows,
        load: impl FnOnce(&OwnerFlags, Option<ValidationRows>) -> anyhow::Result<silentwood::Model>
        + Send,
    ) -> PyResult<Self> {
        let flags: OwnerFlags = parsed(flags)?;
        let category_codes = flags.has_category_codes();
        let model = threads::apart(py, || {
            let read = rows.as_ref().map(|(rows, labels)| {
                move |schema: &Schema| {
                    let table =
                        Python::attach(|py| table::bind(rows.bind(py), schema, category_codes));
                    Ok(Validation::new(readable(table?)?.rows().to_vec(), labels.clone()))
                }
            });
            load(&flags, read.as_ref().map(|read| read as _))
        })?;
        model.map(|model| Self(Arc::new(model))).map_err(caused::<ModelError>)
    }

    fn explanation(&self) -> PyResult<&silentwood::Model> {
        self.0.explanation().ok_or_else(|| {
            ModelError::new_err(
                "this model has no explanation; convert or load the original with explain=\"shap\"",
            )
        })
    }
}

/// The owner's own rows hide nothing from a server, so an unreadable one is an error at once.
fn readable(table: Table) -> PyResult<Table> {
    match table.unreadable().first() {
        Some(row) => Err(raised::<InputError>(row)),
        None => Ok(table),
    }
}

/// A comparison with a `Table` of expected outputs, and that table's columns.
fn expectations(
    expected: &Bound<PyAny>,
    schema: &Schema,
    rows: usize,
) -> PyResult<(Verification, Vec<Cells>)> {
    let names: Option<Vec<String>> = expected.getattr("names")?.extract()?;
    let names: Vec<_> = names.iter().flatten().map(String::as_str).collect();
    let verification = Verification::against_columns(schema, &names);
    let verification =
        verification.map_err(|error| caused::<InputError>(error.context("expected")))?;
    let found: usize = expected.getattr("rows")?.extract()?;
    if found != rows {
        return Err(InputError::new_err(format!(
            "expected has {found} rows; give it {rows}, as X has"
        )));
    }
    let columns = (0..names.len()).map(|place| table::column(expected, place));
    Ok((verification, columns.collect::<PyResult<_>>()?))
}
