//! `federate`, with each party a process of its own.

mod accuracy;
mod average;
mod files;
mod links;
mod parties;
mod party;
mod refusals;
mod resume;
