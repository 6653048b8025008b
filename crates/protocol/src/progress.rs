//! How far a query has come, for either role.

use silentwood_core::layout::{Layout, Round};

/// The number of one of the [`Layout::rounds`].
#[derive(Clone, Copy)]
pub struct Progress(usize);

impl Progress {
    pub const START: Self = Self(0);

    pub fn round(self, layout: &Layout) -> Round {
        layout.rounds().nth(self.0).expect("a query keeps its layout")
    }

    /// `None` in the last round.
    pub fn next(self, layout: &Layout) -> Option<Self> {
        (self.0 + 1 < layout.rounds().count()).then_some(Self(self.0 + 1))
    }
}
