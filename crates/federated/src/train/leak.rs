//! The runs of linear regression in which the peer's gradients give this party's rows away.

use std::fmt;

use super::batches::{Batches, Deal};
use crate::{Algorithm, Role, Settings};

/// A way in which the peer can work out the guest's labels or the host's scores, while it follows
/// the protocol. `Display` gives the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Leak {
    /// The peer's release deals new batches each epoch, so this party has to as well.
    #[non_exhaustive]
    NewBatches {
        /// Who learns from it.
        peer: Role,
    },
    /// The peer has at least half as many columns as a batch has rows.
    #[non_exhaustive]
    SmallBatches {
        /// Who learns from it.
        peer: Role,
        /// The peer's columns.
        columns: usize,
        /// The rows of the smallest batch.
        rows: usize,
    },
}

/// The leaks of a run with `peer`, which has so many `columns`.
pub fn find(
    settings: &Settings,
    batches: Batches,
    deal: Deal,
    peer: Role,
    columns: usize,
) -> Vec<Leak> {
    if settings.algorithm != Algorithm::Linear {
        return Vec::new();
    }
    let rows = batches.least();
    let batches_change = deal == Deal::EachEpoch && settings.epochs > 1 && rows < batches.rows;
    let leaks = [
        batches_change.then_some(Leak::NewBatches { peer }),
        (2 * columns >= rows).then_some(Leak::SmallBatches { peer, columns, rows }),
    ];
    leaks.into_iter().flatten().collect()
}

impl fmt::Display for Leak {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Self::NewBatches { peer } | Self::SmallBatches { peer, .. }) = *self;
        let secret = if peer == Role::Host { "labels" } else { "host's scores" };
        match self {
            Self::NewBatches { .. } => write!(
                formatter,
                "the {peer} runs an older release, which deals new batches each epoch, so it can \
                 work out the {secret} from its gradients; have it upgrade silentwood"
            ),
            Self::SmallBatches { columns, rows, .. } => write!(
                formatter,
                "the {peer} has {columns} columns for batches of {rows} rows, so it can work out \
                 much or all of the {secret} from its gradients; use larger batches or fewer columns"
            ),
        }
    }
}
