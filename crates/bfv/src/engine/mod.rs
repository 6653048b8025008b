//! What needs the secret key and is SEAL's work where there is SEAL: making keys, and decrypting.

mod interface;
#[cfg(any(test, not(feature = "seal")))]
pub mod rust;
#[cfg(feature = "seal")]
mod seal;

pub use self::interface::Engine;
#[cfg(not(feature = "seal"))]
pub use self::rust::Secret;
#[cfg(feature = "seal")]
pub use seal_sys::SecretKey as Secret;
