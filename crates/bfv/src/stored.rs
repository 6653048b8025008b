//! What surrounds the contents of every stored file.
//!
//! ```text
//! | magic | version, little-endian | contents | SHA-256 of all that comes before |
//! ```

use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

const CHECKSUM_BYTES: usize = 32;

/// One kind of file.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    /// How such a file starts.
    pub magic: &'static [u8],
    /// The width of its version, at most 4.
    pub version_bytes: usize,
    /// Versions run from 1 to this.
    pub newest: u32,
}

/// Why bytes are not a file of some kind. Each kind words its own message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// They do not start with its magic and a version.
    Foreign,
    /// Their version is unknown.
    Version {
        /// That version.
        found: u32,
        /// Whether the checksum holds. If not, either the version is damaged, or it has another.
        is_intact: bool,
    },
    /// They were cut short or changed.
    Damaged,
}

impl Envelope {
    /// The file whose contents `write` appends.
    ///
    /// A vector that grows leaves copies behind, so `room` must cover contents that are a key.
    pub fn seal(
        &self,
        version: u32,
        room: usize,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Zeroizing<Vec<u8>> {
        let around = self.magic.len() + self.version_bytes + CHECKSUM_BYTES;
        let mut file = Zeroizing::new(Vec::with_capacity(around + room));
        file.extend(self.magic);
        file.extend(&version.to_le_bytes()[..self.version_bytes]);
        write(&mut file);
        let checksum = Sha256::digest(&*file);
        file.extend(checksum);
        file
    }

    /// The contents of a file.
    pub fn open<'a>(&self, file: &'a [u8]) -> Result<&'a [u8], Fault> {
        let rest = file.strip_prefix(self.magic).ok_or(Fault::Foreign)?;
        let (version, rest) = rest.split_at_checked(self.version_bytes).ok_or(Fault::Foreign)?;
        let found = version.iter().rfold(0, |high, &byte| high << 8 | u32::from(byte));

        let holds =
            |checksum: &[u8]| Sha256::digest(&file[..file.len() - CHECKSUM_BYTES])[..] == *checksum;
        let intact =
            rest.split_last_chunk::<CHECKSUM_BYTES>().filter(|(_, checksum)| holds(*checksum));
        if !(1..=self.newest).contains(&found) {
            return Err(Fault::Version { found, is_intact: intact.is_some() });
        }
        intact.map(|(contents, _)| contents).ok_or(Fault::Damaged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIND: Envelope = Envelope { magic: b"kind", version_bytes: 2, newest: 2 };

    fn file(version: u32) -> Vec<u8> {
        KIND.seal(version, 0, |file| file.extend(b"contents")).to_vec()
    }

    #[test]
    fn every_cut_and_every_changed_byte_is_found() {
        let whole = file(2);
        assert!(whole.starts_with(b"kind\x02\x00contents"));
        assert_eq!(KIND.open(&whole), Ok(&b"contents"[..]));
        for at in 0..whole.len() {
            let cut = if at < 6 { Fault::Foreign } else { Fault::Damaged };
            assert_eq!(KIND.open(&whole[..at]), Err(cut));

            let mut changed = whole.clone();
            changed[at] ^= 1;
            let fault = match at {
                0..4 => Fault::Foreign,
                4 => Fault::Version { found: 3, is_intact: false },
                5 => Fault::Version { found: 258, is_intact: false },
                _ => Fault::Damaged,
            };
            assert_eq!(KIND.open(&changed), Err(fault));
        }
    }

    #[test]
    fn a_later_version_is_told_from_damage() {
        assert_eq!(KIND.open(&file(3)), Err(Fault::Version { found: 3, is_intact: true }));
    }
}
