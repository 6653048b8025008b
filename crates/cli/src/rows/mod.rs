//! Reads rows from CSV as people and spreadsheets save it, one at a time.
//!
//! A file that can be read in two ways is an error that names the place and the cause: a wrong
//! guess would score a different row, and nobody would notice.

mod cell;
mod error;
mod header;
mod number;
mod records;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use csv::StringRecord;
use encoding_rs::Encoding;
use silentwood::{Schema, Unseen};

pub use self::cell::tidy;
use self::cell::{Cell, Parser};
pub use self::error::{Error, Excerpt, Problem, list};
use self::header::Layout;
pub use self::number::Mark;
use self::number::Notation;
use self::records::{Record, Records, Source};

/// How far ahead to look for a number that tells what `1,234` means, in rows and in bytes.
const LOOK_AHEAD: (usize, usize) = (1000, 16 << 20);
/// How many warnings about single lines are given before the rest are dropped.
const LINE_WARNINGS: usize = 10;
/// How spreadsheets label a row of totals.
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// The columns to take from a file.
#[derive(Clone, Debug)]
pub struct Request {
    /// The columns to read as numbers, in the order of a row's cells.
    pub columns: Vec<Column>,
    /// How to find them.
    pub matching: Matching,
    /// More columns, whose cells follow. They always go by name, and may be absent.
    pub optional: Vec<Column>,
    /// A column to copy as it is, such as an identifier.
    pub text: Option<String>,
}

/// A column to read as a number.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name in the header.
    pub name: String,
    /// The name of each category code. Empty if the cells are numbers.
    pub categories: Vec<String>,
    /// Whether an unknown category is a missing value, and not an error.
    pub unseen_is_missing: bool,
}

/// How columns are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    /// The header names every column.
    ByName,
    /// Columns go by position, unless the header happens to name them all.
    ByPosition,
}

/// What the user has said about a file's form.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Reading CSV")]
pub struct Dialect {
    /// The decimal mark, where numbers such as 1,234 leave it open
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Mark>,
    /// Whether the file has a header; without one, columns go by position
    #[arg(long, value_name = "yes|no", hide_possible_values = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub header: Option<bool>,
    /// A column that a model without names must not take for a feature; may be repeated
    #[arg(long, value_name = "COLUMN")]
    pub ignore: Vec<String>,
    /// The encoding of a file without a byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Categorical columns hold the model's codes, not category names
    #[arg(long)]
    pub category_codes: bool,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as utf-8, windows-1252, shift_jis or utf-16le")
}

/// A row that was read. It is the client's secret, so it has no `Debug`.
pub struct Row {
    /// The line on which it starts, from 1.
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

/// The rows of one file. An outer error ends it.
pub struct Rows {
    file: String,
    records: Records,
    layout: Layout,
    request: Request,
    parsers: Vec<Parser>,
    notation: Notation,
    ahead: VecDeque<Result<Record, Error>>,
    ahead_bytes: usize,
    ended: bool,
    skips_empty_rows: bool,
    warn: Box<dyn FnMut(String) + Send>,
    line_warnings: usize,
    warned_of_unseen: Vec<bool>,
}

impl Request {
    /// The features of a model, and a text column.
    pub fn features(schema: &Schema, text: Option<&str>) -> Self {
        let columns = schema.features.iter().map(|feature| {
            let categories = feature.categories.as_ref();
            Column {
                name: feature.name.clone(),
                categories: categories.map(|known| known.names.clone()).unwrap_or_default(),
                unseen_is_missing: categories.is_some_and(|known| known.unseen == Unseen::Missing),
            }
        });
        Self {
            columns: columns.collect(),
            matching: if schema.named { Matching::ByName } else { Matching::ByPosition },
            optional: Vec::new(),
            text: text.map(str::to_owned),
        }
    }
}

impl Column {
    /// A column of numbers.
    pub fn numeric(name: impl Into<String>) -> Self {
        Self { name: name.into(), categories: Vec::new(), unseen_is_missing: false }
    }

