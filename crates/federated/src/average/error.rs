//! What can go wrong in a round of averaging.

use std::io;

use crate::error::Encryption;

/// Why a client or a server stopped. It holds no value of any tensor.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file does not hold tensors that can be averaged.
    #[error("{fault}")]
    File {
        /// The cause and the remedy.
        fault: String,
    },
    /// A value is NaN or infinite.
    #[error(
        "{place} is NaN or infinite; check whether training diverged, or leave that tensor out"
    )]
    NotFinite {
        /// Its tensor and its index.
        place: String,
    },
    /// A value does not fit the round's fixed-point format.
    #[error("fixed-point overflow: {place} is beyond ±{limit}; {remedy}")]
    Overflow {
        /// Its tensor and its index.
        place: String,
        /// The largest value that fits.
        limit: u64,
        /// What would make it fit.
        remedy: &'static str,
    },
    /// A weight could make the sums overflow.
    #[error(
        "in this round a weight is from 1 to {most}; divide every client's weight by the same number"
    )]
    Weight {
        /// The largest that fits.
        most: u64,
    },
    /// A setting is out of its range.
    #[error("{name} must be {range}")]
    Setting {
        /// Which one.
        name: &'static str,
        /// What it may be.
        range: &'static str,
    },
    /// A key file is not one, or has changed.
    #[error("this is not a key for averaging, or it is damaged; copy it again from another client")]
    KeyDamaged,
    /// The peer, or a key file, uses a later format.
    #[error(
        "the data has format version {found}, which this build does not read; upgrade silentwood"
    )]
    Version {
        /// Its version.
        found: u16,
    },
    /// The channel failed.
    #[error("{0}")]
    Link(io::Error),
    /// The peer sent what the protocol does not have next.
    #[error("a message is damaged or out of order; check that both sides run the same release")]
    Malformed,
    /// The server cannot keep an update until the round closes.
    #[error("cannot keep an update in a temporary file ({0}); set TMPDIR to a disk with room")]
    Storage(io::Error),
    /// An update has another key than most.
    #[error("its key is not that of the other clients; give every client a copy of one key file")]
    KeyDiffers,
    /// An update has other tensors than most.
    #[error("{difference}; every client must save the same tensors of the same model")]
    TensorsDiffer {
        /// The first difference.
        difference: String,
    },
    /// A later update has the same name.
    #[error("a later update has the same name and replaces it; give each client its own name")]
    Replaced,
    /// The round had all its updates already.
    #[error("the round is full; come to the next one")]
    Full,
    /// So few updates could be used that their mean would say too much about each.
    #[error(
        "the round needs {needed} updates that match and has {found}; start it again with more \
         clients, or wait longer"
    )]
    TooFew {
        /// The updates that could be used.
        found: usize,
        /// The fewest that the terms allow.
        needed: usize,
    },
    /// The sums are not sums of encryptions under this key.
    #[error(
        "the mean does not decrypt, so a client or the server broke the protocol; repeat the round"
    )]
    Garbled,
    /// The encryption failed on this machine.
    #[error(transparent)]
    Encryption(#[from] Encryption),
}

#[cfg(feature = "silentwood")]
impl From<silentwood_bfv::Error> for Error {
    fn from(error: silentwood_bfv::Error) -> Self {
        Self::Encryption(error.into())
    }
}
