//! One folder of a corpus: a model, rows to score and, for some, labels and validation rows.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use silentwood_core::options::Validation;

/// A corpus case. Its files are read when asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Case {
    /// The folder's name.
    pub name: String,
    folder: PathBuf,
}

impl Case {
    /// The case in the folder `name` of `parent`.
    pub fn open(parent: &Path, name: &str) -> Result<Self> {
        let folder = parent.join(name);
        ensure!(
            folder.join("case.json").is_file(),
            "{} has no case.json; name a folder of cases, as scripts/README.md describes",
            folder.display()
        );
        Ok(Self { name: name.to_owned(), folder })
    }

    /// Every case directly inside `parent`, by name.
    pub fn all(parent: &Path) -> Result<Vec<Self>> {
        let entries = fs::read_dir(parent).with_context(|| format!("in {}", parent.display()))?;
        let mut cases = Vec::new();
        for entry in entries {
            cases.extend(Self::open(parent, &entry?.file_name().to_string_lossy()));
        }
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(cases)
    }

    /// The first model file that `case.json` names.
    pub fn model(&self) -> Result<Vec<u8>> {
        let description: serde_json::Value = serde_json::from_slice(&self.read("case.json")?)?;
        let name = description["models"][0].as_str();
        self.read(name.with_context(|| format!("case.json of {} names no model", self.name))?)
    }

    /// The rows to score, with NaN for a missing cell and codes for categories.
    pub fn rows(&self) -> Result<Vec<Vec<f64>>> {
        let has_codes = self.folder.join("rows_codes.csv").is_file();
        let file = if has_codes { "rows_codes.csv" } else { "rows.csv" };
        self.records(file)?.iter().map(|record| self.numbers(file, record)).collect()
    }

    /// The true label of each of [`Case::rows`].
    pub fn labels(&self) -> Result<Vec<String>> {
        Ok(self.records("labels.csv")?.concat())
    }

    /// The validation rows and their labels.
    pub fn validation(&self) -> Result<Validation> {
        let file = "validation.csv";
        let mut records = self.records(file)?;
        let labels = records.iter_mut().filter_map(Vec::pop).collect();
        let rows = records.iter().map(|record| self.numbers(file, record));
        Ok(Validation::new(rows.collect::<Result<_>>()?, labels))
    }

    /// The cells of a CSV file of the case, below its header.
    pub fn records(&self, file: &str) -> Result<Vec<Vec<String>>> {
        let bytes = self.read(file)?;
        let records = csv::Reader::from_reader(&bytes[..]).into_deserialize();
        records.collect::<Result<_, _>>().with_context(|| format!("in {file} of {}", self.name))
    }

    fn numbers(&self, file: &str, record: &[String]) -> Result<Vec<f64>> {
        let cells =
            record.iter().map(|cell| if cell.is_empty() { Ok(f64::NAN) } else { cell.parse() });
        cells.collect::<Result<_, _>>().with_context(|| format!("in {file} of {}", self.name))
    }

    /// A file of the case.
    pub fn read(&self, file: &str) -> Result<Vec<u8>> {
        let path = self.folder.join(file);
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}
