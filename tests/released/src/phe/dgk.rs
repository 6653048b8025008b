//! `silentwood_phe::dgk`.

mod dft;

use std::fmt::Debug;

use rand::CryptoRng;
use silentwood_phe::dgk::{Ciphertext, PublicKey, SecretKey, Slots};
use silentwood_phe::{Blinding, Error, KeySize, Packed, PackedSecret};

use crate::{Shared, Unwinds};

implements!(Ciphertext: Shared, Clone, Unwinds);

const _: fn(&[u8], KeySize, Slots) -> Result<PublicKey, Error> = PublicKey::from_bytes;
implements!(PublicKey: Shared, Clone, Packed<Ciphertext = Ciphertext>, Blinding, Unwinds);

const _: fn(KeySize, Slots, &mut dyn CryptoRng) -> Result<SecretKey, Error> = SecretKey::generate;
implements!(SecretKey: Shared, PackedSecret<Public = PublicKey>, Unwinds);

const _: fn(u32, usize) -> Result<Slots, Error> = Slots::above;
const _: fn(&Slots) -> &[u32] = Slots::primes;
implements!(Slots: Shared, Clone, Debug, PartialEq, Eq, Unwinds);
