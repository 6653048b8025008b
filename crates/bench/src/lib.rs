//! SilentWood's benchmarks, the paper's protocols as baselines, and its tables.

pub mod attack;
pub mod average;
pub mod backends;
pub mod cached;
pub mod case;
pub mod conformance;
pub mod contender;
pub mod explain;
pub mod guard;
mod job;
pub mod label;
pub mod link;
pub mod load;
pub mod long;
pub mod packed;
pub mod packvfl;
mod process;
pub mod product;
pub mod proxy;
pub mod published;
mod roles;
pub mod speed;
pub mod table;
pub mod tables;
pub mod tickets;
