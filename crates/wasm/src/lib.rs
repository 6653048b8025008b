//! `silentwood`'s own client, for the worker in `web/`. It carries values between JavaScript and
//! the engine, and holds no rule. `web/src/types.ts` has the shapes as JavaScript sees them.
#![cfg(target_arch = "wasm32")]

mod client;
mod failure;
mod manifest;
mod socket;
mod table;

pub use client::{Client, connect, url};
