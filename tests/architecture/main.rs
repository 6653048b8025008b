//! Rules on which module may use which, checked on the source.

mod circles;
mod secrets;
mod source;
