//! Why columns or cells do not fit a model.

use std::fmt;

/// Why no row of a table can be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants and their fields")]
pub enum ColumnsError {
    #[error("the table lacks {names}; add or rename the columns")]
    Missing { names: String },
    #[error("the table has two columns named {name}; rename or remove one of them")]
    Duplicate { name: String },
    #[error(
        "found {found} columns, but the model takes {expected} by position; leave out the others, \
         or name the model's columns {names}"
    )]
    Count { found: usize, expected: usize, names: String },
}

/// A row that gets no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("row {row}, column {column:?}: {problem}")]
#[non_exhaustive]
pub struct Unreadable {
    /// Its index in the table, from 0.
    pub row: usize,
    /// The start of the name of the first feature whose cell cannot be read, if one is to blame.
    pub column: String,
    /// The cause.
    pub problem: Problem,
}

/// Why a cell cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants and their fields")]
pub enum Problem {
    #[error("{text} is not a number; write a plain number, or leave the cell empty if missing")]
    NotANumber { text: Excerpt },
    #[error(
        "{text} is ambiguous: its separator may mark decimals or thousands; state the decimal mark"
    )]
    AmbiguousNumber { text: Excerpt },
    #[error(
        "{text} does not fit the file's decimal {mark}; write all numbers in one way, or correct \
         the mark"
    )]
    MixedMarks { text: Excerpt, mark: &'static str },
    #[error("{text} is not among the model's categories ({known}); correct it")]
    UnknownCategory { text: Excerpt, known: String },
    #[error("{text} cannot name a category; give text or a whole number")]
    NotAName { text: Excerpt },
    #[error("the cell is missing, and the model takes no missing value here; fill it in")]
    Required,
    #[error("the row has {found} cells for {expected} columns; give it one for each")]
    RowLength { found: usize, expected: usize },
    #[error(transparent)]
    Columns(#[from] ColumnsError),
}

/// A user's text in a message: shortened, quoted and escaped, so that it cannot flood or control a
/// terminal. It may be a cell, so `Debug` leaves it out.
#[derive(Clone, PartialEq, Eq)]
pub struct Excerpt(String);

impl Excerpt {
    /// The first few names, and how many more there are.
    pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
        let mut names = names.into_iter();
        let (mut shown, mut bytes) = (Vec::new(), 0);
        // Each unreadable row keeps a list, and a server chooses the names.
        while shown.len() < 8
            && bytes < 240
            && let Some(name) = names.next().map(|name| Self::from(name).to_string())
        {
            bytes += name.len();
            shown.push(name);
        }
        match names.count() {
            0 => shown.join(", "),
            more => format!("{} and {more} more", shown.join(", ")),
        }
    }
}

impl From<&str> for Excerpt {
    fn from(text: &str) -> Self {
        let mut characters = text.chars();
        let start: String = characters.by_ref().take(60).collect();
        Self(if characters.next().is_some() { start + "..." } else { start })
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

impl fmt::Debug for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Excerpt").finish_non_exhaustive()
    }
}
