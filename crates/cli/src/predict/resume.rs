//! Continues the output of an interrupted run.
//!
//! The output has one line per row, so its length says where to go on. To notice other rows or
//! another model, its [`Origin`] and every identifier are compared, and the last finished row is
//! scored again. The file is not touched until all of that agrees.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use csv::ByteRecord;

use super::origin::Origin;
use super::rejects::Rejects;
use crate::files;
use crate::results::{Format, agree};
use crate::rows::Line;

const MORE_ROWS: &str = "it has more rows than the input";

/// The whole lines of an earlier output.
#[derive(Default)]
pub struct Finished {
    path: PathBuf,
    /// Placed at the next line to compare. `None` if there is no header yet.
    lines: Option<csv::Reader<File>>,
    rows: u64,
    /// The last row that has results.
    last_scored: Option<u64>,
    /// Where a line starts that the interruption cut short.
    partial_line: Option<u64>,
    ids: usize,
    /// The line of the row that is being scored again.
    awaited: Option<Vec<String>>,
    /// Why the output cannot be continued, where the server must not see the run stop for it.
    refusal: Option<anyhow::Error>,
}

/// Which mismatches may stop a run at once.
#[derive(Clone, Copy, PartialEq)]
pub enum Stops {
    /// There is no server.
    Always,
    /// A server decides what is readable and what a score is, but not what the identifiers are.
    ForOtherRows,
    /// It has a say in which line is the first row, too.
    Never,
}

impl Finished {
    /// Reads the output at `path`, if there is one.
    pub fn read(path: &Path, format: &Format, origin: &Origin) -> Result<Self> {
        let ids = usize::from(format.has_id());
        let mut finished = Self { path: path.to_owned(), ids, ..Self::default() };
        match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            file => file.map_err(Into::into).and_then(|file| finished.count(file, format)),
        }
        .and_then(|()| if finished.rows > 0 { origin.check(path) } else { Ok(()) })
        .with_context(|| format!("cannot resume {}", path.display()))?;
        Ok(finished)
    }

    /// Whether there is nothing to continue.
    pub fn is_new(&self) -> bool {
        self.lines.is_none()
    }

    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Takes the finished rows from `input`, and returns what to send before the rest of it.
    pub fn skip(
        &mut self,
        input: &mut impl Iterator<Item = Result<Line>>,
        format: &Format,
        rejects: &mut Rejects,
        stops: Stops,
    ) -> Result<Vec<Line>> {
        let Some(mut lines) = self.lines.take().filter(|_| self.rows > 0) else {
            return Ok(Vec::new());
        };
        // One row is sent for the check, even if none was readable.
        let (mut first, mut old, mut index) = (vec![Line::Padding], ByteRecord::new(), 0);
        while index < self.rows {
            let (id, row) = match input.next().transpose() {
                Ok(Some(Line::Padding)) => {
                    first.push(Line::Padding);
                    continue;
                }
                Ok(Some(Line::Void)) => {
                    index += 1;
                    continue;
                }
                Ok(Some(Line::Row(row))) => (row.text.clone(), Some(row)),
                Ok(Some(Line::Bad(bad))) => rejects.add(&bad).map(|()| (bad.text, None))?,
                end => {
                    let error = end.err().unwrap_or_else(|| self.differs(MORE_ROWS));
                    self.refuse(error, stops != Stops::Never)?;
                    break;
                }
            };
            lines.read_byte_record(&mut old)?;
            let old: Vec<_> =
                old.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
            let blank = format.line(id.as_deref(), None);
            if old.len() != blank.len() || old[..self.ids] != blank[..self.ids] {
                self.refuse(self.row_differs(index), stops != Stops::Never)?;
            } else if old[self.ids].is_empty() != row.is_none() {
                self.refuse(self.row_differs(index), stops == Stops::Always)?;
            } else if let Some(row) = row.filter(|_| Some(index) == self.last_scored) {
                (first[0], self.awaited) = (Line::Row(row), Some(old));
            }
            index += 1;
        }
        Ok(first)
    }

    /// Whether the line of the next result is to be written. If so, there is room for it.
    pub fn admits(&mut self, line: &[String], stops: Stops) -> Result<bool> {
        let Some(old) = self.awaited.take() else {
            let admits = self.refusal.is_none();
            return if admits { self.drop_partial_line().map(|()| true) } else { Ok(false) };
        };
        let same = |(old, new): (&String, &String)| match (old.parse(), new.parse()) {
            (Ok(old), Ok(new)) => agree(new, old),
            _ => old == new,
        };
        if !old.iter().zip(line).all(same) {
            let error = self.row_differs(self.last_scored.unwrap_or_default());
            self.refuse(error, stops == Stops::Always)?;
        }
        Ok(false)
    }

    /// Reports what had to wait, and checks that the input was no shorter than the output.
    pub fn end(mut self) -> Result<()> {
        match self.refusal.take() {
            Some(error) => Err(error),
            None if self.partial_line.is_some() => Err(self.differs(MORE_ROWS)),
            None => Ok(()),
        }
    }

    /// Makes room for the next line.
    pub fn drop_partial_line(&mut self) -> Result<()> {
        let Some(length) = self.partial_line.take() else { return Ok(()) };
        let file = File::options().write(true).open(&self.path);
        file.and_then(|file| file.set_len(length)).with_context(|| files::cannot_write(&self.path))
    }

    fn count(&mut self, mut file: File, format: &Format) -> Result<()> {
        let length = file.metadata()?.len();
        let mut last = [b'\n'];
        if length > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
            file.rewind()?;
        }
        let header = format.header();
        let mut lines =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(file);
        let (mut line, mut first_row) = (ByteRecord::new(), None);
        while lines.read_byte_record(&mut line)? {
            let end = lines.position().clone();
            let is_partial = end.byte() == length && (last != *b"\n" || line.len() < header.len());
            let is_header = match is_partial {
                true => header.concat().as_bytes().starts_with(line.as_slice()),
                false => line == header,
            };
            ensure!(
                first_row.is_some() || is_header,
                "its columns are not this run's; use the same model and --id, or another --output"
            );
            if is_partial {
                self.partial_line = line.position().map(csv::Position::byte);
            } else if first_row.is_none() {
                first_row = Some(end);
            } else {
                if line.get(self.ids).is_some_and(|cell| !cell.is_empty()) {
                    self.last_scored = Some(self.rows);
                }
                self.rows += 1;
            }
        }
        if let Some(first_row) = first_row {
            lines.seek(first_row)?;
            self.lines = Some(lines);
        }
        Ok(())
    }

    fn refuse(&mut self, error: anyhow::Error, at_once: bool) -> Result<()> {
        if at_once {
            return Err(error);
        }
        self.refusal.get_or_insert(error);
        Ok(())
    }

    fn row_differs(&self, index: u64) -> anyhow::Error {
        self.differs(&format!("its row {} differs from this run's", index + 1))
    }

    fn differs(&self, how: &str) -> anyhow::Error {
        let path = self.path.display();
        anyhow!("cannot resume {path}: {how}; use the same rows and model, or another --output")
    }
}
