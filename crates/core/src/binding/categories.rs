//! Finds a category's code by its name or, where names are numbers, by its value.

use std::collections::HashMap;
use std::hash::Hash;

use super::cell::truth;
use super::names::tidy;

/// The categories of one column. No lookup merges two of them: a form that they share finds none.
pub(super) struct Codes {
    by_name: HashMap<String, usize>,
    by_tidy_name: HashMap<String, usize>,
    by_value: HashMap<Value, usize>,
    /// Whether every name is a value of its own. Text then goes by value too: pandas writes 8 as
    /// `8.0` once a cell is missing, and a spreadsheet writes `True` as `TRUE`.
    pub are_values: bool,
    /// Whether the names are float32 numbers that were widened, as `1.600000023841858` for 1.6.
    are_float32: bool,
}

/// A number as a key. Whole numbers are exact, and both zeros are one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Whole(i128),
    Bits(u64),
}

impl Codes {
    pub fn new(names: &[String]) -> Self {
        let numbered = || names.iter().zip(0..);
        let by_value =
            unshared(numbered().filter_map(|(name, code)| Some((Value::parse(name)?, code))));

        let numbers = || names.iter().map(|name| name.parse::<f64>().ok());
        let fits = |number: f64| f64::from(number as f32) == number;
        let is_widened = |number: f64| (number as f32).to_string().parse() != Ok(number);
        Self {
            are_values: !names.is_empty() && by_value.len() == names.len(),
            are_float32: numbers().all(|number| number.is_some_and(fits))
                && names.iter().all(|name| name.parse::<i128>().is_err())
                && numbers().flatten().any(is_widened),
            by_name: numbered().map(|(name, code)| (name.clone(), code)).collect(),
            by_tidy_name: unshared(numbered().map(|(name, code)| (tidy(name), code))),
            by_value,
        }
    }

    pub fn of_name(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn of_loose_name(&self, name: &str) -> Option<usize> {
        self.of_name(name).or_else(|| self.by_tidy_name.get(&tidy(name)).copied())
    }

    pub fn of_integer(&self, integer: i128) -> Option<usize> {
        let by_value = self.by_value.get(&Value::Whole(integer)).copied();
        by_value.or_else(|| self.of_name(&integer.to_string()))
    }

    pub fn of_number(&self, number: f64) -> Option<usize> {
        let number = if self.are_float32 { f64::from(number as f32) } else { number };
        match Value::from(number) {
            Value::Whole(integer) => self.of_integer(integer),
            value => self.by_value.get(&value).copied(),
        }
    }

    pub fn of_truth(&self, truth: bool) -> Option<usize> {
        let names = if truth { ["True", "true"] } else { ["False", "false"] };
        let by_name = names.into_iter().find_map(|name| self.of_name(name));
        by_name.or_else(|| self.of_integer(truth.into()))
    }

    /// The code of `text`, which spells `number`. Its own digits count where there are too many for
    /// a float.
    pub fn of_spelled(&self, text: &str, number: f64) -> Option<usize> {
        match whole(text.trim()).filter(|_| !self.are_float32) {
            Some(integer) => self.of_integer(integer),
            None => self.of_number(number),
        }
    }
}

impl Value {
    fn parse(name: &str) -> Option<Self> {
        let whole = truth(name).map(i128::from).or_else(|| whole(name));
        whole.map(Self::Whole).or_else(|| name.parse::<f64>().ok().map(Self::from))
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        let is_whole = number.fract() == 0.0 && number.abs() < i128::MAX as f64;
        if is_whole { Self::Whole(number as i128) } else { Self::Bits(number.to_bits()) }
    }
}

fn whole(text: &str) -> Option<i128> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// The pairs whose key occurs once.
fn unshared<K: Eq + Hash>(pairs: impl Iterator<Item = (K, usize)>) -> HashMap<K, usize> {
    let mut codes = HashMap::new();
    for (key, code) in pairs {
        codes.entry(key).and_modify(|code| *code = None).or_insert(Some(code));
    }
    codes.into_iter().filter_map(|(key, code)| Some((key, code?))).collect()
}
