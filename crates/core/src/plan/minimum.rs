//! The least that caps may be: what the owner asks for, and the steps that sizes round up to.

use crate::layout::Caps;

/// Caps that the owner raises, to leave room for a retrained model. Zero leaves one to the planner.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MinimumCaps {
    /// See [`Caps::thresholds`].
    pub thresholds: usize,
    /// See [`Caps::width`].
    pub width: usize,
    /// See [`Caps::trees`].
    pub trees: usize,
    /// See [`Caps::leaves`].
    pub leaves: usize,
    /// See [`Caps::block_size`].
    pub block_size: usize,
    /// See [`Caps::score_range`].
    pub score_range: f64,
    pub(crate) exactly: Option<Caps>,
}

/// Asks for exactly these caps, whatever the other fields say.
impl From<&Caps> for MinimumCaps {
    fn from(caps: &Caps) -> Self {
        Self { exactly: Some(caps.clone()), ..Self::default() }
    }
}

/// The numbers from `least` up that have at most three significant bits: four per doubling.
pub(super) fn steps(least: usize) -> impl Iterator<Item = usize> + Clone {
    std::iter::successors(Some(round_up(least.max(1))), |&step| Some(round_up(step + 1)))
}

/// The first of [`steps`].
pub(super) fn round_up(value: usize) -> usize {
    value.next_multiple_of(1 << value.max(1).ilog2().saturating_sub(2))
}

#[cfg(test)]
mod tests {
    #[test]
    fn there_are_four_steps_per_doubling() {
        assert_eq!(super::steps(61).take(6).collect::<Vec<_>>(), [64, 80, 96, 112, 128, 160]);
    }
}
