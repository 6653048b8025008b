//! What can be wrong with a file of rows, and where.

use std::fmt;

use silentwood::binding::{self, Excerpt};

/// A problem and its place.
#[derive(Debug)]
pub struct Error {
    file: String,
    /// The line, from 1, if the problem has one.
    pub line: Option<u64>,
    /// Whether `line` is the number of a row.
    counts_rows: bool,
    /// The column's number, from 1, and its name if the file has a header.
    pub column: Option<(usize, Option<Excerpt>)>,
    /// The cause.
    pub problem: Box<Problem>,
}

/// The cause of an error. Each message ends with the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot read the file: {0}")]
    Io(std::io::Error),
    #[error("the file has no table; expected CSV with a header and a line per row")]
    Empty,
    #[error("the file is not CSV, but {kind}; {remedy}")]
    Binary { kind: &'static str, remedy: &'static str },
    #[error(
        "spaces separate the columns, as R's write.table does by default; save the file with \
         commas or tabs, as write.csv does"
    )]
    Spaces,
    #[error(
        "some bytes are not text in the file's encoding; save it as CSV UTF-8, or name its \
         encoding, as in --encoding windows-1252"
    )]
    Encoding,
    #[error(
        "the row is longer than {limit_mib} MiB; close the quote that opens in it, or check that \
         the file is CSV"
    )]
    TooLong { limit_mib: usize },
    #[error(
        "a quote opens and is not closed at the end of a cell; close it, or write \"\" for \" (in \
         Spark, set the option escape to \")"
    )]
    OpenQuote,
    #[error("a quote stands inside the quoted cell; write \"\" for \"")]
    StrayQuote,
    #[error("the header lacks {names}; add or rename the columns")]
    MissingColumns { names: String },
    #[error(
        "no line near the top names any of the columns {names}; add a header, or pass \
         --header no if the columns are in this order"
    )]
    NoHeader { names: String },
    #[error("the file has no header in which to find the column {name}; add one")]
    TextNeedsHeader { name: Excerpt },
    #[error("column {first} has the same name; rename or remove one of them")]
    DuplicateColumn { first: usize },
    #[error("this line could be a header or a row; say which with --header yes or --header no")]
    AmbiguousHeader,
    #[error("a second, different header; put each table in a file of its own")]
    SecondHeader,
    #[error(
        "found {found} columns, but the model takes {expected} by position; leave out the others \
         with --ignore, or name the model's columns {names}"
    )]
    ColumnCount { found: usize, expected: usize, names: String },
    #[error(
        "the row is short: it has {found} of the table's {expected} cells; keep the separators \
         of empty cells"
    )]
    ShortRow { found: usize, expected: usize },
    #[error(
        "the row is long: it has {found} cells for the table's {expected} columns; put quotes \
         around a cell that contains the separator"
    )]
    LongRow { found: usize, expected: usize },
    #[error(
        "the row is long: it has one cell more than the header, as when R saves row names; save \
         with row.names = FALSE or col.names = NA, or put quotes around a cell that contains the \
         separator"
    )]
    RowNames,
    #[error("{0}{flags}", flags = flags_for(.0))]
    Cell(binding::Problem),
    #[error(
        "a category that the model has not seen counts as missing, as in its training library, \
         here and below; pass --category-codes if the file holds codes"
    )]
    UnseenIsMissing,
    #[error(
        "the model matches this column letter for letter, here and below; if it was trained on \
         integers, write 7 and not 7.0, 007 or +7"
    )]
    IntegerAsText,
    #[error("the file is damaged or cut short ({0}); write or copy it again")]
    Damaged(String),
    #[error(
        "a block of its rows takes more than {limit_mib} MiB when unpacked; write it with smaller \
         row groups or record batches"
    )]
    LargeBlock { limit_mib: u64 },
    #[error(
        "the cell is longer than {limit_kib} KiB; shorten it, or check that the column is right"
    )]
    LongCell { limit_kib: usize },
    #[error("the cell's bytes are not UTF-8 text; write the column as strings")]
    NotText,
    #[error("the column has the type {0}; convert it to numbers, text or truth values")]
    ColumnType(String),
    #[error("the column has another type than in the first part; write all parts in one way")]
    OtherType,
    #[error("{0}")]
    Folder(&'static str),
}

/// The end of a cell's remedy, which the library cannot know.
fn flags_for(problem: &binding::Problem) -> &'static str {
    match problem {
        binding::Problem::AmbiguousNumber { .. } => " with --decimal point or --decimal comma",
        binding::Problem::MixedMarks { .. } => " with --decimal",
        binding::Problem::UnknownCategory { .. } => {
            ", leave it empty, or pass --category-codes if the file holds codes"
        }
        _ => "",
    }
}

impl Error {
    /// The message without its file and line.
    pub fn within_line(&self) -> String {
        match &self.column {
            Some((number, Some(name))) => format!("column {number} ({name}): {}", self.problem),
            Some((number, None)) => format!("column {number}: {}", self.problem),
            None => self.problem.to_string(),
        }
    }

    pub fn of_file(problem: Problem) -> Self {
        let problem = Box::new(problem);
        Self { file: String::new(), line: None, counts_rows: false, column: None, problem }
    }

    pub(super) fn of_line(line: u64, problem: Problem) -> Self {
        Self { line: Some(line), ..Self::of_file(problem) }
    }

    /// An error in the cell at `place`, counted from 0.
    pub(super) fn of_cell(line: u64, place: usize, name: Option<&str>, problem: Problem) -> Self {
        let name = name.map(str::trim).filter(|name| !name.is_empty()).map(Excerpt::from);
        Self { column: Some((place + 1, name)), ..Self::of_line(line, problem) }
    }

    /// For a file that has rows and no lines.
    pub fn counting_rows(self) -> Self {
        Self { counts_rows: true, ..self }
    }

    pub fn without_line(self) -> Self {
        Self { line: None, ..self }
    }

    pub fn within(self, file: &str) -> Self {
        Self { file: file.to_owned(), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(f, ", {} {line}", if self.counts_rows { "row" } else { "line" })?;
        }
        write!(f, "{} {}", if self.column.is_some() { ',' } else { ':' }, self.within_line())
    }
}

impl std::error::Error for Error {}
