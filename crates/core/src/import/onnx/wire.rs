//! Protocol buffers, read in place.
//!
//! Generated decoders build the whole message first, at up to a hundred times its size. Here nothing
//! is copied until the caller has said how much it accepts.

use std::cell::Cell;
use std::iter;

use crate::import::error::{Result, damaged, not_utf8, unsupported};
use crate::import::json::cut_short;
use crate::limits::{self, at_most};

/// The reading that one file may still cause. It ends cycles and endless reuse in the graph.
pub(super) struct Fuel(Cell<usize>);

impl Fuel {
    pub(super) fn for_file(bytes: &[u8]) -> Self {
        // A forest's long lists are read a few times, and a long graph's short steps more often.
        const FOR_STEPS: usize = 200 * limits::OPERATORS;
        Self(Cell::new(bytes.len().saturating_mul(100).min(FOR_STEPS + 2 * bytes.len())))
    }

    fn burn(&self, values: usize) -> Result<()> {
        let Some(left) = self.0.get().checked_sub(values) else {
            let what = "this ONNX graph has a cycle, or uses the same steps over and over";
            return Err(unsupported(what, "export the forest again, with no other step"));
        };
        self.0.set(left);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Message<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) fuel: &'a Fuel,
}

/// How one value is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Varint,
    Fixed32,
    Fixed64,
    Delimited,
}

impl<'a> Message<'a> {
    /// The bytes of every occurrence of a field.
    fn all(self, field: u64) -> impl Iterator<Item = Result<(Encoding, &'a [u8])>> {
        let mut rest = self.bytes;
        iter::from_fn(move || {
            while !rest.is_empty() {
                match self.fuel.burn(1).and_then(|()| next_field(&mut rest)) {
                    Ok((number, ..)) if number != field => {}
                    Ok((_, encoding, bytes)) => return Some(Ok((encoding, bytes))),
                    Err(error) => {
                        rest = &[];
                        return Some(Err(error));
                    }
                }
            }
            None
        })
    }

    /// A repeated field of messages, strings or bytes.
    pub(super) fn messages(self, field: u64) -> impl Iterator<Item = Result<Self>> {
        self.all(field).map(move |found| match found? {
            (Encoding::Delimited, bytes) => Ok(Self { bytes, ..self }),
            _ => Err(not_onnx()),
        })
    }

    /// A single message, which is empty if it is absent.
    pub(super) fn message(self, field: u64) -> Result<Self> {
        self.messages(field).next().unwrap_or(Ok(self.empty()))
    }

    pub(super) fn empty(self) -> Self {
        Self { bytes: &[], ..self }
    }

    pub(super) fn strings(self, field: u64) -> impl Iterator<Item = Result<&'a str>> {
        self.messages(field).map(|text| text?.text())
    }

    pub(super) fn string(self, field: u64) -> Result<&'a str> {
        self.message(field)?.text()
    }

    fn text(self) -> Result<&'a str> {
        at_most(self.bytes.len(), limits::NAME_BYTES, "bytes in a name")?;
        self.fuel.burn(4 + self.bytes.len() / 8)?;
        str::from_utf8(self.bytes).map_err(|_| not_utf8())
    }

    /// The bits of a repeated number, whether it is packed or not.
    pub(super) fn numbers(self, field: u64, of: Encoding) -> impl Iterator<Item = Result<u64>> {
        let (mut runs, mut run) = (self.all(field), &[][..]);
        iter::from_fn(move || {
            while run.is_empty() {
                match runs.next()? {
                    Ok((found, bytes)) if found == of => run = bytes,
                    Ok((Encoding::Delimited, packed)) => match self.packed(packed, of) {
                        Ok(packed) => run = packed,
                        Err(error) => return Some(Err(error)),
                    },
                    other => return Some(other.and(Err(not_onnx()))),
                }
            }
            Some(match of {
                Encoding::Fixed32 => take(&mut run, 4).map(little_endian),
                Encoding::Fixed64 => take(&mut run, 8).map(little_endian),
                _ => varint(&mut run),
            })
        })
    }

    /// Pays for a run of numbers in advance.
    pub(super) fn packed(self, run: &'a [u8], of: Encoding) -> Result<&'a [u8]> {
        let least_bytes = if of == Encoding::Varint { 1 } else { 4 };
        self.fuel.burn(run.len() / least_bytes).map(|()| run)
    }

    pub(super) fn integers(self, field: u64) -> impl Iterator<Item = Result<i64>> {
        self.numbers(field, Encoding::Varint).map(|bits| Ok(bits? as i64))
    }

    pub(super) fn integer(self, field: u64) -> Result<Option<i64>> {
        self.integers(field).next().transpose()
    }
}

/// Collects a repeated field of at most `limit` of `what`.
pub(super) fn collect<T>(
    items: impl Iterator<Item = Result<T>>,
    limit: usize,
    what: &'static str,
) -> Result<Vec<T>> {
    let items = items.take(limit + 1).collect::<Result<Vec<_>>>()?;
    at_most(items.len(), limit, what)?;
    Ok(items)
}

pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Result<(u64, Encoding, &'a [u8])> {
    let tag = varint(rest)?;
    let (encoding, length) = match tag & 7 {
        0 => {
            let mut after = *rest;
            varint(&mut after)?;
            (Encoding::Varint, rest.len() - after.len())
        }
        1 => (Encoding::Fixed64, 8),
        2 => (Encoding::Delimited, usize::try_from(varint(rest)?).unwrap_or(usize::MAX)),
        5 => (Encoding::Fixed32, 4),
        _ => return Err(not_onnx()),
    };
    Ok((tag >> 3, encoding, take(rest, length)?))
}

fn varint(rest: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = rest.split_off_first().ok_or_else(cut_short)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Ok(value);
        }
    }
    Err(not_onnx())
}

fn take<'a>(rest: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    let short = || damaged("the file is cut short, or a length in it is false");
    rest.split_off(..length).ok_or_else(short)
}

fn not_onnx() -> crate::import::ImportError {
    damaged("it is not valid ONNX")
}
