//! JSON as training libraries write it, read by `serde_json` within the limits.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::error::{ImportError, Result, damaged, not_utf8};
use crate::limits::{self, Invalid, at_most};

/// Bounds the memory that a file takes once parsed, in units of one number.
#[derive(Default)]
pub(super) struct Budget(usize);

impl Budget {
    /// The bytes of text that count as one number.
    const BYTES: usize = 12;
    pub(super) const LIST: usize = 4;

    pub(super) const OBJECT: usize = 8;

    pub(super) fn spend_on_string(&mut self, bytes: usize) -> Result<(), Invalid> {
        at_most(bytes, limits::STRING_BYTES, "bytes in a string")?;
        self.spend(6 + bytes / Self::BYTES)
    }

    pub(super) fn spend(&mut self, values: usize) -> Result<(), Invalid> {
        self.0 = self.0.saturating_add(values);
        at_most(self.0, limits::FILE_VALUES, "values in its file")
    }
}

/// Strict JSON that is known to lie within the limits.
pub(super) struct Document<'a> {
    text: Cow<'a, [u8]>,
    /// The first keys of the two outer levels, which tell what kind of file this is.
    keys: Vec<&'a [u8]>,
}

/// JSON in which Python's bare `NaN` and `Infinity` have become text. `None` if it is cut short
/// inside a string, or passes the limits of a model's file.
pub fn strict_json(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    Some(Document::scan(text).ok()?.text)
}

impl<'a> Document<'a> {
    /// Checks the limits, and puts quotes around the bare `NaN` and `Infinity` that JSON forbids.
    pub(super) fn scan(text: &'a [u8]) -> Result<Self> {
        const KEYS_KEPT: usize = 1000;
        // XGBoost 1.0 spells them as C does.
        const WORDS: [&[u8]; 7] =
            [b"NaN", b"Infinity", b"-Infinity", b"nan", b"-nan", b"inf", b"-inf"];
        let mut budget = Budget::default();
        let (mut depth, mut at, mut keys) = (0_usize, 0, Vec::new());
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
                    let start = at;
                    while let Some(&byte) = text.get(at).filter(|&&byte| byte != b'"') {
                        at += if byte == b'\\' { 2 } else { 1 };
                    }
                    let rest = text.get(at + 1..).ok_or_else(cut_short)?;
                    let is_key = rest.trim_ascii_start().starts_with(b":")
                        && at - start <= limits::NAME_BYTES;
                    if !is_key {
                        budget.spend_on_string(at - start)?;
                    } else if depth <= 2 && keys.len() < KEYS_KEPT {
                        keys.push(&text[start..at]);
                    }
                }
                b'N' | b'I' | b'n' | b'i' | b'-' => {
                    if let Some(word) = WORDS.iter().find(|word| text[at..].starts_with(word)) {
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
            return Ok(Self { text: Cow::Borrowed(text), keys });
        }
        rewritten.extend_from_slice(&text[copied..]);
        Ok(Self { text: Cow::Owned(rewritten), keys })
    }

    pub(super) fn has_key(&self, key: &str) -> bool {
        self.keys.contains(&key.as_bytes())
    }

    /// Frees any rewritten text before a forest is built.
    pub(super) fn parse<T: DeserializeOwned>(self) -> Result<T> {
        self.peek()
    }

    pub(super) fn peek<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.text).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            match error.classify() {
                Category::Eof => cut_short(),
                Category::Data => mismatch(&error.to_string(), &place),
                _ if str::from_utf8(&self.text).is_err() => not_utf8(),
                _ => damaged(format!("it is not valid JSON ({error})")),
            }
        })
    }
}

pub(super) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    Document::scan(text)?.parse()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::import::values::Float;

    #[test]
    fn floats_are_those_that_the_library_reads() {
        let words = [
            "NaN",
            "Infinity",
            "-Infinity",
            "inf",
            "-inf",
            "nan",
            "-7.038531E-26",
            "1E-45",
            "3",
            "-0.1",
        ];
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
