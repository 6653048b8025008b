//! Packed additive encryption.
//!
//! ```
//! use silentwood_phe::{KeySize, Packed, PackedSecret, Value, paillier};
//!
//! let rng = &mut rand::rng();
//! # let size = KeySize::Insecure512;
//! # #[cfg(any())]
//! let size = KeySize::default();
//! let secret = paillier::SecretKey::generate(size, rng);
//! let sent = secret.encrypt(&[3, -4].map(Value::from), rng);
//!
//! let public = secret.public();
//! let product = public.multiply(&public.read(&sent, 2)?, &[-5, 6].map(Value::from), 3);
//! let reply = public.hide(&product, 2, rng)?;
//!
//! assert_eq!(secret.decrypt(&reply, 2)?, [-15, -24].map(Value::from));
//! # Ok::<(), silentwood_phe::Error>(())
//! ```

mod error;
mod group;
mod key;
pub mod paillier;
mod power;
mod scheme;
mod slotwise;
mod value;
mod wire;

pub use self::error::Error;
pub use self::key::KeySize;
pub use self::scheme::{Blinding, Packed, PackedSecret};
pub use self::value::Value;
