//! Continues the output of an interrupted run.
//!
//! The output has one line per row, so its length says where to go on. To notice other rows or
//! another model, every identifier is compared, and the last finished row is scored again. The
//! file is not touched until all of that agrees.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use csv::ByteRecord;

use crate::files;
use crate::results::{Format, agree};

/// The whole lines of an earlier output.
#[derive(Default)]
pub struct Finished {
    path: PathBuf,
    /// Placed at the next line to compare. `None` if there is no header yet.
    lines: Option<csv::Reader<File>>,
    rows: u64,
    compared: u64,
    /// The last row that has results.
    last_scored: Option<u64>,
    /// Where a line starts that the interruption cut short.
    partial_line: Option<u64>,
    ids: usize,
}

impl Finished {
    /// Reads the output at `path`, if there is one.
    pub fn read(path: &Path, format: &Format) -> Result<Self> {
        let ids = usize::from(format.has_id());
        let mut finished = Self { path: path.to_owned(), ids, ..Self::default() };
        match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            file => file.map_err(Into::into).and_then(|file| finished.count(file, format)),
        }
        .with_context(|| format!("cannot resume {}", path.display()))?;
        Ok(finished)
    }

    /// Whether there is nothing to continue.
    pub fn is_new(&self) -> bool {
        self.lines.is_none()
    }

    /// Tells by its index whether a row must be scored.
    pub fn needs_scoring(&self) -> impl Fn(u64) -> bool + use<> {
        let (rows, last_scored) = (self.rows, self.last_scored);
        move |index| index >= rows || Some(index) == last_scored
    }

    /// Whether the output already has the next row's line. It is an error if it has another.
    pub fn covers(&mut self, line: &[String], is_rejected: bool) -> Result<bool> {
        let Some(lines) = self.lines.as_mut().filter(|_| self.compared < self.rows) else {
            self.drop_partial_line()?;
            return Ok(false);
        };
        let mut old = ByteRecord::new();
        lines.read_byte_record(&mut old)?;
        let old: Vec<_> = old.iter().map(String::from_utf8_lossy).collect();
        let same = |(old, new): (&std::borrow::Cow<str>, &String)| match (old.parse(), new.parse())
        {
            (Ok(old), Ok(new)) => agree(new, old),
            _ => old == new,
        };
        let fits = old.len() == line.len()
            && old[..self.ids] == line[..self.ids]
            && old[self.ids].is_empty() == is_rejected
            && (Some(self.compared) != self.last_scored || old.iter().zip(line).all(same));
        self.compared += 1;
        ensure!(fits, self.differs(&format!("its row {} differs from this run's", self.compared)));
        Ok(true)
    }

    /// Checks that the input was no shorter than the output.
    pub fn expect_end(&self) -> Result<()> {
        let is_used_up = self.compared == self.rows && self.partial_line.is_none();
        ensure!(is_used_up, self.differs("it has more rows than the input"));
        Ok(())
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

    fn differs(&self, how: &str) -> anyhow::Error {
        let path = self.path.display();
        anyhow!("cannot resume {path}: {how}; use the same rows and model, or another --output")
    }
}
