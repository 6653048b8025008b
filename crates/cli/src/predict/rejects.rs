//! The file of rows that could not be read.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use crate::reader::Reader;
use crate::results::{Writer, as_text};
use crate::rows::BadRow;
use crate::{console, files};

/// Counts the unreadable rows, and lists them if there is a file for that.
///
/// Each line holds a row's line number, its problem, and its cells.
pub struct Rejects {
    file: Option<(PathBuf, Writer)>,
    count: u64,
    first: Option<String>,
}

impl Rejects {
    /// Starts a file with the header and the delimiter of `rows`.
    pub fn new(path: Option<&Path>, rows: &Reader) -> Result<Self> {
        let mut rejects = Self { file: None, count: 0, first: None };
        if let Some(path) = path {
            let writer = Writer::new(
                files::create(path)?,
                &path.display().to_string(),
                rows.layout().delimiter,
            );
            rejects.file = Some((path.to_owned(), writer));
        }
        let header = rows.names_in_bad_rows();
        rejects.write(["rejected_line", "rejected_because"].into_iter().chain(&header))?;
        Ok(rejects)
    }

    pub fn add(&mut self, bad: &BadRow) -> Result<()> {
        self.count += 1;
        self.first.get_or_insert_with(|| bad.error.to_string());
        let line = bad.error.line.unwrap_or_default().to_string();
        let cause = bad.error.within_line();
        self.write([line.as_str(), &cause].into_iter().chain(&bad.record))
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn report(&self) {
        if let Some((path, _)) = self.file.as_ref().filter(|_| self.count > 0) {
            let (rows, path) = (console::counted(self.count, "row"), path.display());
            console::warn(format_args!("{rows} could not be read; see {path}"));
        }
    }

    /// Fails if there was an unreadable row, and no file to list it in.
    pub fn expect_listed(&self) -> Result<()> {
        let Some(first) = self.first.as_ref().filter(|_| self.file.is_none()) else {
            return Ok(());
        };
        let rows = console::counted(self.count, "row");
        bail!(
            "{rows} could not be read, and got no result (--rejects accepts that); the first is {first}"
        )
    }

    fn write<'a>(&mut self, cells: impl Iterator<Item = &'a str>) -> Result<()> {
        let Some((_, writer)) = &mut self.file else { return Ok(()) };
        let written = writer.write(&Vec::from_iter(cells.map(|cell| as_text(cell).into_owned())));
        // Unlike the results' reader, this one may not leave early: the run would pass for done.
        written.map_err(|error| anyhow!("--rejects: {error}"))
    }
}
