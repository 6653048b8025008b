//! The client and the server, joined in memory by a relay that the tests control.

mod access;
mod distrust;
mod faults;
mod formats;
mod frames;
mod limits;
mod quota;
mod reload;
mod runs;
mod setting;
mod sheets;
mod tickets;
