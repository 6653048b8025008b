//! The clear-text side of SilentWood: forests, importers, keys and plans.
//!
//! Programs depend on the `silentwood` crate, which re-exports the stable part of this one. The
//! rest may change in any release.

mod addition;
pub mod advice;
pub mod binding;
mod calibration;
mod cluster;
pub mod codeword;
pub mod compiled;
pub mod compression;
pub mod conversion;
mod decision;
pub mod fold;
pub mod forest;
pub mod grid;
pub mod import;
pub mod key;
pub mod layout;
pub mod limits;
pub mod lossy;
mod metric;
pub mod model;
pub mod options;
pub mod output;
pub mod plan;
mod quantize;
pub mod report;
pub mod round;
pub mod schema;
pub mod simplify;
pub mod warning;

pub use silentwood_bfv::linear;
