//! Turns a user's named cells into a model's rows, in one way for every client.
//!
//! A [`Table`] does all of it. A reader of files can also use its parts: [`Matches`] finds the
//! columns, and a [`Column`] reads the cells of one, in some [`Spelling`].
//!
//! The server writes the schema, so it decides which cells are unreadable. If a row were held back
//! for that, counting rows would read cells. An unreadable row therefore goes out as a [`dummy`].

mod categories;
mod cell;
mod column;
mod error;
mod names;
mod number;
mod table;

pub use self::cell::{Cell, Spelling};
pub use self::column::{Column, Reading};
pub use self::error::{ColumnsError, Excerpt, Problem, Unreadable};
pub use self::names::{Matches, tidy};
pub use self::number::{Mark, Notation};
pub use self::table::{Table, dummy};

#[cfg(test)]
mod tests;
