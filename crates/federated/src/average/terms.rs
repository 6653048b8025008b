//! The public choices of a round, and the fixed-point format that follows from them.

use serde::{Deserialize, Serialize};
use silentwood_bfv::WideRing;

use super::Error;

/// All weights together are at most two to this power.
pub(super) const WEIGHT_BITS: u32 = 32;
/// A value is at most two to this power steps from zero, so no weighted sum can wrap.
pub(super) const VALUE_BITS: u32 = WideRing::SUM_BITS - WEIGHT_BITS;
/// The values in a ciphertext, after the weight.
pub(super) const VALUES: usize = WideRing::VALUES - 1;

/// What the server tells every client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Terms {
    /// The round is full with this many updates.
    pub clients: usize,
    /// With fewer updates than this, there is no mean.
    pub min_clients: usize,
    /// Floats are rounded to this many binary places.
    pub fraction_bits: u32,
}

impl Terms {
    /// A step of about 10^-9, for values up to about a million.
    pub const FRACTION_BITS: u32 = 30;

    /// Terms that give a mean of any two or more of so many clients.
    pub fn new(clients: usize) -> Self {
        Self { clients, min_clients: 2, fraction_bits: Self::FRACTION_BITS }
    }

    /// What floats are rounded to a multiple of. Their mean is within half of it.
    pub fn step(&self) -> f64 {
        0.5f64.powi(self.fraction_bits as i32)
    }

    /// Refuses a setting that is out of its range.
    pub fn check(&self) -> Result<(), Error> {
        let rules = [
            ("clients", "from 2 to 1000", (2..=WideRing::MOST_TERMS).contains(&self.clients)),
            ("min-clients", "from 2 to clients", (2..=self.clients).contains(&self.min_clients)),
            ("fraction-bits", "at most 50", self.fraction_bits <= VALUE_BITS),
        ];
        let broken = rules.into_iter().find(|&(_, _, holds)| !holds);
        broken.map_or(Ok(()), |(name, range, _)| Err(Error::Setting { name, range }))
    }

    /// The server sees no weight, so each client keeps to its share of the total.
    pub(super) fn most_weight(&self) -> u64 {
        (1 << WEIGHT_BITS) / self.clients as u64
    }
}
