//! Numbers with a decimal point or a decimal comma, and with separators between thousands.
//!
//! Most numbers can be read in one way only, and so show which mark their file uses. Only the form
//! `1,234` or `1.234` can be read in both.

use super::error::Problem;

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// What is known of the way one file writes numbers.
#[derive(Clone, Copy, Debug)]
pub struct Notation {
    mark: Option<Mark>,
    /// Whether the user gave the mark. Only then is a lone separator read as thousands.
    stated: bool,
    /// Semicolons are what spreadsheets write where the comma is the decimal mark.
    semicolons: bool,
}

/// The ways in which a text can be read.
enum Meaning {
    Whole(f64),
    Only(Mark, f64),
    /// Its one separator is `Mark`; the value is that with a decimal mark, then with thousands.
    Either(Mark, f64, f64),
}

impl Notation {
    /// For a file whose user may have stated its mark, and whose cells `delimiter` separates.
    pub fn new(stated: Option<Mark>, delimiter: u8) -> Self {
        Self { mark: stated, stated: stated.is_some(), semicolons: delimiter == b';' }
    }

    /// Learns the mark from the numeric cells of one row, unless it is known.
    pub fn observe<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        if self.mark.is_some() {
            return;
        }
        for meaning in cells.filter_map(|cell| meaning(cell.trim())) {
            match meaning {
                Meaning::Only(mark, _) => return self.mark = Some(mark),
                Meaning::Either(Mark::Point, ..) if !self.semicolons => {
                    self.mark = Some(Mark::Point)
                }
                _ => {}
            }
        }
    }

    pub(super) fn read(&self, text: &str) -> Result<f64, Problem> {
        match (meaning(text), self.mark) {
            (None, _) => Err(Problem::NotANumber { text: text.into() }),
            (Some(Meaning::Whole(value)), _) => Ok(value),
            (Some(Meaning::Only(used, _)), Some(mark)) if used != mark => {
                let mark = if mark == Mark::Point { "point" } else { "comma" };
                Err(Problem::MixedMarks { text: text.into(), mark })
            }
            (Some(Meaning::Only(_, value)), _) => Ok(value),
            (Some(Meaning::Either(used, value, _)), Some(mark)) if used == mark => Ok(value),
            (Some(Meaning::Either(_, _, thousands)), _) if self.stated => Ok(thousands),
            (Some(Meaning::Either(..)), _) => Err(Problem::AmbiguousNumber { text: text.into() }),
        }
    }
}

/// Whether `text` is a number in any notation.
pub(super) fn is_number(text: &str) -> bool {
    meaning(text).is_some()
}

fn meaning(text: &str) -> Option<Meaning> {
    // Most numbers are plain, and need no copy.
    match (text.parse(), text.split_once('.')) {
        (Ok(value), None) => return Some(Meaning::Whole(value)),
        (Ok(value), Some((_, fraction))) if fraction.len() != 3 => {
            return Some(Meaning::Only(Mark::Point, value));
        }
        _ => {}
    }
    Some(match (parse(text, '.', ','), parse(text, ',', '.')) {
        (None, None) => return None,
        (Some(value), None) => Meaning::Only(Mark::Point, value),
        (None, Some(value)) => Meaning::Only(Mark::Comma, value),
        (Some(point), Some(comma)) if text.contains('.') => {
            Meaning::Either(Mark::Point, point, comma)
        }
        (Some(point), Some(comma)) if text.contains(',') => {
            Meaning::Either(Mark::Comma, comma, point)
        }
        (Some(value), Some(_)) => Meaning::Whole(value),
    })
}

/// Reads `text` with this decimal mark. Thousands may be separated by `thousands`, a space or an
/// apostrophe, in groups of exactly three.
fn parse(text: &str, mark: char, thousands: char) -> Option<f64> {
    let (sign, unsigned) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(unsigned) => ("-", unsigned),
        None => ("+", text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, fraction) = match unsigned.split_once(mark) {
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (unsigned, None),
    };
    let mut plain = sign.to_owned();
    let separators = [thousands, ' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '\u{2019}'];
    match whole.chars().find(|character| separators.contains(character)) {
        None => plain.push_str(whole),
        Some(separator) => {
            for (index, group) in whole.split(separator).enumerate() {
                let fits = match index {
                    0 => matches!(group.len(), 1..=3) && !group.starts_with('0'),
                    _ => group.len() == 3,
                };
                if !fits || !group.bytes().all(|byte| byte.is_ascii_digit()) {
                    return None;
                }
                plain.push_str(group);
            }
        }
    }
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    plain.parse().ok()
}
