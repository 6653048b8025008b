//! The two sides of a key: one encrypts and decrypts, the other computes and replies.

use rayon::prelude::*;
use silentwood_bfv::linear::{Lanes, Shape};
use silentwood_bfv::{
    Ciphertext, Decryptor, Error, EvaluationKeys, Flood, FreshZero, Pool, PublicZero, Ring,
    SecretKey, rng,
};

use super::field::{self, MODULUS};
use super::{PRIMES, Rotations, SLOTS, Scheme};
use crate::product::Sums;

/// The encryptions of zero of one kind that are kept ready.
const READY: usize = 4;

/// Holds a secret key, which lives for one run and is never stored.
pub struct KeyHolder {
    scheme: Scheme,
    secret: SecretKey,
    decryptor: Decryptor,
    zeros: Pool<FreshZero>,
}

/// Computes on ciphertexts under another party's key.
pub struct Evaluator {
    scheme: Scheme,
    keys: EvaluationKeys,
    floods: Pool<Flood>,
    zeros: Pool<PublicZero>,
}

impl KeyHolder {
    /// A fresh key, and the wire form of what an [`Evaluator`] needs.
    pub fn generate(scheme: &Scheme, rotations: &Rotations) -> Result<(Self, Vec<Vec<u8>>), Error> {
        let secret = SecretKey::generate(scheme.ring())?;
        let public = Scheme::key_set(rotations).generate(scheme.ring(), &secret)?;
        let decryptor = secret.decryptor(scheme.ring(), Scheme::reply_format())?;
        Ok((Self { scheme: scheme.clone(), secret, decryptor, zeros: Pool::new(READY) }, public))
    }

    /// Makes encryptions of zero ahead of need.
    pub fn prepare(&self) {
        while self.zeros.top_up(|| Some(self.zero())) {}
    }

    /// The wire form of a ciphertext with these slots, and zero in the others.
    pub fn encrypt(&self, slots: &[u64]) -> Vec<u8> {
        let (ring, zero) = (self.scheme.ring(), self.zeros.take().unwrap_or_else(|| self.zero()));
        zero.encrypt(ring, &ring.encode_wide(slots), MODULUS, PRIMES)
    }

    /// The same for several.
    pub fn encrypt_all(&self, plaintexts: &[Vec<u64>]) -> Vec<Vec<u8>> {
        plaintexts.par_iter().map(|slots| self.encrypt(slots)).collect()
    }

    /// The slots of some replies, one after another.
    pub fn decrypt(&self, replies: &[Vec<u8>]) -> Result<Vec<u64>, Error> {
        let slots =
            |reply: &Vec<u8>| Ok(self.scheme.ring().decode_wide(&self.decryptor.decrypt(reply)?));
        Ok(replies.par_iter().map(slots).collect::<Result<Vec<_>, Error>>()?.concat())
    }

    fn zero(&self) -> FreshZero {
        self.secret.zero(self.scheme.ring(), PRIMES, &mut rng())
    }

    #[cfg(test)]
    pub(super) fn secret(&self) -> &SecretKey {
        &self.secret
    }
}

impl Evaluator {
    /// Reads what [`KeyHolder::generate`] gave, from anyone.
    pub fn new(scheme: &Scheme, rotations: &Rotations, keys: &[Vec<u8>]) -> Result<Self, Error> {
        let keys: Vec<&[u8]> = keys.iter().map(Vec::as_slice).collect();
        let keys = Scheme::key_set(rotations).read(scheme.ring(), &keys)?;
        Ok(Self { scheme: scheme.clone(), keys, floods: Pool::new(READY), zeros: Pool::new(READY) })
    }

    /// The operations on plaintexts and ciphertexts.
    pub fn ring(&self) -> &Ring {
        self.scheme.ring()
    }

    /// The key holder's public keys.
    pub fn keys(&self) -> &EvaluationKeys {
        &self.keys
    }

    /// Makes the floods of the next replies ahead of need.
    pub fn prepare_replies(&self) {
        while self.floods.top_up(|| Some(self.flood())) {}
    }

    /// Makes public-key encryptions of zero ahead of need.
    pub fn prepare_encryptions(&self) {
        while self.zeros.top_up(|| Some(self.zero())) {}
    }

    /// Reads what [`KeyHolder::encrypt`] gave, from anyone.
    pub fn read(&self, bytes: &[u8]) -> Result<Ciphertext, Error> {
        self.ring().read(bytes, PRIMES)
    }

    /// The wire form of a public-key encryption of these slots.
    pub fn encrypt(&self, slots: &[u64]) -> Vec<u8> {
        let (ring, zero) = (self.ring(), self.zeros.take().unwrap_or_else(|| self.zero()));
        ring.write_whole(&zero.encrypt(ring, &ring.encode_wide(slots), MODULUS))
    }

    /// For each output, the sum over all inputs and all offsets below `width` of the input, turned
    /// left by the offset, times `diagonal(output, input, offset)`.
    pub fn apply(
        &self,
        inputs: &[Ciphertext],
        (outputs, width): (usize, usize),
        diagonal: impl Fn(usize, usize, usize) -> Vec<u64> + Sync,
    ) -> Vec<Ciphertext> {
        let (lanes, sources) = (Lanes { degree: SLOTS, count: 1 }, inputs.len());
        let shape = Shape { lanes, inputs: sources, outputs, sources, stride: 1, width };
        self.scheme.backend().apply_dense(
            &shape,
            &|output, source, offset| diagonal(output, source.input, offset),
            inputs,
            &self.keys,
        )
    }

    /// The only way from computed ciphertexts to their key's holder, who learns each of their
    /// `sums` plus its addend and nothing else: the slots are masked, and the noise is flooded.
    pub fn reply(
        &self,
        ciphertexts: Vec<Ciphertext>,
        sums: &Sums,
        addends: &[u64],
    ) -> Vec<Vec<u8>> {
        let (ring, masks) = (self.ring(), sums.spread(addends));
        let hide = |(mut ciphertext, mask): (Ciphertext, &[u64])| {
            ring.add_plain(&mut ciphertext, &ring.encode_wide(mask));
            let flood = self.floods.take().unwrap_or_else(|| self.flood());
            flood.hide(ring, ciphertext).to_bytes(ring)
        };
        ciphertexts.into_par_iter().zip_eq(masks.par_chunks(SLOTS)).map(hide).collect()
    }

    /// Splits each of the sums plus its addend into two shares: replies that hold the key holder's,
    /// and this party's.
    pub fn share(
        &self,
        ciphertexts: Vec<Ciphertext>,
        sums: &Sums,
        addends: &[u64],
    ) -> (Vec<Vec<u8>>, Vec<u64>) {
        let kept = field::random(addends.len());
        let rest: Vec<u64> = addends
            .iter()
            .zip(&kept)
            .map(|(&addend, &kept)| field::subtract(addend, kept))
            .collect();
        (self.reply(ciphertexts, sums, &rest), kept)
    }

    fn flood(&self) -> Flood {
        Flood::new(self.ring(), &self.keys, Scheme::reply_format(), &mut rng())
    }

    fn zero(&self) -> PublicZero {
        self.keys.zero(self.ring(), &mut rng())
    }
}
