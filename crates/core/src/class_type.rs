//! The type that a model's classes had in training, for outputs that have types.

use serde::Serialize;

use crate::output::Output;

/// What the names of a model's classes stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ClassType {
    /// Integers of 64 bits.
    Integer,
    /// Floats, such as `1.0`.
    Float,
    /// `False` and `True`.
    Truth,
    /// Text.
    Text,
}

impl Output {
    /// The type of which all class names are values as Python writes them, or else text.
    pub fn class_type(&self) -> ClassType {
        if self.has_text_classes { ClassType::Text } else { of_names(&self.classes) }
    }
}

/// The same from the names alone.
pub fn of_names(names: &[String]) -> ClassType {
    let all = |fits: fn(&str) -> bool| names.iter().all(|name| fits(name));
    if all(|name| name.parse::<i64>().is_ok_and(|number| number.to_string() == name)) {
        ClassType::Integer
    } else if all(|name| name.parse::<f64>().is_ok_and(|number| format!("{number:?}") == name)) {
        ClassType::Float
    } else if all(|name| ["False", "True"].contains(&name)) {
        ClassType::Truth
    } else {
        ClassType::Text
    }
}

#[test]
fn a_name_that_its_value_would_not_give_back_is_text() {
    use ClassType::*;
    let of = |names: [&str; 2]| of_names(&names.map(String::from));
    assert_eq!([["-1", "7"], ["0.0", "2.5"], ["False", "True"]].map(of), [Integer, Float, Truth]);
    assert_eq!([["007", "1"], ["1", "2.5"], ["1.50", "2.0"], ["true", "false"]].map(of), [Text; 4]);
}
