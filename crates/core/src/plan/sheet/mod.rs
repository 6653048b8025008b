//! The plan's maps, applied to one row in each slot.
//!
//! They are the maps of an ordinary query: the same forms, flips, factors and shuffles. Each row
//! draws its own from a seed, group by group. A [`RowRun`] turns the draws into plaintexts for a
//! sheet, and [`TicketMaps`] use them in the clear.
//!
//! A round is an affine map `M x + c` that does not depend on the row. That allows *tickets*:
//!
//! ```text
//!              the client sends     the server returns
//! a sheet      Enc(x)               Enc(M x + c)
//! a book       Enc(pad)             Enc(M pad + mask)            ahead, one ticket in each slot
//! a ticket     x - pad              M (x - pad) + c - mask       later, in the clear
//! ```
//!
//! Every loop here runs over public sizes, zero weights included.

mod dense;
mod drawn;
mod maps;
mod row;
mod run;
mod ticket;
mod words;

pub use self::maps::SheetMaps;
pub use self::run::{Purpose, RUN_ROWS, RowRun};
pub use self::ticket::{ExchangeMap, TicketMaps};
pub use super::compare::Relation;
