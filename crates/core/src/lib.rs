//! The clear-text side of SilentWood: forests, importers, keys and plans.
//!
//! Programs depend on the `silentwood` crate, which re-exports the stable part of this one. The
//! rest may change in any release.

pub mod forest;
pub mod import;
pub mod key;
pub mod limits;
pub mod output;
pub mod schema;
