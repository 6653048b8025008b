//! The stored form of a client's keys.
//!
//! In an [`Envelope`], as bincode with fixed-width integers: what the keys are for, the secret key's
//! residues and the evaluation keys' message.

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use silentwood_bfv::stored::{Envelope, Fault};
use silentwood_bfv::{Kernel, SecretKey};
use silentwood_core::layout::{Manifest, parameters_of};
use zeroize::Zeroizing;

use crate::agreement::Agreement;
use crate::error::Error;
use crate::wire::{self, Kind};

const ENVELOPE: Envelope = Envelope { magic: b"silentwood keys\n", version_bytes: 2, newest: 1 };

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    purpose: Vec<u64>,
    #[serde(borrow)]
    secret: &'a Bytes,
    #[serde(borrow)]
    evaluation_keys: &'a Bytes,
}

pub fn write(
    agreement: &Agreement,
    secret: &SecretKey,
    evaluation_keys: &[u8],
) -> Zeroizing<Vec<u8>> {
    // Buffers get their full size at once, since growing would leave copies behind.
    let mut residues = Zeroizing::new(Vec::with_capacity(size_of_val(secret.residues())));
    residues.extend(secret.residues().iter().flat_map(|residue| residue.to_le_bytes()));
    let contents = Contents {
        purpose: purpose(agreement),
        secret: Bytes::new(&residues),
        evaluation_keys: Bytes::new(evaluation_keys),
    };
    ENVELOPE.seal(ENVELOPE.newest, residues.len() + evaluation_keys.len() + 4096, |file| {
        bincode::serde::encode_into_std_write(contents, file, wire::encoding())
            .expect("a vector takes any bytes");
    })
}

pub fn read(agreement: &Agreement, bytes: &[u8]) -> Result<(SecretKey, Vec<u8>), Error> {
    let contents = ENVELOPE.open(bytes).map_err(|fault| match fault {
        Fault::Version { found, .. } => Error::Version { found: found as u16 },
        Fault::Foreign | Fault::Damaged => Error::KeysDamaged,
    })?;
    let file: Contents = wire::decode(contents).ok_or(Error::KeysDamaged)?;
    if file.purpose != purpose(agreement) {
        return Err(Error::KeysDoNotFit);
    }
    let words = file.secret.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let residues = Zeroizing::new(words.collect::<Vec<_>>());
    let secret =
        SecretKey::from_residues(&agreement.ring, &residues).map_err(|_| Error::KeysDamaged)?;
    agreement.format(Kind::Keys, 0).read(file.evaluation_keys).map_err(|_| Error::KeysDamaged)?;
    Ok((secret, file.evaluation_keys.to_vec()))
}

/// A key file with the same secret and new evaluation keys, which the fixtures are too small for.
pub fn with_new_evaluation_keys(
    manifest: &Manifest,
    bytes: &[u8],
) -> Result<Zeroizing<Vec<u8>>, Error> {
    let agreement = Agreement::new(manifest, Kernel::chosen()?)?;
    let (secret, _) = read(&agreement, bytes)?;
    let keys = agreement.keys.generate(&agreement.ring, &secret)?;
    Ok(write(&agreement, &secret, &agreement.format(Kind::Keys, 0).write(&keys)))
}

/// The ring, and the Galois element and primes of each rotation key.
fn purpose(Agreement { manifest, ring, keys, .. }: &Agreement) -> Vec<u64> {
    let sizes = [
        ring.degree(),
        ring.data_primes(),
        parameters_of(manifest).prime_bits as usize,
        keys.relinearizes.into(),
    ];
    let rotations = keys
        .rotations
        .iter()
        .flat_map(|(&rotation, &primes)| [ring.galois_element(rotation), primes]);
    sizes.into_iter().chain(rotations).map(|number| number as u64).collect()
}
