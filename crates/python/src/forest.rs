//! A forest on its way from an estimator to a model.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::de::DeserializeOwned;
use silentwood::binding::{Column, Spelling};
use silentwood_core::covered::Covered;
use silentwood_core::fold::{self, Input};
use silentwood_core::forest;
use silentwood_core::import::{self, Arrays, ImportError, ImportOptions};

use crate::errors::{ModelError, raised};
use crate::table::{self, Cells, Packed};

/// One of scikit-learn's trees. Each array is the bytes of 64-bit numbers.
#[pyclass(module = "silentwood._native")]
pub struct Tree(Arrays);

#[pymethods]
impl Tree {
    #[new]
    #[pyo3(signature = (*, left, right, feature, threshold, missing_left, amounts, covers, codes_right))]
    #[allow(clippy::too_many_arguments, reason = "Python names each")]
    fn new(
        left: &[u8],
        right: &[u8],
        feature: &[u8],
        threshold: &[u8],
        missing_left: &[u8],
        amounts: &[u8],
        covers: &[u8],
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
            covers: table::numbers(covers, f64::from_ne_bytes),
            codes_right,
        })
    }
}

/// Schemas and outputs cross to Python as JSON, in the form that compiled models have.
#[pyclass(module = "silentwood._native")]
pub struct Forest {
    pub scoring: forest::Forest,
    /// The same trees as trained, if they are to be explained and have covers.
    pub covered: Option<Covered>,
}

/// The fields of an [`Input`].
type InputFields = (usize, f64, Vec<(f64, f64)>);

#[pymethods]
impl Forest {
    #[staticmethod]
    #[pyo3(signature = (file, *, all_trees, category_codes, explain))]
    fn read(
        py: Python,
        file: PyBackedBytes,
        all_trees: bool,
        category_codes: bool,
        explain: bool,
    ) -> PyResult<Self> {
        let options = ImportOptions { all_trees, category_codes };
        let read = || {
            let scoring = import::import(&file, &options)?;
            let covered = if explain { import::covered(&file, &options)? } else { None };
            Ok::<_, ImportError>(Self { scoring, covered })
        };
        py.detach(read).map_err(raised::<ModelError>)
    }

    /// Takes the trees' contents.
    #[staticmethod]
    #[pyo3(signature = (schema, base, trees, *, explain))]
    fn from_trees(
        schema: &str,
        base: Vec<f64>,
        trees: Vec<PyRefMut<Tree>>,
        explain: bool,
    ) -> PyResult<Self> {
        let trees: Vec<_> = trees.into_iter().map(|mut tree| std::mem::take(&mut tree.0)).collect();
        let covered = match explain {
            true => import::covered_from_arrays(parse(schema)?, base.clone(), &trees),
            false => Ok(None),
        };
        let scoring = import::from_arrays(parse(schema)?, base, trees);
        let scoring = scoring.map_err(raised::<ModelError>)?;
        Ok(Self { scoring, covered: covered.map_err(raised::<ModelError>)? })
    }

    /// Takes the forests' trees.
    #[staticmethod]
    fn join(forests: Vec<PyRefMut<Self>>, output: &str) -> PyResult<Self> {
        let taken = forests.into_iter().map(|mut forest| (forest.take(), forest.covered.take()));
        let (forests, covered): (_, Vec<_>) = taken.unzip();
        let scoring = fold::join(forests, parse(output)?).map_err(raised::<ModelError>)?;
        let covered = covered.into_iter().collect::<Option<_>>();
        let covered = covered.map(|all| Covered::join(all, scoring.schema.output.clone()));
        Ok(Self { covered: covered.transpose().map_err(raised::<ModelError>)?, scoring })
    }

    fn schema(&self) -> String {
        table::schema_json(&self.scoring.schema)
    }

    /// A split that changes no score can still change a contribution.
    fn thresholds(&self) -> Vec<Vec<f64>> {
        fold::thresholds(self.covered.as_ref().map_or(&self.scoring, Covered::forest))
    }

    /// The numbers that a feature's cells stand for, with NaN for an unreadable one.
    fn cells(&self, feature: usize, cells: Cells) -> PyResult<Vec<f64>> {
        let feature = self.scoring.schema.features.get(feature);
        let column =
            Column::of(feature.ok_or_else(|| ModelError::new_err("no such feature"))?, false);
        let read = |row| column.read(cells.get(row), &Spelling::default());
        Ok((0..cells.len()).map(|row| read(row).map_or(f64::NAN, |cell| cell.value)).collect())
    }

    fn fold(&mut self, py: Python, inputs: Vec<InputFields>, schema: &str) -> PyResult<()> {
        let input = |(column, missing, stairs)| Input { column, missing, stairs };
        let inputs: Vec<_> = inputs.into_iter().map(input).collect();
        let (forest, schema) = (self.take(), parse(schema)?);
        let folded = py.detach(|| fold::fold(forest, &inputs, schema));
        self.scoring = folded.map_err(raised::<ModelError>)?;
        let (covered, schema) = (self.covered.take(), &self.scoring.schema);
        let folded = py.detach(|| covered.map(|covered| covered.fold(&inputs, schema.clone())));
        self.covered = folded.transpose().map_err(raised::<ModelError>)?;
        Ok(())
    }

    fn rescale(&mut self, factors_and_offsets: Vec<(f64, f64)>) -> PyResult<()> {
        let rescaled = self.covered.as_mut().map(|covered| covered.rescale(&factors_and_offsets));
        rescaled.transpose().map_err(raised::<ModelError>)?;
        self.rescale_scores(factors_and_offsets)
    }

    /// Leaves the contributions on the scale that they have.
    fn rescale_scores(&mut self, factors_and_offsets: Vec<(f64, f64)>) -> PyResult<()> {
        fold::rescale(&mut self.scoring, &factors_and_offsets).map_err(raised::<ModelError>)
    }

    /// Clear-text results.
    fn predict(&self, rows: &Bound<PyAny>) -> PyResult<Packed> {
        table::in_clear_text(rows, &self.scoring.schema, false, |row| self.scoring.predict(row))
    }
}

impl Forest {
    /// The forest, which leaves this one without trees.
    fn take(&mut self) -> forest::Forest {
        let (schema, base) = (self.scoring.schema.clone(), self.scoring.base.clone());
        forest::Forest { schema, base, trees: std::mem::take(&mut self.scoring.trees) }
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(raised::<ModelError>)
}
