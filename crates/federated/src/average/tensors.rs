//! A file of tensors, whose values are read and replaced where they lie.
//!
//! So the mean keeps all else of a client's own file: its format, metadata, byte order and layout.

mod formats;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Error;
use super::element::Element;

/// The contents of a safetensors or `.npy` file, all finite. Secret.
#[derive(Clone)]
pub struct Tensors {
    file: Vec<u8>,
    /// In the order of their names.
    tensors: Vec<Tensor>,
}

/// What all clients must agree on about a tensor.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Description {
    /// An `.npy` file's array has none.
    pub name: Option<String>,
    pub element: Element,
    pub shape: Vec<usize>,
}

/// Where and how a tensor lies in its file.
#[derive(Clone)]
struct Tensor {
    description: Description,
    bytes: Range<usize>,
    is_big_endian: bool,
    is_column_major: bool,
}

/// One value of a file.
pub(super) struct Entry<'a> {
    pub tensor: &'a Description,
    /// In row-major order.
    index: usize,
    pub value: f64,
}

impl Tensors {
    /// Reads a file of either format, whatever its name was.
    pub fn from_file(file: Vec<u8>) -> Result<Self, Error> {
        let mut tensors = formats::index(&file).map_err(|fault| Error::File { fault })?;
        tensors.sort_by(|a, b| a.description.name.cmp(&b.description.name));
        let tensors = Self { file, tensors };
        if tensors.entries().next().is_none() {
            return Err(Error::File { fault: "it holds no values; save the model again".into() });
        }
        if let Some(entry) = tensors.entries().find(|entry| !entry.value.is_finite()) {
            return Err(Error::NotFinite { place: entry.to_string() });
        }
        Ok(tensors)
    }

    /// The file.
    pub fn as_file(&self) -> &[u8] {
        &self.file
    }

    /// Every value: tensors in the order of their names, each in row-major order.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.entries().map(|entry| entry.value)
    }

    pub(super) fn descriptions(&self) -> Vec<Description> {
        self.tensors.iter().map(|tensor| tensor.description.clone()).collect()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.tensors.iter().flat_map(move |tensor| {
            tensor.places().enumerate().map(move |(index, place)| {
                let (bytes, push) =
                    (self.file[place].iter(), |bits, &byte| bits << 8 | byte as u64);
                let bits = match tensor.is_big_endian {
                    true => bytes.fold(0, push),
                    false => bytes.rfold(0, push),
                };
                let tensor = &tensor.description;
                Entry { tensor, index, value: tensor.element.value(bits) }
            })
        })
    }

    /// Replaces each value, in the order of [`entries`](Self::entries).
    pub(super) fn refill(
        mut self,
        mut next: impl FnMut(Element) -> Result<f64, Error>,
    ) -> Result<Self, Error> {
        for tensor in &self.tensors {
            let element = tensor.description.element;
            for place in tensor.places() {
                let bytes = &mut self.file[place];
                bytes.copy_from_slice(&element.bits(next(element)?).to_le_bytes()[..bytes.len()]);
                if tensor.is_big_endian {
                    bytes.reverse();
                }
            }
        }
        Ok(self)
    }
}

impl Tensor {
    /// The bytes of each value, in row-major order.
    fn places(&self) -> impl Iterator<Item = Range<usize>> {
        let Description { element, shape, .. } = &self.description;
        let size = element.bytes();
        (0..self.bytes.len() / size).map(move |index| {
            let stored = match self.is_column_major {
                true => axes_from_last(index, shape).fold(0, |sum, (at, size)| sum * size + at),
                false => index,
            };
            let start = self.bytes.start + stored * size;
            start..start + size
        })
    }
}

impl Description {
    /// The number of values, unless it overflows.
    pub fn values(&self) -> Option<usize> {
        self.shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size))
    }
}

/// A row-major index's place along each axis, with that axis's size.
fn axes_from_last(index: usize, shape: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    shape.iter().rev().scan(index, |rest, &size| {
        let at = *rest % size;
        *rest /= size;
        Some((at, size))
    })
}

/// Its name, unable to control a terminal.
impl fmt::Display for Description {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => write!(formatter, "tensor {name:?}"),
            None => write!(formatter, "the .npy array"),
        }
    }
}

/// Its place, without its value.
impl fmt::Display for Entry<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut place: Vec<_> =
            axes_from_last(self.index, &self.tensor.shape).map(|(at, _)| at).collect();
        place.reverse();
        write!(formatter, "value {place:?} of {}", self.tensor)
    }
}

impl fmt::Debug for Tensors {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Tensors").finish_non_exhaustive()
    }
}
