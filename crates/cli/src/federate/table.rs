//! A party's file of rows, read whole.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sha2::{Digest, Sha256};
use silentwood::binding::{self, Column, Excerpt};
use silentwood_federated::ndarray::{Array1, Array2, Axis};
use silentwood_federated::{Algorithm, Data};

use crate::reader::Reader;
use crate::rows::{self, Dialect, Input, Matching, Problem, Request, tidy};
use crate::{Usage, console};

/// A file's bytes, which are read once for its header and once for its rows.
pub struct Sheet<'a> {
    name: String,
    bytes: Arc<[u8]>,
    /// In place of the bytes.
    folder: Option<PathBuf>,
    id: &'a str,
    dialect: &'a Dialect,
}

/// The guest's column of labels.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub column: &'a str,
    pub algorithm: Algorithm,
}

/// A party's rows. They are its secret, so there is no `Debug`.
pub struct Table {
    pub names: Vec<String>,
    /// As the file has them.
    pub ids: Vec<String>,
    /// NaN where a value is missing.
    pub cells: Array2<f64>,
    pub labels: Option<Array1<f64>>,
}

impl<'a> Sheet<'a> {
    /// Reads a file, or standard input for `-`, whose column `id` names the rows.
    pub fn open(path: &Path, id: &'a str, dialect: &'a Dialect) -> Result<Self> {
        if dialect.header == Some(false) {
            return Err(Usage("--id needs a header; add one, and drop --header no".into()).into());
        }
        if path.is_dir() {
            let folder = Some(path.to_owned());
            return Ok(Self { folder, ..Self::new(&path.display().to_string(), &[], id, dialect) });
        }
        if path == Path::new("-") {
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
            return Ok(Self::new("standard input", &bytes, id, dialect));
        }
        Ok(Self::new(&path.display().to_string(), &crate::secrets::read(path)?, id, dialect))
    }

    pub fn new(name: &str, bytes: &[u8], id: &'a str, dialect: &'a Dialect) -> Self {
        Self { name: name.to_owned(), bytes: bytes.into(), folder: None, id, dialect }
    }

    /// Every named column but the ID and those of `--ignore`.
    pub fn for_training(&self, label: Option<Label>) -> Result<Table> {
        let ignored = &self.dialect.ignore;
        let request = Request {
            optional: ignored.iter().map(Column::numeric).collect(),
            ..self.request(&[], label)
        };
        let start = request.columns.len();
        let header = self.rows(request, drop)?.layout().clone();
        if let Some((absent, _)) =
            ignored.iter().zip(start..).find(|(_, at)| !header.has_column(*at))
        {
            bail!("{} has no column {absent:?} to leave out; correct --ignore", self.name);
        }
        // pandas and R write their row numbers under no name.
        let is_named = |name: &&str| !rows::is_index_name(name);
        let unused = header.names().enumerate().filter(|(place, _)| !header.uses(*place));
        let names: Vec<_> =
            unused.map(|(_, name)| name).filter(is_named).map(str::to_owned).collect();
        if names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            bail!("{}, in the header: {}", self.name, Problem::Encoding);
        }
        ensure!(
            label.is_some() || !names.is_empty(),
            "{} has no column but the ID; the host needs at least one",
            self.name
        );
        self.read(names, label).map_err(|error| match error.downcast_ref::<rows::Error>() {
            Some(cause)
                if matches!(*cause.problem, Problem::Cell(binding::Problem::NotANumber { .. })) =>
            {
                anyhow!("{cause} (--ignore leaves a column out; a label must be a number)")
            }
            _ => error,
        })
    }

    /// The columns with these names.
    pub fn read(&self, names: Vec<String>, label: Option<Label>) -> Result<Table> {
        let (mut ids, mut cells, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        let mut lines = HashMap::new();
        for row in self.rows(self.request(&names, label), console::warn)? {
            let mut row = row?.map_err(|bad| bad.error)?;
            let place = || format!("{}, line {}", self.name, row.line);
            let id = row.text.unwrap_or_default();
            let key = tidy(&id);
            ensure!(!key.is_empty(), "{}: the ID is empty; fill it in, or drop the row", place());
            if let Some(first) = lines.insert(key, row.line) {
                bail!(
                    "{}: duplicate ID {}, which line {first} has too; keep one row for each ID",
                    place(),
                    Excerpt::from(id.as_str())
                );
            }
            if let Some((label, value)) = label.and_then(|label| Some((label, row.cells.pop()?))) {
                labels.push(label.checked(value).with_context(place)?);
            }
            if let Some(column) = row.cells.iter().position(|cell| cell.is_infinite()) {
                let name = Excerpt::from(names[column].as_str());
                bail!("{}: {name} is infinite; write a number, or leave the cell empty", place());
            }
            ids.push(id);
            cells.extend(row.cells);
        }
        ensure!(!ids.is_empty(), "{} has a header and no rows; add some", self.name);
        let cells = Array2::from_shape_vec((ids.len(), names.len()), cells)?;
        Ok(Table { names, ids, cells, labels: label.map(|_| labels.into()) })
    }

    fn request(&self, names: &[String], label: Option<Label>) -> Request {
        let names = names.iter().map(String::as_str).chain(label.map(|label| label.column));
        Request {
            columns: names.map(Column::numeric).collect(),
            matching: Matching::ByName,
            optional: Vec::new(),
            text: Some(self.id.to_owned()),
        }
    }

    fn rows(&self, request: Request, warn: fn(String)) -> Result<Reader> {
        let wanted = request.columns.first().map_or(self.id, Column::name).to_owned();
        let input = Input::stored(&self.name, Cursor::new(self.bytes.clone()));
        let rows = match &self.folder {
            Some(folder) => Reader::open(folder, false, request, self.dialect, warn),
            None => Reader::of(input, None, request, self.dialect, warn),
        };
        match rows {
            Ok(rows) => Ok(rows.skipping_empty_rows()),
            // The reader would suggest going by position.
            Err(error) if matches!(*error.problem, Problem::NoHeader { .. }) => bail!(
                "{} has no header with the column {wanted:?}; add one, or correct the name",
                self.name
            ),
            Err(error) => Err(error.into()),
        }
    }
}

