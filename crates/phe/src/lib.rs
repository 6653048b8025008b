//! Packed additive encryption, and private comparison, argmax and classifiers on top of it.
//!
//! [`Packed`] and [`PackedSecret`] are the two halves of a key, for [`dgk`], [`paillier`] and
//! [`gm`] alike. The [`protocol`]s and the models of [`classify`] take any of them that fits.
//!
//! ```
//! use silentwood_phe::{KeySize, Packed, PackedSecret, Value, paillier};
//!
//! let rng = &mut silentwood_bfv::rng();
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
//!
//! # Secrets
//!
//! All randomness comes from the caller's generator. rand's thread generator repeats itself after a
//! fork, so the examples take `silentwood_bfv::rng()`, which does not.
//!
//! No branch or address depends on a key, a plaintext, a factor or a mask. The exceptions: key
//! generation, the rejected draws of uniform sampling, a check that an input is in range, which
//! stops at the first that is not, and building or running a classifier in the clear. This holds
//! of the source and rests on crypto-bigint; the machine code has not been analysed.
//!
//! Keys, shares, masks and models are wiped on drop, and none of them is `Debug`. Not wiped are
//! the intermediate results of arithmetic, what a growing vector leaves behind, BFV's encoded
//! plaintexts, and the copy of each secret prime that crypto-bigint keeps in its Montgomery
//! parameters, which it gives no way to wipe.

pub mod classify;
pub mod dgk;
mod error;
pub mod gm;
mod group;
mod key;
pub mod paillier;
mod power;
pub mod protocol;
mod scheme;
mod slotwise;
mod value;
mod wire;

pub use self::error::Error;
pub use self::key::KeySize;
pub use self::scheme::{Blinding, Packed, PackedSecret};
pub use self::value::Value;
pub use self::wire::{frame_bfv_key, open_bfv_key};
