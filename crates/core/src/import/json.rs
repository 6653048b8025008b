//! JSON as training libraries write it, read by `serde_json` within the limits.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, Visitor};

use super::{ImportError, Result, damaged};
use crate::limits::{self, Invalid, at_most};

/// Bounds the memory that a file takes once parsed, in units of one number.
#[derive(Default)]
pub(super) struct Budget(usize);

impl Budget {
    pub(super) const LIST: usize = 4;
    pub(super) const STRING: usize = 8;
    pub(super) const OBJECT: usize = 16;

    pub(super) fn spend(&mut self, values: usize) -> Result<(), Invalid> {
        self.0 = self.0.saturating_add(values);
        at_most(self.0, limits::FILE_VALUES, "values in its file")
    }
}

pub(super) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    serde_json::from_slice(&strict(text)?).map_err(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        match error.classify() {
            serde_json::error::Category::Eof => cut_short(),
            serde_json::error::Category::Data => mismatch(&error.to_string(), &place),
            _ => damaged(format!("it is not valid JSON ({error})")),
        }
    })
}

pub(super) fn cut_short() -> ImportError {
    damaged("the file is cut short")
}

/// Rewords serde's complaint, which may quote a value of the model.
pub(super) fn mismatch(complaint: &str, place: &str) -> ImportError {
    let field = |kind| complaint.strip_prefix(kind)?.split('`').nth(1);
    damaged(match (field("missing field"), field("duplicate field")) {
        (Some(field), _) => format!("{field} is missing before {place}"),
        (_, Some(field)) => format!("{field} appears twice, at {place}"),
        _ => format!("the value at {place} is of the wrong kind"),
    })
}

/// Checks the limits, and puts quotes around the bare `NaN` and `Infinity` that JSON forbids.
fn strict(text: &[u8]) -> Result<Cow<'_, [u8]>> {
    let mut budget = Budget::default();
    let (mut depth, mut at) = (0_usize, 0);
    let (mut rewritten, mut copied) = (Vec::new(), 0);
    while let Some(&byte) = text.get(at) {
        match byte {
            b',' => budget.spend(1)?,
            b'[' | b'{' => {
                depth += 1;
                at_most(depth, limits::NESTING, "levels of nesting")?;
                budget.spend(if byte == b'[' { Budget::LIST } else { Budget::OBJECT })?;
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => {
                at += 1;
                while let Some(&byte) = text.get(at).filter(|&&byte| byte != b'"') {
                    at += if byte == b'\\' { 2 } else { 1 };
                }
                if text.get(at + 1) != Some(&b':') {
                    budget.spend(Budget::STRING)?;
                }
            }
            b'N' | b'I' | b'-' => {
                let words: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
                if let Some(word) = words.into_iter().find(|word| text[at..].starts_with(word)) {
                    budget.spend(1)?;
                    for piece in [&text[copied..at], b"\"", word, b"\""] {
                        rewritten.extend_from_slice(piece);
                    }
                    copied = at + word.len();
                    at = copied - 1;
                }
            }
            _ => {}
        }
        at += 1;
    }
    if copied == 0 {
        return Ok(Cow::Borrowed(text));
    }
    rewritten.extend_from_slice(&text[copied..]);
    Ok(Cow::Owned(rewritten))
}

/// A float32 that need not be finite.
#[derive(Clone, Copy)]
pub(super) struct Float(pub(super) f32);

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FloatVisitor).map(Self)
    }
}

struct FloatVisitor;

impl Visitor<'_> for FloatVisitor {
    type Value = f32;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number")
    }

    fn visit_i64<E>(self, value: i64) -> Result<f32, E> {
        Ok(value as f32)
    }

    fn visit_u64<E>(self, value: u64) -> Result<f32, E> {
        Ok(value as f32)
    }

    fn visit_f64<E>(self, value: f64) -> Result<f32, E> {
        // The one shortest decimal of a float32 that a float64 rounds to its neighbour instead.
        const ROUNDED_TWICE: (f64, f32) = (7.038531e-26, 7.038531e-26);
        let exact = value.abs() == ROUNDED_TWICE.0;
        Ok(if exact { ROUNDED_TWICE.1.copysign(value as f32) } else { value as f32 })
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<f32, E> {
        word.parse().map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_those_that_the_library_reads() {
        let words = ["NaN", "Infinity", "-Infinity", "-7.038531E-26", "1E-45", "3", "-0.1"];
        let floats: Vec<Float> = parse(format!("[{}]", words.join(",")).as_bytes()).unwrap();
        let bits: Vec<_> = floats.iter().map(|float| float.0.to_bits()).collect();
        assert_eq!(bits, words.map(|word| word.parse::<f32>().unwrap().to_bits()));
    }

    #[test]
    fn words_inside_strings_stay() {
        let names: Vec<String> = parse(br#"["NaN", "a\"NaN\\", NaN]"#).unwrap();
        assert_eq!(names, ["NaN", "a\"NaN\\", "NaN"]);
    }
}
