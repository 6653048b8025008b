//! Reads rows from CSV as people and spreadsheets save it, one at a time.
//!
//! A file that can be read in two ways is an error that names the place and the cause: a wrong
//! guess would score a different row, and nobody would notice.

mod ahead;
mod caution;
mod error;
mod header;
mod input;
mod layout;
mod records;
mod request;
mod text;

use csv::StringRecord;
use silentwood::binding::{Cell, Notation, Spelling};

use self::ahead::Ahead;
use self::caution::Caution;
pub use self::error::{Error, Problem};
pub use self::header::of_names as layout_of_names;
pub use self::input::Input;
pub use self::layout::Layout;
use self::records::{Record, Records, Source};
pub use self::request::{Dialect, Matching, Request, classes};

/// How many warnings about single lines are given before the rest are dropped.
const LINE_WARNINGS: usize = 10;
/// How spreadsheets label a row of totals.
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// A row that was read. It is the client's secret, so it has no `Debug`.
pub struct Row {
    /// The line on which it starts, from 1. In a file without lines, its own number.
    pub line: u64,
    /// One number per requested column, with NaN for a missing one.
    pub cells: Vec<f64>,
    /// The text column, if there is one.
    pub text: Option<String>,
}

/// A row that could not be read. The rows after it still can.
pub struct BadRow {
    /// Where and why.
    pub error: Error,
    /// Its cells as they stand in the file.
    pub record: StringRecord,
    /// The text column, if the row's cells line up with the header.
    pub text: Option<String>,
}

/// What stands for one row on the way to a server. How many there are follows from the file alone.
pub enum Line {
    Row(Row),
    Bad(BadRow),
    /// A title or header that, for all that its form shows, could have been a row.
    Padding,
    /// A line of a file that has [failed](Rows::failure).
    Void,
}

/// The rows of one file. An outer error ends it.
pub struct Rows {
    file: String,
    ahead: Ahead,
    layout: Layout,
    request: Request,
    notation: Notation,
    has_fitted: bool,
    skips_empty_rows: bool,
    is_for_server: bool,
    /// The lines of padding that are still owed, if the header could have been a row.
    padding: Option<usize>,
    failure: Option<Error>,
    warn: Box<dyn FnMut(String) + Send>,
    line_warnings: usize,
    warned_of_column: Vec<bool>,
}

/// The [`Line`]s of a file. Its size hint tells whether the next is at hand.
pub struct Lines(pub Rows);

/// An identifier without the differences that nobody sees.
#[cfg(feature = "federated")]
pub fn tidy(id: &str) -> String {
    silentwood::binding::tidy(text::unquoted(id))
}

/// Whether a column with this name holds the row numbers of pandas or R.
#[cfg(feature = "federated")]
pub fn is_index_name(name: &str) -> bool {
    name.is_empty() || name.starts_with("Unnamed: ") || name.starts_with(header::PANDAS_INDEX)
}

impl Rows {
    /// Reads `input` up to its header.
    pub fn new(
        input: Input,
        request: Request,
        dialect: &Dialect,
        mut warn: impl FnMut(String) + Send + 'static,
    ) -> Result<Self, Error> {
        let Input { name: file, bytes, is_live, is_for_server } = input;
        let source = Source::new(bytes, is_live, dialect.encoding);
        let mut source = source.map_err(|error| error.within(&file))?;
        let mut caution = is_for_server.then(Caution::default);
        let found = header::find(&mut source, &request, dialect, caution.as_mut());
        let padding = caution.and_then(|caution| caution.padding);
        let (layout, failure) = match (found.map_err(|error| error.within(&file)), padding) {
            (Ok(layout), _) => (layout, None),
            (Err(error), Some(padding)) => (Layout::unknown(padding.delimiter), Some(error)),
            (Err(error), None) => return Err(error),
        };
        for note in layout.notes(request.columns.len()) {
            warn(format!("{file}: {note}"));
        }
        Ok(Self {
            file,
            ahead: Ahead::new(Records::new(source, layout.delimiter), dialect.decimal.is_none()),
            notation: Notation::new(dialect.decimal, layout.delimiter),
            warned_of_column: vec![false; layout.places.len()],
            layout,
            request,
            has_fitted: false,
            skips_empty_rows: false,
            is_for_server,
            padding: padding.map(|padding| padding.lines),
            failure,
            warn: Box::new(warn),
            line_warnings: 0,
        })
    }

