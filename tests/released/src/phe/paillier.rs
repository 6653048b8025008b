//! `silentwood_phe::paillier`.

use rand::CryptoRng;
use silentwood_phe::paillier::{Ciphertext, PublicKey, SecretKey};
use silentwood_phe::{Blinding, Error, KeySize, Packed, PackedSecret};

use crate::{Shared, Unwinds};

const _: fn(Ciphertext) -> silentwood_phe::gm::Ciphertext = |same| same;

const _: fn(&[u8], KeySize) -> Result<PublicKey, Error> = PublicKey::from_bytes;
implements!(PublicKey: Shared, Clone, Packed<Ciphertext = silentwood_phe::gm::Ciphertext>, Blinding, Unwinds);

const _: fn(KeySize, &mut dyn CryptoRng) -> SecretKey = SecretKey::generate;
implements!(SecretKey: Shared, PackedSecret<Public = PublicKey>, Unwinds);
