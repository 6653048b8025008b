//! The frame of every key and message: a version, a kind, and a body whose size both sides know.

use crate::{Error, Packed};

const VERSION: u8 = 1;

/// What a frame holds. The numbers are part of the format.
#[derive(Clone, Copy)]
pub enum Kind {
    PaillierKey = 1,
    GmKey = 2,
    DgkKey = 3,
    BfvKey = 4,
    Bits = 16,
    Levels = 17,
    Operands = 18,
    Products = 19,
    Masked = 20,
    ResultShare = 21,
    IndexShare = 22,
    Features = 23,
}

pub(crate) const HEADER_LEN: usize = 2;

pub fn frame(kind: Kind, body: &[u8]) -> Vec<u8> {
    [&[VERSION, kind as u8], body].concat()
}

/// The body of a frame, which must have `len` bytes.
pub fn open(bytes: &[u8], kind: Kind, len: usize) -> Result<&[u8], Error> {
    match *bytes {
        [found, _, ..] if found != VERSION => Err(Error::Version { found }),
        [_, found, ..] if found != kind as u8 => Err(Error::Unexpected),
        _ => Error::check_length(bytes, len.saturating_add(HEADER_LEN))
            .map(|()| &bytes[HEADER_LEN..]),
    }
}

/// The frame of a public key of the BFV instance, `silentwood::phe`.
pub fn frame_bfv_key(key: &[u8]) -> Vec<u8> {
    frame(Kind::BfvKey, key)
}

/// The key of `len` bytes that [`frame_bfv_key`] framed.
pub fn open_bfv_key(bytes: &[u8], len: usize) -> Result<&[u8], Error> {
    open(bytes, Kind::BfvKey, len)
}

/// What is left of a body whose size has been checked.
pub(crate) struct Pieces<'a>(pub &'a [u8]);

impl<'a> Pieces<'a> {
    pub fn next(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).expect("the body's size was checked")
    }

    /// The key holder's next ciphertexts, of `count` values each.
    pub fn read<P: Packed>(
        &mut self,
        key: &P,
        count: usize,
        ciphertexts: usize,
    ) -> Result<Vec<P::Ciphertext>, Error> {
        (0..ciphertexts).map(|_| key.read(self.next(key.fresh_len(count)), count)).collect()
    }
}