impl Label<'_> {
    fn checked(self, value: f64) -> Result<f64> {
        ensure!(value.is_finite(), "the label is missing or infinite; fill it in, or drop the row");
        ensure!(
            self.algorithm == Algorithm::Linear || value == 0.0 || value == 1.0,
            "a {} model needs the labels 0 and 1, or false and true; recode them",
            self.algorithm
        );
        Ok(value)
    }
}

impl Table {
    /// The IDs as the parties compare them: without differences that nobody sees.
    pub fn keys(&self) -> Vec<String> {
        self.ids.iter().map(|id| tidy(id)).collect()
    }

    /// These rows, in this order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            names: self.names.clone(),
            ids: rows.iter().map(|&row| self.ids[row].clone()).collect(),
            cells: self.cells.select(Axis(0), rows),
            labels: self.labels.as_ref().map(|labels| labels.select(Axis(0), rows)),
        }
    }

    /// The mean of each column's values, or 0 if it has none.
    pub fn means(&self) -> Vec<f64> {
        let means = self.cells.columns().into_iter().map(|column| {
            let values: Array1<_> = column.iter().copied().filter(|cell| !cell.is_nan()).collect();
            // So the sum cannot overflow, and equal values give exactly their own.
            let first = values.first().copied().unwrap_or_default();
            let count = values.len() as f64;
            let half_offset = values.mapv(|value| (value / 2.0 - first / 2.0) / count).sum();
            (first / 2.0 + half_offset) * 2.0
        });
        means.collect()
    }

    /// The rows as an algorithm takes them.
    pub fn data(&self, means: &[f64]) -> Result<Data> {
        Ok(match &self.labels {
            Some(labels) => Data::guest(self.filled(means), labels.clone())?,
            None => Data::host(self.filled(means))?,
        })
    }

    /// It covers the values and not their spelling, so a file may be saved again in another form.
    pub fn digest(&self) -> [u8; 32] {
        let mut digest = Sha256::new();
        for text in self.names.iter().chain(&self.keys()) {
            digest.update((text.len() as u64).to_le_bytes());
            digest.update(text);
        }
        for value in self.cells.iter().chain(self.labels.iter().flatten()) {
            digest.update((value + 0.0).to_le_bytes());
        }
        digest.finalize().into()
    }

    /// The cells, with one of `means` in place of each that is missing.
    pub fn filled(&self, means: &[f64]) -> Array2<f64> {
        let (mut cells, mut missing) = (self.cells.clone(), 0);
        for (mut column, &mean) in cells.columns_mut().into_iter().zip(means) {
            for cell in column.iter_mut().filter(|cell| cell.is_nan()) {
                *cell = mean;
                missing += 1;
            }
        }
        if missing > 0 {
            let values = console::counted(missing, "missing value");
            console::warn(format_args!("each column's mean in training stands in for {values}"));
        }
        cells
    }
}