    /// A column of a model's classes.
    pub fn classes(name: impl Into<String>, schema: &Schema) -> Self {
        Self { categories: schema.output.classes.clone(), ..Self::numeric(name) }
    }
}

impl Rows {
    /// Opens a file, or standard input for `-`, and reads up to its header.
    pub fn open(
        path: &Path,
        request: Request,
        dialect: &Dialect,
        warn: impl FnMut(String) + Send + 'static,
    ) -> Result<Self, Error> {
        if path == Path::new("-") {
            return Self::new("standard input", io::stdin(), request, dialect, warn);
        }
        let name = path.display().to_string();
        match File::open(path) {
            Ok(file) => Self::new(&name, file, request, dialect, warn),
            Err(error) => Err(Error::of_file(Problem::Io(error)).within(&name)),
        }
    }

    /// Reads `input` up to its header. Messages call it `file`.
    pub fn new(
        file: &str,
        input: impl Read + Send + 'static,
        request: Request,
        dialect: &Dialect,
        mut warn: impl FnMut(String) + Send + 'static,
    ) -> Result<Self, Error> {
        let parser = |column| Parser::new(column, dialect.category_codes);
        let mut parsers: Vec<_> = request.columns.iter().map(parser).collect();
        let mut source = Source::new(input, dialect.encoding);
        let layout = header::find(&mut source, &request, &parsers, dialect)
            .map_err(|error| error.within(file))?;
        parsers.extend(request.optional.iter().map(|column| Parser::new(column, false)));
        for note in layout.notes(request.columns.len()) {
            warn(format!("{file}: {note}"));
        }
        Ok(Self {
            file: file.to_owned(),
            records: Records::new(source, layout.delimiter),
            notation: Notation::new(dialect.decimal, layout.delimiter),
            warned_of_unseen: vec![false; parsers.len()],
            layout,
            request,
            parsers,
            ahead: VecDeque::new(),
            ahead_bytes: 0,
            ended: false,
            skips_empty_rows: false,
            warn: Box::new(warn),
            line_warnings: 0,
        })
    }

    /// Skips rows of separators only, which mean nothing in a file of labels or results.
    pub fn skipping_empty_rows(self) -> Self {
        Self { skips_empty_rows: true, ..self }
    }

    /// The header as it stands in the file.
    pub fn header(&self) -> Option<&StringRecord> {
        self.layout.header.as_ref()
    }

    /// The byte that separates cells.
    pub fn delimiter(&self) -> u8 {
        self.layout.delimiter
    }

    /// Whether the file has the column of a row's cell with this index.
    pub fn has_column(&self, index: usize) -> bool {
        self.layout.places[index].is_some()
    }

    /// The names in the header that the request did not ask for.
    pub fn unused_names(&self) -> impl Iterator<Item = &str> {
        let names = self.header().into_iter().flatten().enumerate();
        let unused = |place| !self.layout.places.contains(&place) && self.layout.text != place;
        names.filter(move |(place, _)| unused(Some(*place))).map(|(_, name)| cell::bare(name))
    }

    /// Queues one more record, and learns from it how the file writes numbers.
    fn read_ahead(&mut self) -> bool {
        if self.ended {
            return false;
        }
        let Some(next) = self.records.next().transpose() else {
            self.ended = true;
            return false;
        };
        match &next {
            Ok(record) if record.cells.len() == self.layout.width => {
                let columns = self.parsers.iter().zip(&self.layout.places);
                let numeric = columns.filter(|(parser, _)| parser.is_numeric());
                let cells = numeric.filter_map(|(_, place)| record.cells.get((*place)?));
                self.notation.observe(cells);
            }
            Ok(_) => {}
            Err(_) => self.ended = true,
        }
        self.ahead_bytes += next.as_ref().map_or(0, Record::memory);
        self.ahead.push_back(next);
        true
    }

