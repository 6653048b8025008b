//! Tests of the program as users run it.

mod cases;
mod columnar;
mod commands;
mod distrust;
mod doubts;
mod explain;
#[cfg(feature = "federated")]
mod federate;
mod guard;
mod label;
mod library;
mod predict;
mod program;
mod proxy;
mod release;
mod service;
mod sheets;
