//! The file of rows that could not be read.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::results::as_text;
use crate::rows::{BadRow, Rows};
use crate::{console, files};

/// Each line holds a row's line number, its problem, and its cells.
pub struct Rejects {
    path: PathBuf,
    csv: csv::Writer<File>,
    count: u64,
}

impl Rejects {
    /// Starts a file with the header and the delimiter of `rows`.
    pub fn new(path: &Path, rows: &Rows) -> Result<Self> {
        let csv = csv::WriterBuilder::new()
            .delimiter(rows.delimiter())
            .flexible(true)
            .from_writer(files::create(path)?);
        let mut rejects = Self { path: path.to_owned(), csv, count: 0 };
        let header = rows.header().into_iter().flatten();
        rejects.write(["rejected_line", "rejected_because"].into_iter().chain(header))?;
        Ok(rejects)
    }

    pub fn add(&mut self, bad: &BadRow) -> Result<()> {
        self.count += 1;
        let line = bad.error.line.unwrap_or_default().to_string();
        let cause = bad.error.within_line();
        self.write([line.as_str(), &cause].into_iter().chain(&bad.record))
    }

    pub fn report(&self) {
        if self.count > 0 {
            let (rows, path) = (console::counted(self.count, "row"), self.path.display());
            console::warn(format_args!("{rows} could not be read; see {path}"));
        }
    }

    fn write<'a>(&mut self, cells: impl Iterator<Item = &'a str>) -> Result<()> {
        let written = self.csv.write_record(cells.map(|cell| as_text(cell).into_owned()));
        written
            .and_then(|()| Ok(self.csv.flush()?))
            .with_context(|| files::cannot_write(&self.path))
    }
}
