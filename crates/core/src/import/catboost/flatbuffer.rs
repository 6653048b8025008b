//! As much of FlatBuffers as CatBoost uses, with every read checked.
//!
//! ```text
//! directory: | its size: u16 | table's size: u16 | offset of field 0: u16 | of field 1 | ...
//! table:     | distance back to its directory: i32 | fields ...
//! list:      | length: u32 | items ...
//! ```
//!
//! An offset of 0, or none, means that the field has its default. A field or item that is a table,
//! list or string holds the distance forward to it, as a `u32`.

use std::cell::Cell;

use crate::import::error::{ImportError, Result, damaged, unsupported};

/// The bytes that may still be read. Many fields can point to one list, so without it a small file
/// could be read as a huge one.
pub(super) struct Allowance(Cell<usize>);

#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    buffer: &'a [u8],
    start: usize,
    offsets: &'a [[u8; 2]],
    allowance: &'a Allowance,
}

impl Allowance {
    /// CatBoost's own files share only the short lists of combinations.
    pub(super) fn for_file(bytes: &[u8]) -> Self {
        Self(Cell::new(bytes.len().saturating_mul(16)))
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        let what = "this CatBoost file uses the same bytes for many of its parts";
        let left = self.0.get().checked_sub(bytes);
        self.0.set(left.ok_or_else(|| unsupported(what, "save the model again with CatBoost"))?);
        Ok(())
    }
}

impl<'a> Table<'a> {
    pub(super) fn root(buffer: &'a [u8], allowance: &'a Allowance) -> Result<Self> {
        Self { buffer, start: 0, offsets: &[], allowance }.table_behind(0)
    }

    /// The bytes of a number, unless it has its default.
    pub(super) fn number<const N: usize>(&self, field: usize) -> Result<Option<[u8; N]>> {
        self.position(field).map(|position| self.read(position)).transpose()
    }

    pub(super) fn byte(&self, field: usize) -> Result<u8> {
        Ok(self.number(field)?.map_or(0, u8::from_le_bytes))
    }

    pub(super) fn integer(&self, field: usize, default: i32) -> Result<i32> {
        Ok(self.number(field)?.map_or(default, i32::from_le_bytes))
    }

    pub(super) fn float(&self, field: usize, default: f32) -> Result<f32> {
        Ok(self.number(field)?.map_or(default, f32::from_le_bytes))
    }

    pub(super) fn table(&self, field: usize) -> Result<Self> {
        self.table_behind(self.position(field).ok_or_else(|| damaged("a part of it is missing"))?)
    }

    /// The items of a list, of `N` bytes each. A string is a list of bytes.
    pub(super) fn list<const N: usize>(&self, field: usize) -> Result<&'a [[u8; N]]> {
        let Some(position) = self.position(field) else { return Ok(&[]) };
        self.list_at(self.follow(position)?)
    }

    pub(super) fn list_of<const N: usize, T>(
        &self,
        field: usize,
        item: impl Fn([u8; N]) -> T,
    ) -> Result<Vec<T>> {
        Ok(self.list(field)?.iter().copied().map(item).collect())
    }

    pub(super) fn bytes(&self, field: usize) -> Result<&'a [u8]> {
        Ok(self.list::<1>(field)?.as_flattened())
    }

    pub(super) fn tables(&self, field: usize) -> Result<Vec<Self>> {
        self.item_positions(field)?.map(|item| self.table_behind(item)).collect()
    }

    pub(super) fn strings(&self, field: usize) -> Result<Vec<&'a [u8]>> {
        let string = |item| Ok(self.list_at::<1>(self.follow(item)?)?.as_flattened());
        self.item_positions(field)?.map(string).collect()
    }

    fn item_positions(&self, field: usize) -> Result<impl Iterator<Item = usize> + use<>> {
        let start = self.position(field).map_or(Ok(0), |position| self.follow(position))?;
        let length = self.list::<4>(field)?.len();
        self.allowance.spend(length.saturating_mul(size_of::<Self>()))?;
        Ok((1..=length).map(move |item| start + 4 * item))
    }

    fn position(&self, field: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.offsets.get(field)?);
        (offset != 0).then(|| self.start + usize::from(offset))
    }

    fn follow(&self, position: usize) -> Result<usize> {
        let distance = u32::from_le_bytes(self.read(position)?);
        position.checked_add(distance as usize).ok_or_else(outside)
    }

    fn table_behind(&self, position: usize) -> Result<Self> {
        let start = self.follow(position)?;
        let back = i64::from(i32::from_le_bytes(self.read(start)?));
        let directory = usize::try_from(start as i64 - back).map_err(|_| outside())?;
        let size = usize::from(u16::from_le_bytes(self.read(directory)?));
        let offsets = self.buffer[directory..].get(4..size).ok_or_else(outside)?;
        Ok(Self { start, offsets: offsets.as_chunks().0, ..*self })
    }

    fn list_at<const N: usize>(&self, start: usize) -> Result<&'a [[u8; N]]> {
        let length = u32::from_le_bytes(self.read(start)?) as usize;
        let items = self.buffer[start + 4..].as_chunks().0.get(..length).ok_or_else(outside)?;
        self.allowance.spend(length * N)?;
        Ok(items)
    }

    fn read<const N: usize>(&self, position: usize) -> Result<[u8; N]> {
        self.buffer.get(position..).and_then(<[u8]>::first_chunk).copied().ok_or_else(outside)
    }
}

fn outside() -> ImportError {
    damaged("an offset or a length points outside it")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A table whose only field is a list of `length` bytes, of which 100 are there.
    fn buffer(length: u32) -> Vec<u8> {
        let directory = [6_u16, 8, 4, 0].map(u16::to_le_bytes);
        let table_and_length = [8, 4, length].map(u32::to_le_bytes);
        let root = 12_u32.to_le_bytes();
        [&root, directory.as_flattened(), table_and_length.as_flattened(), &[7; 100]].concat()
    }

    #[test]
    fn a_list_ends_within_its_buffer() {
        for (length, is_read) in [(100, true), (101, false), (u32::MAX, false)] {
            let buffer = buffer(length);
            let allowance = Allowance::for_file(&buffer);
            let list = Table::root(&buffer, &allowance).unwrap().bytes(0);
            assert_eq!(list.ok(), is_read.then_some(&[7; 100][..]));
        }
    }

    #[test]
    fn one_list_cannot_be_read_without_end() {
        let buffer = buffer(100);
        let allowance = Allowance::for_file(&buffer);
        let table = Table::root(&buffer, &allowance).unwrap();
        let reads = (0..1000).take_while(|_| table.bytes(0).is_ok()).count();
        assert_eq!(reads, 16 * buffer.len() / 100);
    }
}