    /// Skips rows of separators only, which mean nothing in a file of labels or results.
    pub fn skipping_empty_rows(self) -> Self {
        Self { skips_empty_rows: true, ..self }
    }

    /// Where the requested columns are.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Why no more rows can be read, if the end of the file must pass before that is an error.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// Whether the request had a say in which line is the first row.
    pub fn is_padded(&self) -> bool {
        self.padding.is_some()
    }

    fn next_line(&mut self) -> Option<Result<Line, Error>> {
        if let Some(lines @ 1..) = &mut self.padding {
            *lines -= 1;
            return Some(Ok(Line::Padding));
        }
        let record = loop {
            let record = match self.next_record() {
                None => return self.failure.take().map(Err),
                Some(Err(error)) => {
                    return Some(Err(self.failure.take().unwrap_or(error.within(&self.file))));
                }
                Some(Ok(record)) => record,
            };
            let Some(reason) = self.reason_to_skip(&record) else { break record };
            self.warn_of_line(record.line, reason);
            if self.is_padded() {
                return Some(Ok(Line::Padding));
            }
        };
        if self.failure.is_some() {
            return Some(Ok(Line::Void));
        }
        // A spreadsheet saves an empty cell of a single column as a blank line.
        if self.layout.width == 1 && record.follows_blank {
            let warning = "skipped the blank line above; write NA for a missing value";
            self.warn_of_line(record.line, warning);
        }
        // For every row if a server is watching, or an unreadable one would take longer.
        let is_header = || self.layout.is_header_again(&record.cells);
        let is_known_header = self.is_for_server.then(is_header);
        Some(Ok(match self.row(&record) {
            Ok(row) => Line::Row(row),
            // The rows below it would be read under the wrong names.
            Err(_)
                if is_known_header
                    .unwrap_or_else(|| self.layout.is_header_again(&record.cells)) =>
            {
                let error = Error::of_line(record.line, Problem::SecondHeader).within(&self.file);
                if self.is_for_server {
                    (self.warn)(error.to_string());
                }
                self.failure = Some(error);
                Line::Void
            }
            Err(error) => {
                let text = self.text(&record);
                Line::Bad(BadRow { error: error.within(&self.file), record: record.cells, text })
            }
        }))
    }

    /// Takes a record, and learns from those ahead how the file writes numbers.
    fn next_record(&mut self) -> Option<Result<Record, Error>> {
        let Self { ahead, layout, request, notation, .. } = self;
        ahead.next(|record| {
            if record.cells.len() == layout.width {
                let columns = request.columns.iter().chain(&request.optional).zip(&layout.places);
                let numeric = columns.filter(|(column, _)| column.is_numeric());
                let cells = numeric.filter_map(|(_, place)| record.cells.get((*place)?));
                notation.observe(cells.map(text::bare));
            }
        })
    }

