//! What can go wrong in training and in joint prediction.

use crate::{Difference, Role};

#[cfg(feature = "silentwood")]
pub type Encryption = silentwood::Error;
#[cfg(not(feature = "silentwood"))]
pub type Encryption = silentwood_bfv::Error;

/// Why a party stopped. It holds no secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The channel to a peer failed.
    #[error("the link to the {peer} failed ({reason}); see its log, and start all parties again")]
    Link {
        /// The party at the other end.
        peer: Role,
        /// What the channel said.
        reason: std::io::Error,
    },
    /// A peer sent what the protocol does not have next.
    #[error(
        "a message from the {peer} is damaged or out of order; check that all parties run the \
         same release, and start them again"
    )]
    Malformed {
        /// Its sender.
        peer: Role,
    },
    /// A peer has other settings.
    #[error(
        "the {peer} has other settings ({}); give every party the same",
        differences.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
    )]
    SettingsDiffer {
        /// The party that differs.
        peer: Role,
        /// Each setting that does.
        differences: Vec<Difference>,
    },
    /// A setting is out of its range.
    #[error("{name} must be {range}")]
    Setting {
        /// Which one.
        name: &'static str,
        /// What it may be.
        range: &'static str,
    },
    /// A party's data does not suit its role, its algorithm or its part of the model.
    #[error("the data cannot be used: {fault}")]
    Data {
        /// The cause and the remedy.
        fault: &'static str,
    },
    /// A stored state is damaged, or cannot be used for this.
    #[error("this party's part of the model cannot be used: {fault}")]
    State {
        /// The cause and the remedy.
        fault: &'static str,
    },
    /// The two parts of a model were not trained together, or not equally far.
    #[error(
        "the {peer}'s part of the model is from another run or epoch; use parts that were saved \
         together, or train again"
    )]
    PartsDiffer {
        /// The party with the other part.
        peer: Role,
    },
    /// A number has left the range in which fixed-point arithmetic is certain to be exact.
    #[error(
        "fixed-point overflow in {quantity}; lower the learning rate, or clip outliers in the data"
    )]
    Overflow {
        /// What grew too large.
        quantity: &'static str,
    },
    /// An overflow that one of this party's own columns causes. The message leaves out which, so
    /// that a peer may be shown it.
    #[error(
        "fixed-point overflow: a value lies too far from the others of its column; clip it, or \
         leave the column out"
    )]
    Outlier {
        /// The column's index.
        column: usize,
    },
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
