//! Fields that format versions 3 and 4 added to the schema.
//!
//! Versions 1 and 2 of the manifest hold the schema in bincode, which has no place for them.
//! Later ones and compiled models hold it in JSON, where a field at its default is left out.

use serde::{Deserialize, Deserializer};

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn read<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    if deserializer.is_human_readable() { T::deserialize(deserializer) } else { Ok(T::default()) }
}
