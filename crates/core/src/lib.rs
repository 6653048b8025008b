//! The clear-text side of SilentWood: forests, importers, keys and plans.
//!
//! Programs depend on the `silentwood` crate, which re-exports the stable part of this one. The
//! rest may change in any release.

pub mod codeword;
pub mod compression;
pub mod conversion;
pub mod forest;
pub mod import;
pub mod key;
pub mod limits;
pub mod linear;
pub mod output;
pub mod plan;
pub mod round;
pub mod schema;
