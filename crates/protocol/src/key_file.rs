//! The stored form of a client's keys.
//!
//! In bincode with fixed-width integers: a magic string, a version, what the keys are for, the
//! secret key's residues and the evaluation keys' message. A SHA-256 of all that follows.

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::agreement::Agreement;
use crate::wire::{self, Kind};
use crate::{Error, Manifest};
use silentwood_bfv::{Kernel, SecretKey};

const MAGIC: [u8; 16] = *b"silentwood keys\n";
const VERSION: u16 = 1;

#[derive(Serialize, Deserialize)]
struct KeyFile<'a> {
    magic: [u8; 16],
    version: u16,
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
    let file = KeyFile {
        magic: MAGIC,
        version: VERSION,
        purpose: purpose(agreement),
        secret: Bytes::new(&residues),
        evaluation_keys: Bytes::new(evaluation_keys),
    };
    let mut bytes =
        Zeroizing::new(Vec::with_capacity(residues.len() + evaluation_keys.len() + 4096));
    bincode::serde::encode_into_std_write(file, &mut *bytes, wire::format())
        .expect("a vector takes any bytes");
    let digest = Sha256::digest(&*bytes);
    bytes.extend(digest);
    bytes
}

pub fn read(agreement: &Agreement, bytes: &[u8]) -> Result<(SecretKey, Vec<u8>), Error> {
    match wire::decode(bytes) {
        Some((MAGIC, VERSION)) => {}
        Some((MAGIC, found)) => return Err(Error::Version { found }),
        _ => return Err(Error::KeysDamaged),
    }
    let intact = bytes
        .split_last_chunk::<32>()
        .filter(|(body, digest)| Sha256::digest(body)[..] == digest[..]);
    let file: KeyFile =
        intact.and_then(|(body, _)| wire::decode(body)).ok_or(Error::KeysDamaged)?;
    if file.purpose != purpose(agreement) {
        return Err(Error::KeysDoNotFit);
    }
    let words = file.secret.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let residues = Zeroizing::new(words.collect::<Vec<_>>());
    let secret =
        SecretKey::from_residues(&agreement.ring, &residues).map_err(|_| Error::KeysDamaged)?;
    agreement.frame(Kind::Keys, 0).read(file.evaluation_keys).map_err(|_| Error::KeysDamaged)?;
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
    Ok(write(&agreement, &secret, &agreement.frame(Kind::Keys, 0).write(&keys)))
}

/// The ring, and the Galois element and primes of each rotation key.
fn purpose(Agreement { manifest, ring, keys }: &Agreement) -> Vec<u64> {
    let sizes = [
        ring.degree(),
        ring.data_primes(),
        manifest.parameters().prime_bits as usize,
        keys.relinearizes.into(),
    ];
    let rotations = keys
        .rotations
        .iter()
        .flat_map(|(&rotation, &primes)| [ring.galois_element(rotation), primes]);
    sizes.into_iter().chain(rotations).map(|number| number as u64).collect()
}
