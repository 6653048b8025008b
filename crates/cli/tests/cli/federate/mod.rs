//! `federate`, with each party a process of its own.

mod average;
mod party;
