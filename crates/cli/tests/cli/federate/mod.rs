//! `federate`, with each party a process of its own.

#[allow(dead_code, reason = "the tests that use it follow")]
mod party;
