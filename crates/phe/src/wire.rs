//! The frame of every key and message: a version, a kind, and a body whose size both sides know.

use crate::Error;

const VERSION: u8 = 1;

/// What a frame holds. The numbers are part of the format.
#[derive(Clone, Copy)]
pub enum Kind {
    PaillierKey = 1,
}

/// A frame, for its body to be appended.
pub fn start(kind: Kind) -> Vec<u8> {
    vec![VERSION, kind as u8]
}

/// The body of a frame, which must have `len` bytes.
pub fn open(bytes: &[u8], kind: Kind, len: usize) -> Result<&[u8], Error> {
    match *bytes {
        [found, _, ..] if found != VERSION => Err(Error::Version { found }),
        [_, found, ..] if found != kind as u8 => Err(Error::Unexpected),
        _ => Error::check_length(bytes, 2 + len).map(|()| &bytes[2..]),
    }
}
