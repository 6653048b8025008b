//! Every scheme and protocol, through the public API.

mod classify;
mod formats;
mod hostile;
mod keys;
mod protocols;
mod schemes;
mod views;
