//! The clear-text side of SilentWood: forests, importers, keys and plans.
//!
//! Programs depend on the `silentwood` crate, which re-exports the stable part of this one. The
//! rest may change in any release.
//!
//! | Layer | Modules | Who holds it |
//! | --- | --- | --- |
//! | Columns and outputs | [`schema`], [`output`], [`key`], [`grid`], [`limits`] | Both sides |
//! | What an explanation means | [`contributions`], [`reasons`] | Both sides |
//! | The forest | [`forest`], [`import`], [`fold`], [`lossy`], [`simplify`], [`covered`] | The owner |
//! | Named cells to rows | [`binding`] | Both sides |
//! | The public layout | [`layout`], [`codeword`], [`compression`] | Both sides |
//! | The secret plan | [`plan`], [`conversion`] | The owner |
//! | The forest with its plan | [`model`], [`options`], [`compiled`], [`report`] | The owner |
//!
//! What both sides hold imports nothing of the owner's, as `tests/architecture` checks.

mod addition;
pub mod advice;
pub mod binding;
mod calibration;
pub mod class_type;
mod cluster;
pub mod codeword;
pub mod compiled;
pub mod compression;
pub mod contributions;
pub mod conversion;
pub mod covered;
mod decision;
mod explain;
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
pub mod reasons;
pub mod report;
pub mod round;
pub mod schema;
pub mod simplify;
pub mod warning;

pub use silentwood_bfv::linear;
