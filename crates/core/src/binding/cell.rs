//! A user's cell, and what its text means where it names no category.

use super::error::Problem;
use super::number::{self, Notation};

/// How pandas, R, SAS, spreadsheets and databases write a missing value, in any letter case.
const MISSING_WORDS: &[&str] = &[
    "", "na", "n/a", "n.a.", "#na", "#n/a", "<na>", "nan", "-nan", "null", "(null)", "none", "nil",
    "missing", "\\n", "?", ".",
];

/// One value of a user's table. It is the client's secret, so it has no `Debug`.
#[derive(Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Cell<'a> {
    /// No value.
    Missing,
    /// A number. NaN is missing.
    Number(f64),
    /// A whole number, which names a category exactly even beyond 2^53.
    Integer(i128),
    /// A truth value, which is 1 or 0 as a number.
    Truth(bool),
    /// A category's name, or else a value in some [`Spelling`].
    Text(&'a str),
}

/// How text spells values. The default is a program's way: `-1234.5`, `1e3`, `nan`, `true`, and
/// each category exactly as it is named.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Spelling {
    /// Whether empty text, `NA`, `null`, `?` and the like are missing.
    pub missing_words: bool,
    /// Whether text that is no category's name may still mean one: with other spaces or accents, or
    /// as another form of its number, such as `8.0` for `8`.
    pub loose_names: bool,
    /// If set, numbers may have a decimal comma, and separators between thousands.
    pub notation: Option<Notation>,
}

impl Spelling {
    /// The way of files that people and spreadsheets save.
    pub fn of_files(notation: Notation) -> Self {
        Self { missing_words: true, loose_names: true, notation: Some(notation) }
    }

    /// Whether `text` is one of the [missing words](Self::missing_words).
    pub fn is_missing_word(text: &str) -> bool {
        MISSING_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text.trim()))
    }

    /// Whether `text` is a truth value, or a number in any notation.
    pub fn is_value(text: &str) -> bool {
        let text = text.trim();
        !Self::is_missing_word(text) && (truth(text).is_some() || number::is_number(text))
    }

    /// The value of `text`, with NaN for a missing one.
    pub(super) fn number(&self, text: &str) -> Result<f64, Problem> {
        let text = text.trim();
        if self.missing_words && Self::is_missing_word(text) {
            return Ok(f64::NAN);
        }
        match (truth(text), &self.notation) {
            (Some(truth), _) => Ok(truth.into()),
            (None, Some(notation)) => notation.read(text),
            (None, None) => text.parse().map_err(|_| Problem::NotANumber { text: text.into() }),
        }
    }
}

pub(super) fn truth(text: &str) -> Option<bool> {
    let is = |word: &str| word.eq_ignore_ascii_case(text);
    (is("true") || is("false")).then(|| is("true"))
}
