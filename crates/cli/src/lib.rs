//! The CSV reader and writer of the `silentwood` program, in a library so that its tests, fuzz
//! target and benchmarks can use them. This is not a stable API: programs embed the `silentwood`
//! crate.

#[doc(hidden)]
pub mod results;
#[doc(hidden)]
pub mod rows;
