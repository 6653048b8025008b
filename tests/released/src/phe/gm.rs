//! `silentwood_phe::gm`.

use rand::CryptoRng;
use silentwood_phe::gm::{Ciphertext, PublicKey, SecretKey};
use silentwood_phe::{Blinding, Error, KeySize, Packed, PackedSecret};

use crate::{Shared, Unwinds};

implements!(Ciphertext: Shared, Clone, Unwinds);

const _: fn(&[u8], KeySize) -> Result<PublicKey, Error> = PublicKey::from_bytes;
implements!(PublicKey: Shared, Clone, Packed<Ciphertext = Ciphertext>, Blinding, Unwinds);

const _: fn(KeySize, &mut dyn CryptoRng) -> SecretKey = SecretKey::generate;
implements!(SecretKey: Shared, PackedSecret<Public = PublicKey>, Unwinds);
