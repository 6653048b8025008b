//! A program written against the release, commit 3237b23. That it compiles is the test.
//!
//! It names each documented item with its signature, fields, variants and traits, as rustdoc listed
//! them. Add to it after a release, and never change it to fit the code.

#![allow(dead_code, reason = "nothing here runs")]
#![allow(clippy::type_complexity, clippy::single_match, reason = "the release fixes these forms")]

macro_rules! implements {
    ($type:ty: $($bound:path),+) => {
        const _: () = {
            const fn check<T: $($bound +)+>() {}
            check::<$type>()
        };
    };
}

mod clear_text;
mod federated;
mod inference;
mod phe;

use std::panic::{RefUnwindSafe, UnwindSafe};

trait Shared: Send + Sync + Unpin {}
impl<T: Send + Sync + Unpin> Shared for T {}

trait Unwinds: UnwindSafe + RefUnwindSafe {}
impl<T: UnwindSafe + RefUnwindSafe> Unwinds for T {}

/// A user's type, which gives a trait only the items that the release required.
#[derive(Clone)]
struct Foreign<Inner>(Inner);

fn is<T>(_: T) {}

fn sendable<F: Future + Send>(future: F) -> F {
    future
}