    fn next_record(&mut self) -> Option<Result<Record, Error>> {
        if self.ahead.is_empty() {
            self.read_ahead();
        }
        let next = self.ahead.pop_front()?;
        self.ahead_bytes -= next.as_ref().map_or(0, Record::memory);
        Some(next)
    }

    fn row(&mut self, record: &Record) -> Result<Row, Error> {
        let Record { line, cells, .. } = record;
        if record.is_empty() {
            self.warn_of_line(*line, "no values, so it counts as a row of missing values");
            let cells = vec![f64::NAN; self.parsers.len()];
            return Ok(Row { line: *line, cells, text: self.layout.text.map(|_| String::new()) });
        }
        self.layout.check_width(record)?;
        if TOTALS.iter().any(|word| word.eq_ignore_ascii_case(cells[0].trim()))
            && !self.layout.places.contains(&Some(0))
        {
            self.warn_of_line(*line, "this looks like a row of totals, but counts as a row");
        }
        let text = self.text(record);
        if let Some(place) = self.layout.text
            && cell::is_garbled(&cells[place])
        {
            return Err(self.layout.error(*line, place, Problem::Encoding));
        }
        let cells = (0..self.parsers.len()).map(|column| self.cell(record, column));
        Ok(Row { line: *line, cells: cells.collect::<Result<_, _>>()?, text })
    }

    fn text(&self, record: &Record) -> Option<String> {
        let place = self.layout.text.filter(|_| record.cells.len() == self.layout.width)?;
        Some(record.cells[place].to_owned())
    }

    fn cell(&mut self, record: &Record, column: usize) -> Result<f64, Error> {
        let Some(place) = self.layout.places[column] else { return Ok(f64::NAN) };
        let read = |rows: &Self| rows.parsers[column].read(&record.cells[place], &rows.notation);
        let mut cell = read(self);
        if matches!(cell, Err(Problem::AmbiguousNumber { .. })) {
            while self.notation.is_open()
                && self.ahead.len() < LOOK_AHEAD.0
                && self.ahead_bytes < LOOK_AHEAD.1
                && self.read_ahead()
            {}
            cell = read(self);
        }
        match cell.map_err(|problem| self.layout.error(record.line, place, problem))? {
            Cell::Value(value) => Ok(value),
            Cell::Unseen => {
                if !std::mem::replace(&mut self.warned_of_unseen[column], true) {
                    let note = self.layout.error(record.line, place, Problem::UnseenIsMissing);
                    (self.warn)(note.within(&self.file).to_string());
                }
                Ok(f64::NAN)
            }
        }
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

impl Iterator for Rows {
    type Item = Result<Result<Row, BadRow>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = loop {
            let record = match self.next_record()? {
                Ok(record) => record,
                Err(error) => return Some(Err(error.within(&self.file))),
            };
            if Some(&record.cells) == self.header() {
                self.warn_of_line(record.line, "skipped, as it repeats the header");
            } else if self.skips_empty_rows && record.is_empty() {
                self.warn_of_line(record.line, "skipped, as it has no values");
            } else {
                break record;
            }
        };
        // A spreadsheet saves an empty cell of a single column as a blank line.
        if self.layout.width == 1 && record.follows_blank {
            let warning = "skipped the blank line above; write NA for a missing value";
            self.warn_of_line(record.line, warning);
        }
        Some(match self.row(&record) {
            Ok(row) => Ok(Ok(row)),
            // The rows below it would be read under the wrong names.
            Err(_) if header::names_all(&record.cells, &self.request) => {
                self.ended = true;
                self.ahead.clear();
                Err(Error::of_line(record.line, Problem::SecondHeader).within(&self.file))
            }
            Err(error) => {
                let text = self.text(&record);
                Ok(Err(BadRow { error: error.within(&self.file), record: record.cells, text }))
            }
        })
    }
}

#[cfg(test)]
mod tests;
