//! Which cell of a row is which, once the table is found.

use csv::StringRecord;

use super::error::{Error, Problem};
use super::records::Record;
use super::text::{bare, find};

/// Where a request's columns are in a file.
#[derive(Clone, Default)]
pub struct Layout {
    pub delimiter: u8,
    pub header: Option<StringRecord>,
    /// The number of cells in each row.
    pub width: usize,
    /// The place of each requested column in a row.
    pub places: Vec<Option<usize>>,
    pub text: Option<usize>,
    /// Set where columns go by position: the number of cells before a trailing separator.
    pub positions_end: Option<usize>,
    /// The table's first line, or 0 in a file without lines.
    pub line: u64,
    /// Whether lines other than comments were skipped above it.
    pub has_title: bool,
}

impl Layout {
    /// For a file in which no table was found, and whose records are only counted.
    pub fn unknown(delimiter: u8) -> Self {
        Self { delimiter, ..Self::default() }
    }

    /// Whether the file has the column of a row's cell with this index.
    pub fn has_column(&self, index: usize) -> bool {
        self.places[index].is_some()
    }

    /// The names in the header.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.header.iter().flatten().map(bare)
    }

    /// Whether the request asked for the column at `place`.
    pub fn uses(&self, place: usize) -> bool {
        self.places.contains(&Some(place)) || self.text == Some(place)
    }

    /// What the user should know about how the file is being read.
    pub fn notes(&self, features: usize) -> Vec<String> {
        let mut notes = Vec::new();
        if self.has_title {
            notes.push(format!(
                "skipped the text above the table, which starts on line {}",
                self.line
            ));
        }
        if self.positions_end.is_some() {
            let first = if self.header.is_some() { "the header" } else { "the first row" };
            let line = format!("; line {} is taken as {first}", self.line);
            notes.push(format!(
                "columns are matched to the model's {features} features by position, not by name{}",
                if self.line > 0 { &line } else { "" },
            ));
        }
        notes
    }

    /// Whether `cells` name the used columns again, in any order. It goes by the file's own names:
    /// a server could make its names slow to compare.
    pub fn is_header_again(&self, cells: &StringRecord) -> bool {
        let Some(header) = &self.header else { return false };
        let used = self.places.iter().flatten().map(|&place| bare(&header[place]));
        let count = used.clone().count();
        count > 0 && find(cells, used).count() == count
    }

    /// Refuses a row whose cells may have shifted. `is_first` holds until a row has fitted.
    pub(super) fn check_width(&self, record: &Record, is_first: bool) -> Result<(), Error> {
        let (found, expected) = (record.cells.len(), self.width);
        if found < expected {
            return Err(self.error(record.line, found, Problem::ShortRow { found, expected }));
        }
        if is_first && self.header.is_some() && found == expected + 1 {
            return Err(self.error(record.line, expected, Problem::RowNames));
        }
        let expected = self.positions_end.unwrap_or(expected);
        if found > self.width || record.cells.iter().skip(expected).any(|c| !bare(c).is_empty()) {
            return Err(self.error(record.line, expected, Problem::LongRow { found, expected }));
        }
        Ok(())
    }

    /// An error in the cell at `place`.
    pub fn error(&self, line: u64, place: usize, problem: Problem) -> Error {
        let name = self.header.as_ref().and_then(|header| header.get(place));
        Error::of_cell(line, place, name, problem)
    }
}
