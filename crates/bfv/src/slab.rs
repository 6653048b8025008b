//! Memory for many polynomials that every query reads once.

use std::ops::{Deref, DerefMut};

use crate::error::Error;

/// Zeroed words. Linux is asked for huge pages, or a product would wait for each page's address
/// longer than for its contents.
#[cfg(target_os = "linux")]
pub struct Slab(Option<memmap2::MmapMut>);

#[cfg(not(target_os = "linux"))]
pub struct Slab(Option<Vec<u64>>);

impl Slab {
    #[cfg(target_os = "linux")]
    pub fn new(words: usize) -> Result<Self, Error> {
        let map = (words > 0).then(|| memmap2::MmapMut::map_anon(words * size_of::<u64>()));
        let map = map.transpose().map_err(|error| Error::Backend { reason: error.to_string() })?;
        // A system without huge pages only takes longer.
        map.iter().for_each(|map| _ = map.advise(memmap2::Advice::HugePage));
        Ok(Self(map))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new(words: usize) -> Result<Self, Error> {
        Ok(Self(Some(vec![0; words])))
    }
}

impl Deref for Slab {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        self.0.as_deref().map_or(&[], bytemuck::cast_slice)
    }
}

impl DerefMut for Slab {
    fn deref_mut(&mut self) -> &mut [u64] {
        self.0.as_deref_mut().map_or(&mut [], bytemuck::cast_slice_mut)
    }
}
