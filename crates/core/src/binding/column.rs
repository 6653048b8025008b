//! Reads the cells of one column as the numbers that a model takes.

use std::fmt;

use super::categories::Codes;
use super::cell::{Cell, Spelling};
use super::error::{Excerpt, Problem};
use crate::key;
use crate::schema::{Feature, Unseen};

/// The reader of one column's cells.
pub struct Column {
    name: String,
    categories: Option<Categories>,
    required: bool,
}

struct Categories {
    codes: Codes,
    count: usize,
    unseen: Unseen,
    /// Some names, for messages.
    known: String,
}

/// What a cell means to a model. It is the client's secret, so it has no `Debug`.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Reading {
    /// A number or a category's code, or NaN if it is missing.
    pub value: f64,
    /// Whether the cell names a category that the model does not list.
    pub is_unseen: bool,
}

impl Column {
    /// The column of a feature. With `as_codes`, its cells are categories' codes and not names.
    pub fn of(feature: &Feature, as_codes: bool) -> Self {
        let by_name = !as_codes || feature.is_hashed();
        let column = match feature.categories.as_ref().filter(|_| by_name) {
            Some(known) => Self::categorical(&feature.name, &known.names, known.unseen),
            None => Self::numeric(&feature.name),
        };
        Self { required: feature.required, ..column }
    }

    /// A column of numbers.
    pub fn numeric(name: impl Into<String>) -> Self {
        Self { name: name.into(), categories: None, required: false }
    }

    /// A column of categories with these names. Without names its cells are codes, unless
    /// `unseen` gives other names a code.
    pub fn categorical(name: impl Into<String>, names: &[String], unseen: Unseen) -> Self {
        let takes_names = !names.is_empty() || matches!(unseen, Unseen::Other | Unseen::Hashed);
        let categories = takes_names.then(|| Categories {
            codes: Codes::new(names),
            count: names.len(),
            unseen,
            known: Excerpt::list(names.iter().map(String::as_str)),
        });
        Self { categories, ..Self::numeric(name) }
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its text is read as numbers, so that it shows a file's decimal mark.
    pub fn is_numeric(&self) -> bool {
        self.categories.as_ref().is_none_or(|categories| categories.codes.are_values)
    }

    /// Whether its names are [hashed](Unseen::Hashed), so that none can be told to be misspelled.
    pub fn is_hashed(&self) -> bool {
        self.categories.as_ref().is_some_and(|categories| categories.unseen == Unseen::Hashed)
    }

    /// Whether `name` is one of its categories.
    pub fn has_category(&self, name: &str) -> bool {
        self.categories
            .as_ref()
            .is_some_and(|categories| categories.codes.of_loose_name(name).is_some())
    }

    /// Reads a cell. Text that is a category's name is that category, whatever else it may spell.
    pub fn read(&self, cell: Cell<'_>, spelling: &Spelling) -> Result<Reading, Problem> {
        let reading = match &self.categories {
            Some(categories) => categories.read(cell, spelling)?,
            None => Reading { value: number(cell, spelling)?, is_unseen: false },
        };
        if self.required && reading.value.is_nan() && !reading.is_unseen {
            return Err(Problem::Required);
        }
        Ok(reading)
    }
}

impl Categories {
    fn read(&self, cell: Cell<'_>, spelling: &Spelling) -> Result<Reading, Problem> {
        let seen = |value| Ok(Reading { value, is_unseen: false });
        let code = match cell {
            Cell::Missing => return seen(f64::NAN),
            Cell::Number(number) if number.is_nan() => return seen(f64::NAN),
            Cell::Text("") if self.unseen == Unseen::Hashed => return seen(f64::NAN),
            _ if self.unseen == Unseen::Hashed => None,
            Cell::Number(number) => self.codes.of_number(number),
            Cell::Integer(integer) => self.codes.of_integer(integer),
            Cell::Truth(truth) => self.codes.of_truth(truth),
            Cell::Text(text) => {
                let code = match spelling.loose_names {
                    true => self.codes.of_loose_name(text),
                    false => self.codes.of_name(text),
                };
                match code {
                    None if spelling.missing_words && Spelling::is_missing_word(text) => {
                        return seen(f64::NAN);
                    }
                    None if spelling.loose_names && self.codes.are_values => {
                        match spelling.number(text) {
                            Err(Problem::NotANumber { .. }) => None,
                            number => self.codes.of_spelled(text, number?),
                        }
                    }
                    code => code,
                }
            }
        };
        match (code, self.unseen) {
            (Some(code), _) => seen(code as f64),
            (None, Unseen::Missing) => Ok(Reading { value: f64::NAN, is_unseen: true }),
            (None, Unseen::Other) => Ok(Reading { value: self.count as f64, is_unseen: true }),
            (None, Unseen::Hashed) => Ok(Reading { value: hash(cell)?, is_unseen: true }),
            (None, Unseen::Refused) => {
                Err(Problem::UnknownCategory { text: excerpt(cell), known: self.known.clone() })
            }
        }
    }
}

fn number(cell: Cell<'_>, spelling: &Spelling) -> Result<f64, Problem> {
    Ok(match cell {
        Cell::Missing => f64::NAN,
        Cell::Number(number) => number,
        Cell::Integer(integer) => integer as f64,
        Cell::Truth(truth) => truth.into(),
        Cell::Text(text) => spelling.number(text)?,
    })
}

/// As CatBoost hashes a cell: text as it is, and any other as the digits of a whole number.
fn hash(cell: Cell<'_>) -> Result<f64, Problem> {
    let whole = match cell {
        Cell::Text(name) => return Ok(key::from_name(name) as f64),
        Cell::Integer(integer) => integer,
        Cell::Truth(truth) => truth.into(),
        Cell::Number(number) if number.fract() == 0.0 => number as i128,
        _ => return Err(Problem::NotAName { text: excerpt(cell) }),
    };
    Ok(key::from_name(&whole.to_string()) as f64)
}

fn excerpt(cell: Cell<'_>) -> Excerpt {
    let text = match cell {
        Cell::Missing => String::new(),
        Cell::Number(number) => format!("{number:?}"),
        Cell::Integer(integer) => integer.to_string(),
        Cell::Truth(truth) => truth.to_string(),
        Cell::Text(text) => return text.trim().into(),
    };
    text.as_str().into()
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Column").field("name", &self.name).finish_non_exhaustive()
    }
}
