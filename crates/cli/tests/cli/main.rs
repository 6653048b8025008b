//! Tests of the CSV reader and of the program as users run it.

mod rows;
