//! What the text of one cell means: a number, a truth value, a category or a missing value.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::Column;
use super::error::{Problem, list};
use super::number::{self, Notation};

/// How pandas, R, SAS, spreadsheets and databases write a missing value, in any letter case.
const MISSING: &[&str] = &[
    "", "na", "n/a", "n.a.", "#na", "#n/a", "<na>", "nan", "-nan", "null", "(null)", "none", "nil",
    "missing", "\\n", "?", ".",
];

pub(super) enum Cell {
    /// NaN for a missing value.
    Value(f64),
    /// A category that training never saw, which this model takes as missing.
    Unseen,
}

/// Reads the cells of one column.
pub(super) enum Parser {
    Numbers,
    Categories(Categories),
}

pub(super) struct Categories {
    /// Each name as it is, then as [`tidy`] gives it unless that would merge two names.
    by_name: HashMap<String, usize>,
    /// If all names are distinct numbers or truth values, their values: pandas writes 8 as `8.0`
    /// once a cell is missing, and a spreadsheet writes `True` as `TRUE`.
    by_value: Option<HashMap<u64, usize>>,
    unseen_is_missing: bool,
    /// Some names, for messages.
    known: String,
}

impl Parser {
    pub fn new(column: &Column, codes: bool) -> Self {
        if codes || column.categories.is_empty() {
            return Self::Numbers;
        }
        let names = &column.categories;
        let mut tidied = HashMap::new();
        for (code, name) in names.iter().enumerate() {
            tidied.entry(tidy(name)).and_modify(|code| *code = None).or_insert(Some(code));
        }
        let tidied = tidied.into_iter().filter_map(|(name, code)| Some((name, code?)));
        let value = |name: &String| truth(name).or_else(|| name.parse().ok()).map(bits);
        let by_value: Option<HashMap<_, _>> =
            names.iter().enumerate().map(|(code, name)| Some((value(name)?, code))).collect();
        Self::Categories(Categories {
            by_name: tidied.chain(names.iter().cloned().zip(0..)).collect(),
            by_value: by_value.filter(|values| values.len() == names.len()),
            unseen_is_missing: column.unseen_is_missing,
            known: list(names.iter().map(String::as_str)),
        })
    }

    /// Whether the cells are written in the file's notation for numbers.
    pub fn is_numeric(&self) -> bool {
        match self {
            Self::Numbers => true,
            Self::Categories(categories) => categories.by_value.is_some(),
        }
    }

    /// Whether `text` is a number, a truth value or one of the column's categories.
    pub fn is_value(&self, text: &str) -> bool {
        let known = matches!(self, Self::Categories(categories) if categories.code(text).is_some());
        known || truth(bare(text)).is_some() || number::is_number(bare(text))
    }

    pub fn read(&self, text: &str, notation: &Notation) -> Result<Cell, Problem> {
        if let Self::Categories(categories) = self
            && let Some(code) = categories.code(text)
        {
            return Ok(Cell::Value(code as f64));
        }
        let text = bare(text);
        if is_missing(text) {
            return Ok(Cell::Value(f64::NAN));
        } else if is_garbled(text) {
            return Err(Problem::Encoding);
        }
        let value = truth(text).map_or_else(|| notation.read(text), Ok);
        let Self::Categories(categories) = self else { return value.map(Cell::Value) };
        let code = match (&categories.by_value, value) {
            (None, _) | (_, Err(Problem::NotANumber { .. })) => None,
            (Some(values), value) => values.get(&bits(value?)),
        };
        match code {
            Some(&code) => Ok(Cell::Value(code as f64)),
            None if categories.unseen_is_missing => Ok(Cell::Unseen),
            None => {
                Err(Problem::UnknownCategory { text: text.into(), known: categories.known.clone() })
            }
        }
    }
}

impl Categories {
    fn code(&self, text: &str) -> Option<usize> {
        self.by_name.get(text).or_else(|| self.by_name.get(&tidy(text))).copied()
    }
}

/// A cell without the spaces around it. After a space, the csv crate leaves the quotes on too.
pub(super) fn bare(text: &str) -> &str {
    let trimmed = text.trim();
    let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|_| text.starts_with(' ')).map_or(trimmed, str::trim)
}

/// A name without the differences that nobody sees: outer spaces, the kind of inner ones, and
/// whether accents are separate characters.
pub fn tidy(text: &str) -> String {
    bare(text).nfc().map(|letter| if letter.is_whitespace() { ' ' } else { letter }).collect()
}

pub(super) fn is_missing(text: &str) -> bool {
    MISSING.iter().any(|spelling| spelling.eq_ignore_ascii_case(text))
}

/// Whether the decoder had to replace bytes, or met the zero bytes of a binary or UTF-16 file.
pub(super) fn is_garbled(text: &str) -> bool {
    text.contains([char::REPLACEMENT_CHARACTER, '\0'])
}

fn truth(text: &str) -> Option<f64> {
    let spelling = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text));
    spelling.map(|value| value as f64)
}

/// A key for a number, the same for both zeros.
fn bits(value: f64) -> u64 {
    (value + 0.0).to_bits()
}
