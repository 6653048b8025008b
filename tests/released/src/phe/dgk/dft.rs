//! `silentwood_phe::dgk::dft`.

use std::fmt::Debug;

use rand::CryptoRng;
use silentwood_phe::dgk::dft::{Ciphertext, PublicKey, SecretKey, Slots};
use silentwood_phe::{Error, KeySize, Packed, PackedSecret};

use crate::{Shared, Unwinds};

const _: fn(usize, u32, u32) -> Result<Slots, Error> = Slots::new;
implements!(Slots: Shared, Clone, Debug, PartialEq, Eq, Unwinds);

const _: fn(&[u8], KeySize, Slots) -> Result<PublicKey, Error> = PublicKey::from_bytes;
implements!(PublicKey: Shared, Clone, Packed<Ciphertext = Ciphertext>, Unwinds);

const _: fn(KeySize, Slots, &mut dyn CryptoRng) -> Result<SecretKey, Error> = SecretKey::generate;
implements!(SecretKey: Shared, PackedSecret<Public = PublicKey>, Unwinds);

implements!(Ciphertext: Shared, Clone, Unwinds);
