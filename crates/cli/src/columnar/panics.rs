//! The arrow and parquet crates panic on some damaged files. Here that becomes an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use crate::rows::Problem;

thread_local! {
    static IS_CAUGHT: Cell<bool> = const { Cell::new(false) };
}

/// Keeps those panics off standard error, for the whole process.
pub fn hide_caught_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_CAUGHT.get() {
            report(panic);
        }
    }));
}

/// Runs a decoder, which must not be used again after an error.
pub(super) fn decoding<T>(decode: impl FnOnce() -> Result<T, Problem>) -> Result<T, Problem> {
    IS_CAUGHT.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_CAUGHT.set(false);
    outcome.unwrap_or_else(|_| Err(Problem::Damaged("it contradicts itself".into())))
}

pub(super) fn damaged(cause: impl ToString) -> Problem {
    Problem::Damaged(cause.to_string().chars().take(200).collect())
}
