//! Bounds the time that spelling out a model's statistics takes.

use crate::limits::{Invalid, at_most};

/// The table entries and categories visited so far.
#[derive(Default)]
pub(super) struct Effort(usize);

impl Effort {
    const LIMIT: usize = 1_000_000_000;

    pub(super) fn spend(&mut self, visits: usize) -> Result<(), Invalid> {
        self.0 = self.0.saturating_add(visits);
        at_most(self.0, Self::LIMIT, "combinations of categories to go through")
    }
}
