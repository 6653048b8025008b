//! A forest on its way from an estimator to a model.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::de::DeserializeOwned;
use silentwood::binding::{Column, Spelling};
use silentwood_core::fold::{self, Input};
use silentwood_core::forest;
use silentwood_core::import::{self, Arrays, ImportOptions};

use crate::errors::{ModelError, raised};
use crate::table::{self, Cells, Packed};

/// One of scikit-learn's trees. Each array is the bytes of 64-bit numbers.
#[pyclass(module = "silentwood._native")]
pub struct Tree(Arrays);

#[pymethods]
impl Tree {
    #[new]
    #[pyo3(signature = (*, left, right, feature, threshold, missing_left, amounts, codes_right))]
    fn new(
        left: &[u8],
        right: &[u8],
        feature: &[u8],
        threshold: &[u8],
        missing_left: &[u8],
        amounts: &[u8],
        codes_right: Vec<(usize, Vec<f64>)>,
    ) -> Self {
        let integers = |bytes| table::numbers(bytes, i64::from_ne_bytes);
        Self(Arrays {
            left: integers(left),
            right: integers(right),
            feature: integers(feature),
            threshold: table::numbers(threshold, f64::from_ne_bytes),
            missing_left: table::numbers(missing_left, |flag| flag != [0; 8]),
            amounts: table::numbers(amounts, f64::from_ne_bytes),
            codes_right,
        })
    }
}

/// Schemas and outputs cross to Python as JSON, in the form that compiled models have.
#[pyclass(module = "silentwood._native")]
pub struct Forest(pub forest::Forest);

/// The fields of an [`Input`].
type InputFields = (usize, f64, Vec<(f64, f64)>);

#[pymethods]
impl Forest {
    #[staticmethod]
    #[pyo3(signature = (file, *, all_trees, category_codes))]
    fn read(
        py: Python,
        file: PyBackedBytes,
        all_trees: bool,
        category_codes: bool,
    ) -> PyResult<Self> {
        let options = ImportOptions { all_trees, category_codes };
        py.detach(|| import::import(&file, &options)).map(Self).map_err(raised::<ModelError>)
    }

    /// Takes the trees' contents.
    #[staticmethod]
    fn from_trees(schema: &str, base: Vec<f64>, trees: Vec<PyRefMut<Tree>>) -> PyResult<Self> {
        let trees = trees.into_iter().map(|mut tree| std::mem::take(&mut tree.0));
        import::from_arrays(parse(schema)?, base, trees).map(Self).map_err(raised::<ModelError>)
    }

    /// Takes the forests' trees.
    #[staticmethod]
    fn join(forests: Vec<PyRefMut<Self>>, output: &str) -> PyResult<Self> {
        let forests = forests.into_iter().map(|mut forest| forest.take()).collect();
        fold::join(forests, parse(output)?).map(Self).map_err(raised::<ModelError>)
    }

    fn schema(&self) -> String {
        table::schema_json(&self.0.schema)
    }

    fn thresholds(&self) -> Vec<Vec<f64>> {
        fold::thresholds(&self.0)
    }

    /// The numbers that a feature's cells stand for, with NaN for an unreadable one.
    fn cells(&self, feature: usize, cells: Cells) -> PyResult<Vec<f64>> {
        let feature = self.0.schema.features.get(feature);
        let column =
            Column::of(feature.ok_or_else(|| ModelError::new_err("no such feature"))?, false);
        let read = |row| column.read(cells.get(row), &Spelling::default());
        Ok((0..cells.len()).map(|row| read(row).map_or(f64::NAN, |cell| cell.value)).collect())
    }

    fn fold(&mut self, py: Python, inputs: Vec<InputFields>, schema: &str) -> PyResult<()> {
        let input = |(column, missing, stairs)| Input { column, missing, stairs };
        let inputs: Vec<_> = inputs.into_iter().map(input).collect();
        let (forest, schema) = (self.take(), parse(schema)?);
        self.0 = py.detach(|| fold::fold(forest, &inputs, schema)).map_err(raised::<ModelError>)?;
        Ok(())
    }

    fn rescale(&mut self, factors_and_offsets: Vec<(f64, f64)>) -> PyResult<()> {
        fold::rescale(&mut self.0, &factors_and_offsets).map_err(raised::<ModelError>)
    }

    /// Clear-text results.
    fn predict(&self, rows: &Bound<PyAny>) -> PyResult<Packed> {
        table::in_clear_text(rows, &self.0.schema, false, |row| self.0.predict(row))
    }
}

impl Forest {
    /// The forest, which leaves this one without trees.
    fn take(&mut self) -> forest::Forest {
        let (schema, base) = (self.0.schema.clone(), self.0.base.clone());
        forest::Forest { schema, base, trees: std::mem::take(&mut self.0.trees) }
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(raised::<ModelError>)
}
