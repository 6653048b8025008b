//! The side with the tensors and the key.

use silentwood_bfv::{FreshZero, Pool, WideRing};

use super::element::Element;
use super::message::{self, Offer};
use super::terms::{VALUE_BITS, VALUES, WEIGHT_BITS};
use super::{Error, Key, Tensors, Terms};
use crate::Channel;

/// Enough for two million values, in 34 MB.
const POOLED_ZEROS: usize = 256;

/// One party that contributes to means, in any number of rounds.
pub struct Client {
    name: String,
    key: Key,
    zeros: Pool<FreshZero>,
}

/// All that the server sent. Close the channel before decrypting it: a server that could see
/// whether that works would have a decryption oracle.
pub struct EncryptedMean {
    terms: Terms,
    clients: Vec<String>,
    own: Tensors,
    sums: Vec<Vec<u8>>,
}

/// The result of a round.
#[derive(Debug)]
#[non_exhaustive]
pub struct Mean {
    /// The client's own file, with the weighted mean in place of each value.
    pub tensors: Tensors,
    /// Whose updates it is the mean of, as the server says.
    pub clients: Vec<String>,
    /// The sum of their weights.
    pub total_weight: u64,
    /// The server's terms.
    pub terms: Terms,
}

impl Client {
    /// A client that the server and the other clients know by this name.
    pub fn new(name: &str, key: Key) -> Result<Self, Error> {
        message::check_name(name)?;
        Ok(Self { name: name.to_owned(), key, zeros: Pool::new(POOLED_ZEROS) })
    }

    /// Does a little of a later update's encryption, and returns whether there was any to do.
    /// Call it while idle, from any thread.
    pub fn prepare(&self) -> bool {
        self.zeros.top_up(|| Some(self.key.ring.zero(&self.key.secret)))
    }

    /// Sends an update, and waits until the round closes. The channel's other end must learn no
    /// more of an error than that there was one.
    pub fn contribute(
        &self,
        mut channel: impl Channel,
        tensors: Tensors,
        weight: u64,
    ) -> Result<EncryptedMean, Error> {
        let terms: Terms = message::receive(&mut channel)?;
        terms.check().map_err(|_| Error::Malformed)?;
        check_range(&terms, &tensors, weight)?;

        let (name, key_digest) = (self.name.clone(), self.key.digest());
        message::send(&mut channel, &Offer { name, key_digest, tensors: tensors.descriptions() })?;
        let mut ciphertexts = 0;
        for ciphertext in self.encrypt(&terms, &tensors, weight) {
            message::send_ciphertext(&mut channel, ciphertexts, &ciphertext)?;
            ciphertexts += 1;
        }

        let clients: Vec<String> = message::receive(&mut channel)?;
        if clients.iter().any(|name| message::check_name(name).is_err()) {
            return Err(Error::Malformed);
        }
        let sums = (0..ciphertexts)
            .map(|number| message::receive_ciphertext(&mut channel, number, WideRing::SUM_BYTES));
        Ok(EncryptedMean { terms, clients, own: tensors, sums: sums.collect::<Result<_, _>>()? })
    }

    /// Floats are within half a step of the exact mean before they are rounded, once, to their type.
    /// Integers and booleans are the exact mean's nearest, with halves rounded up.
    pub fn decrypt(&self, encrypted: EncryptedMean) -> Result<Mean, Error> {
        let EncryptedMean { terms, clients, own, sums } = encrypted;
        let mut plaintexts = sums
            .iter()
            .map_while(|sum| self.key.ring.decrypt(&self.key.secret, sum).ok())
            .peekable();
        let total = plaintexts.peek().map(|plaintext| plaintext[0]);
        let total = total.filter(|total| (1..=1 << WEIGHT_BITS).contains(total));
        let total = total.ok_or(Error::Garbled)?;

        // A ciphertext that is no sum of encryptions has noise in place of the total weight.
        let sound = plaintexts.take_while(|plaintext| plaintext[0] == total);
        let mut sums = sound.flat_map(|plaintext| plaintext.into_iter().skip(1));
        let tensors = own.refill(|element| {
            Ok(element.nearest(sums.next().ok_or(Error::Garbled)?, total, terms.fraction_bits))
        })?;
        Ok(Mean { tensors, clients, total_weight: total as u64, terms })
    }

    fn encrypt(
        &self,
        terms: &Terms,
        tensors: &Tensors,
        weight: u64,
    ) -> impl Iterator<Item = Vec<u8>> {
        let (Key { ring, secret }, weight) = (&self.key, i128::from(weight));
        let weighted = tensors.entries().map(move |entry| {
            let steps = entry.value * steps_per_unit(terms, entry.tensor.element);
            weight * i128::from(steps.round_ties_even() as i64)
        });
        let mut weighted = weighted.peekable();
        std::iter::from_fn(move || {
            weighted.peek()?;
            let zero = self.zeros.take().unwrap_or_else(|| ring.zero(secret));
            Some(ring.encrypt(zero, std::iter::once(weight).chain(weighted.by_ref().take(VALUES))))
        })
    }
}

fn steps_per_unit(terms: &Terms, element: Element) -> f64 {
    if element.is_float() { (1u64 << terms.fraction_bits) as f64 } else { 1.0 }
}

/// Whatever the other clients send within these limits, no sum wraps.
fn check_range(terms: &Terms, tensors: &Tensors, weight: u64) -> Result<(), Error> {
    let most = terms.most_weight();
    if !(1..=most).contains(&weight) {
        return Err(Error::Weight { most });
    }
    for entry in tensors.entries() {
        let element = entry.tensor.element;
        let limit = (1u64 << VALUE_BITS) as f64 / steps_per_unit(terms, element);
        if entry.value.abs() > limit {
            let remedy = match element.is_float() {
                true => "clip it, or lower the server's fraction-bits",
                false => "leave that tensor out",
            };
            return Err(Error::Overflow { place: entry.to_string(), limit: limit as u64, remedy });
        }
    }
    Ok(())
}
