//! Released paths of items that [`layout`](crate::layout) and [`plan`](crate::plan) define.

#![allow(missing_docs, reason = "each item has its own")]

pub use crate::layout::{Layout, Slots, parts};
pub use crate::plan::twin;

pub mod compare {
    pub use crate::layout::CompareLayout;
}

pub mod label {
    pub use crate::layout::{LabelLayout, Share, WIDEST_SCORE};
    pub use crate::plan::Veil;
}

pub mod leaves {
    pub use silentwood_bfv::modular::{fractions, inverse};

    pub use crate::layout::LeafLayout;
}

pub mod paths {
    pub use crate::layout::PathLayout;
}
