//! A serde reader for Universal Binary JSON (draft 12), XGBoost's default format.

use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::error::{ImportError, Result, damaged, not_utf8};
use super::json::{Budget, cut_short, mismatch};
use crate::limits::{self, at_most, require};

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut reader = Reader { rest: bytes, implied: None, depth: 0, budget: Budget::default() };
    let value = T::deserialize(&mut reader).map_err(|error| match error {
        Error::Import(error) => error,
        Error::Serde(complaint) => {
            mismatch(&complaint, &format!("byte {}", bytes.len() - reader.rest.len()))
        }
    })?;
    require(reader.rest.trim_ascii().is_empty(), "bytes follow the end of the model")?;
    Ok(value)
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error("{0}")]
    Serde(String),
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(complaint: T) -> Self {
        Self::Serde(complaint.to_string())
    }
}

struct Reader<'de> {
    rest: &'de [u8],
    /// The type of the next value, where its container states it once for all.
    implied: Option<u8>,
    depth: usize,
    budget: Budget,
}

impl<'de> Reader<'de> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn marker(&mut self) -> Result<u8> {
        self.take().map(u8::from_be_bytes)
    }

    fn skip(&mut self, marker: u8) -> bool {
        self.rest.strip_prefix(&[marker]).map(|rest| self.rest = rest).is_some()
    }

    fn integer(&mut self, marker: u8) -> Result<i64> {
        Ok(match marker {
            b'i' => i8::from_be_bytes(self.take()?).into(),
            b'U' | b'C' => u8::from_be_bytes(self.take()?).into(),
            b'I' => i16::from_be_bytes(self.take()?).into(),
            b'l' => i32::from_be_bytes(self.take()?).into(),
            b'L' => i64::from_be_bytes(self.take()?),
            _ => return Err(damaged("it is not valid UBJSON")),
        })
    }

    /// A count of bytes or of values, which cannot exceed the bytes that are left.
    fn length(&mut self) -> Result<usize> {
        let marker = self.marker()?;
        let length = usize::try_from(self.integer(marker)?).ok();
        length
            .filter(|&length| length <= self.rest.len())
            .ok_or_else(|| damaged("the file is cut short, or a length in it is false"))
    }

    fn string(&mut self) -> Result<&'de str> {
        let length = self.length()?;
        let (bytes, rest) = self.rest.split_at(length);
        self.rest = rest;
        str::from_utf8(bytes).map_err(|_| not_utf8())
    }

    fn spend(&mut self, values: usize) -> Result<()> {
        Ok(self.budget.spend(values)?)
    }

    fn open(&mut self, end: u8, cost: usize) -> Result<Container<'_, 'de>> {
        self.depth += 1;
        at_most(self.depth, limits::NESTING, "levels of nesting")?;
        self.spend(cost)?;
        let implied = if self.skip(b'$') { Some(self.marker()?) } else { None };
        let left = if self.skip(b'#') { Some(self.length()?) } else { None };
        Ok(Container { reader: self, implied, left, end })
    }
}

impl<'de> de::Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.spend(1)?;
        match self.implied.take().map_or_else(|| self.marker(), Ok)? {
            b'Z' => visitor.visit_unit(),
            b'T' => visitor.visit_bool(true),
            b'F' => visitor.visit_bool(false),
            b'd' => visitor.visit_f32(f32::from_be_bytes(self.take()?)),
            b'D' => visitor.visit_f64(f64::from_be_bytes(self.take()?)),
            b'S' => {
                let text = self.string()?;
                self.budget.spend_on_string(text.len()).map_err(ImportError::from)?;
                visitor.visit_borrowed_str(text)
            }
            b'[' => visitor.visit_seq(self.open(b']', Budget::LIST)?),
            b'{' => visitor.visit_map(self.open(b'}', Budget::OBJECT)?),
            marker => visitor.visit_i64(self.integer(marker)?),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    /// A struct written as a list would stop reading before the list's end.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &str,
        _fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.implied.or(self.rest.first().copied()) {
            Some(b'[') => Err(de::Error::custom("a list in place of an object")),
            _ => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// The inside of an array or an object, which has either a count or an end marker.
struct Container<'a, 'de> {
    reader: &'a mut Reader<'de>,
    implied: Option<u8>,
    left: Option<usize>,
    end: u8,
}

impl Container<'_, '_> {
    fn advance(&mut self) -> bool {
        let more = self.left.map_or_else(|| !self.reader.skip(self.end), |left| left > 0);
        self.left = self.left.map(|left| left.saturating_sub(1));
        self.reader.depth -= usize::from(!more);
        more
    }
}

impl<'de> SeqAccess<'de> for Container<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.advance().then(|| self.next_value_seed(seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.left
    }
}

impl<'de> MapAccess<'de> for Container<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if !self.advance() {
            return Ok(None);
        }
        seed.deserialize(de::value::BorrowedStrDeserializer::new(self.reader.string()?)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.reader.implied = self.implied;
        seed.deserialize(&mut *self.reader)
    }
}
