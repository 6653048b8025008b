//! The names that travel between the two sides.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A model's name, and the version that its owner gave it.
///
/// ```
/// let id = silentwood::net::ModelId::new("loans", "2025-03")?;
/// assert_eq!(id.to_string(), "loans (version 2025-03)");
/// # Ok::<(), silentwood::net::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModelId {
    pub(super) name: Name,
    pub(super) version: Name,
}

impl ModelId {
    /// The name by which clients ask for the model.
    pub fn name(&self) -> &str {
        &self.name.0
    }

    /// The version. Two models with one name and version are taken to be the same.
    pub fn version(&self) -> &str {
        &self.version.0
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (version {})", self.name(), self.version())
    }
}

/// Text that is safe to print, even when a peer chose it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Name(pub String);

impl TryFrom<String> for Name {
    /// The text that cannot be used.
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() || text.len() > 128 || text.contains(char::is_control) {
            return Err(text);
        }
        Ok(Self(text))
    }
}
