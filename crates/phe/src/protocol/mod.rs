//! Private comparison and argmax, as state machines without I/O.
//!
//! The *key holder* has the secret keys, and the *evaluator* the public ones and the ciphertexts.
//! Each protocol is a set of public parameters with a method per party, which gives that party's
//! first [`Turn`]. The sizes of all messages follow from the parameters and the kinds of key.
//!
//! A protocol takes up to three keys, which may be one and the same:
//!
//! | Key | Encrypts | Each slot must |
//! | --- | --- | --- |
//! | `comparing` | single bits of numbers | have a modulus above three times the bits compared |
//! | `values` | whole numbers | be wide, or all share a modulus of at least `2^(bits + 1) - 1` |
//! | `results` | the outcome | |
//!
//! ```
//! use silentwood_phe::protocol::{Argmax, Bracket, converse};
//! use silentwood_phe::{KeySize, Packed, PackedSecret, Value, dgk, paillier};
//!
//! let rng = &mut silentwood_bfv::rng();
//! # let size = KeySize::Insecure512;
//! # #[cfg(any())]
//! let size = KeySize::default();
//! let comparing = dgk::SecretKey::generate(size, dgk::Slots::above(64, 2)?, rng)?;
//! let values = paillier::SecretKey::generate(size, rng);
//! let sent = values.encrypt(&[7, 900, -3, 900].map(Value::from), rng);
//! let scores = [values.public().read(&sent, 4)?];
//!
//! let bracket = Bracket::Logarithmic;
//! let argmax = Argmax { bracket, candidates: 4, batch: 1, bits: 16, in_one_ciphertext: true };
//! let holder = argmax.holder(&comparing, &values)?;
//! let evaluator = argmax.evaluator(comparing.public(), values.public(), &scores, rng)?;
//! assert_eq!(converse(holder, evaluator, rng)?, (vec![1], ()));
//! # Ok::<(), silentwood_phe::Error>(())
//! ```

mod affine;
mod argmax;
mod compare;
mod levels;
mod party;
mod raw;
mod shares;
mod square;
mod turn;

pub use self::argmax::{Argmax, Bracket};
pub use self::compare::{ParSecureCompare, ParSecureCompareRaw};
pub use self::turn::{State, Turn, Waiting, converse};

/// A list that is wiped on drop.
type Secrets<T> = zeroize::Zeroizing<Vec<T>>;

fn secrets<T: zeroize::Zeroize>(items: impl IntoIterator<Item = T>) -> Secrets<T> {
    Secrets::new(items.into_iter().collect())
}
