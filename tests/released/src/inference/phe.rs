//! `silentwood::phe`.

use silentwood::Error;
use silentwood::phe::{Ciphertext, PublicKey, SecretKey};
use silentwood_phe::{Blinding, Packed, PackedSecret};

use crate::{Shared, Unwinds};

const _: fn(&[u8]) -> Result<PublicKey, Error> = PublicKey::from_bytes;
implements!(PublicKey: Shared, Packed<Ciphertext = Ciphertext>, Blinding, Unwinds);

const _: fn() -> Result<SecretKey, Error> = SecretKey::generate;
implements!(SecretKey: Shared, PackedSecret<Public = PublicKey>, Unwinds);

implements!(Ciphertext: Shared, Clone, Unwinds);