    fn reason_to_skip(&self, record: &Record) -> Option<&'static str> {
        if Some(&record.cells) == self.layout.header.as_ref() {
            return Some("skipped, as it repeats the header");
        }
        (self.skips_empty_rows && record.is_empty()).then_some("skipped, as it has no values")
    }

    fn row(&mut self, record: &Record) -> Result<Row, Error> {
        let Record { line, cells, .. } = record;
        let mut text = self.text(record);
        if record.is_empty() {
            self.warn_of_line(*line, "no values, so it counts as a row of missing values");
            text = self.layout.text.map(|_| String::new());
        } else {
            self.layout.check_width(record, !self.has_fitted)?;
            self.has_fitted = true;
            if TOTALS.iter().any(|word| word.eq_ignore_ascii_case(cells[0].trim()))
                && !self.layout.places.contains(&Some(0))
            {
                self.warn_of_line(*line, "this looks like a row of totals, but counts as a row");
            }
            if let Some(place) = self.layout.text {
                self.check_text(record, place)?;
            }
        }
        // No early end, whose speed would tell a server which cell was unreadable.
        let is_empty = record.is_empty();
        let cells: Vec<_> =
            (0..self.layout.places.len()).map(|index| self.cell(record, index, is_empty)).collect();
        Ok(Row { line: *line, cells: cells.into_iter().collect::<Result<_, _>>()?, text })
    }

    fn text(&self, record: &Record) -> Option<String> {
        let place = self.layout.text.filter(|_| record.cells.len() == self.layout.width)?;
        Some(record.cells[place].to_owned())
    }

    /// Refuses text that is not what its writer meant.
    fn check_text(&self, record: &Record, place: usize) -> Result<(), Error> {
        let problem = if text::is_garbled(&record.cells[place]) {
            Problem::Encoding
        } else if record.has_stray_quote(place) {
            Problem::StrayQuote
        } else {
            return Ok(());
        };
        Err(self.layout.error(record.line, place, problem))
    }

    fn cell(&mut self, record: &Record, index: usize, is_empty_row: bool) -> Result<f64, Error> {
        let Some(place) = self.layout.places[index] else { return Ok(f64::NAN) };
        let cell = match is_empty_row {
            true => Cell::Missing,
            false => Cell::Text(text::unquoted(&record.cells[place])),
        };
        let reading = self.request.column(index).read(cell, &Spelling::of_files(self.notation));
        if !is_empty_row && reading.as_ref().map_or(true, |reading| reading.is_unseen) {
            self.check_text(record, place)?;
        }
        let error = |problem| self.layout.error(record.line, place, problem);
        let reading = reading.map_err(|problem| error(Problem::Cell(problem)))?;
        let doubt = match cell {
            _ if reading.is_unseen && reading.value.is_nan() => Some(Problem::UnseenIsMissing),
            Cell::Text(text)
                if self.request.column(index).is_hashed() && text::is_odd_integer(text) =>
            {
                Some(Problem::IntegerAsText)
            }
            _ => None,
        };
        if let Some(doubt) = doubt.filter(|_| !self.warned_of_column[index]) {
            let note = error(doubt).within(&self.file);
            self.warned_of_column[index] = true;
            (self.warn)(note.to_string());
        }
        Ok(reading.value)
    }

    fn warn_of_line(&mut self, line: u64, warning: &str) {
        self.line_warnings += 1;
        if self.line_warnings <= LINE_WARNINGS {
            (self.warn)(format!("{}, line {line}: {warning}", self.file));
        } else if self.line_warnings == LINE_WARNINGS + 1 {
            (self.warn)(format!("{}: further warnings about lines are not shown", self.file));
        }
    }
}

/// For rows that are not sent, so a failure need not wait.
impl Iterator for Rows {
    type Item = Result<Result<Row, BadRow>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(error) = self.failure.take() {
                self.ahead.close();
                return Some(Err(error));
            }
            match self.next_line()? {
                Ok(Line::Row(row)) => return Some(Ok(Ok(row))),
                Ok(Line::Bad(bad)) => return Some(Ok(Err(bad))),
                Ok(Line::Padding | Line::Void) => {}
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

impl Iterator for Lines {
    type Item = Result<Line, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.0.is_for_server {
            true => self.0.next_line(),
            false => Some(self.0.next()?.map(|row| row.map_or_else(Line::Bad, Line::Row))),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let rows = &self.0;
        let is_line = |record| rows.is_padded() || rows.reason_to_skip(record).is_none();
        (rows.padding.unwrap_or(0) + usize::from(rows.ahead.at_hand().is_some_and(is_line)), None)
    }
}

#[cfg(test)]
mod tests;
