//! Tests of the program as users run it.

mod cases;
mod commands;
#[cfg(feature = "federated")]
mod federate;
mod label;
mod predict;
mod program;
mod release;
mod service;
