//! `federate`, with each party a process of its own.

mod accuracy;
mod average;
mod columns;
mod files;
mod links;
mod parties;
mod party;
mod refusals;
mod release;
mod resume;
