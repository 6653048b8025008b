//! How far a query has come, for either role.

use silentwood_core::layout::{Layout, Round};

/// One of the [`Layout::rounds`].
#[derive(Clone, Copy)]
pub struct Progress {
    pub round: Round,
    number: usize,
}

impl Progress {
    pub fn start(layout: &Layout) -> Self {
        Self::at(0, layout).expect("a query has rounds")
    }

    /// `None` in the last round.
    pub fn next(self, layout: &Layout) -> Option<Self> {
        Self::at(self.number + 1, layout)
    }

    fn at(number: usize, layout: &Layout) -> Option<Self> {
        layout.rounds().nth(number).map(|round| Self { round, number })
    }
}
