//! Parquet and Arrow IPC: files whose columns have names and types of their own.
//!
//! Only a file's names and types, or damage to it, can stop a run. What a cell holds can only make
//! its row unreadable.

mod cells;
mod folder;
mod ipc;
mod panics;
mod part;
mod reader;
mod writer;

pub use self::folder::parts_in;
pub use self::panics::hide_caught_panics;
pub use self::part::{Format, Part};
pub use self::reader::TypedRows;
pub use self::writer::ParquetWriter;
