//! What the product and the paper's protocols have in common, so that one loop times them all.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::link::Network;

/// A client and a server that have exchanged keys.
pub trait Contender {
    /// Scores a row under encryption. A wrong answer is an error, and so is [`OverCap`].
    fn score(&self, row: &[f64], network: Option<Network>) -> Result<Sample>;
}

/// The cost of one row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The client's wall time, from the row to its scores.
    pub seconds: f64,
    /// The bytes in both directions, without keys.
    pub bytes: usize,
    /// For the published protocol, the time from its packed paths to the client's converted reply.
    pub conversion_seconds: Option<f64>,
}

/// What one of the paper's protocols may take before it is given up.
#[derive(Clone, Copy)]
pub struct Caps {
    /// For one row.
    pub time: Duration,
    /// For the ciphertexts that it holds at once.
    pub gigabytes: u64,
}

/// Why a run has no time. The paper writes N/A.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum OverCap {
    /// It was stopped after this many seconds.
    #[error("over {0} s")]
    Time(u64),
    /// Its ciphertexts need more than this many gigabytes.
    #[error("over {0} GB")]
    Memory(u64),
    /// It needs more noise budget, or more slots, than any 128-bit ring has.
    #[error("fits no ring")]
    Ring,
}

impl Sample {
    /// The bytes, in millions.
    pub fn megabytes(&self) -> f64 {
        self.bytes as f64 / 1e6
    }
}

impl OverCap {
    /// Whether the run would be given up under these caps too.
    pub fn holds_under(self, caps: Caps) -> bool {
        match self {
            Self::Time(seconds) => caps.time.as_secs() <= seconds,
            Self::Memory(gigabytes) => caps.gigabytes <= gigabytes,
            Self::Ring => true,
        }
    }
}
