//! Packed additive encryption, as the protocols see it.

use rand::CryptoRng;

use crate::{Error, Value};

/// A public key: what the *evaluator* can do to vectors that it cannot read.
///
/// A ciphertext holds a vector, and every operation works slot by slot. Slots past the values
/// given hold zero. A computed ciphertext shows how it was made, so the only way to the wire is
/// [`hide`](Self::hide).
///
/// # Panics
/// Every method panics if it is given more values, or a larger `count`, than there are
/// [`slots`](Self::slots). Bytes never cause a panic.
pub trait Packed: Sync {
    /// An encrypted vector. It means something only under the key that made it.
    type Ciphertext: Clone + Send + Sync;

    /// The most values in one ciphertext.
    fn slots(&self) -> usize;

    /// The prime modulo which a slot computes, or `None` if every [`Value`] fits it.
    fn modulus(&self, slot: usize) -> Option<u32>;

    /// The key's wire form, which its type's `from_bytes` reads.
    fn to_bytes(&self) -> Vec<u8>;

    /// The size of the key holder's encryption of `count` values.
    fn fresh_len(&self, count: usize) -> usize;

    /// The size of a hidden ciphertext of `count` values.
    fn reply_len(&self, count: usize) -> usize {
        self.fresh_len(count)
    }

    /// Reads the key holder's encryption of `count` values.
    fn read(&self, bytes: &[u8], count: usize) -> Result<Self::Ciphertext, Error>;

    /// Known values as a ciphertext without randomness. Hiding it is public-key encryption.
    fn constant(&self, values: &[Value]) -> Self::Ciphertext;

    /// `a + b`.
    fn add(&self, a: &Self::Ciphertext, b: &Self::Ciphertext) -> Self::Ciphertext;

    /// `-a`: a product by -1, unless the scheme has a cheaper way.
    fn negate(&self, a: &Self::Ciphertext) -> Self::Ciphertext {
        self.multiply(a, &[Value::from(-1)], 0)
    }

    /// The sum of ciphertexts times factors: one per slot, or a single one for all slots.
    ///
    /// Factors are secret, and lie in `-2^bits..2^bits`. The time depends on `bits` only.
    ///
    /// # Panics
    /// It may panic if a factor is outside that range, or `bits` is above 255.
    fn sum_of_products(
        &self,
        terms: &[(&Self::Ciphertext, &[Value])],
        bits: u32,
    ) -> Self::Ciphertext;

    /// The first `count` slots with fresh randomness, for the key holder to decrypt. The others
    /// are dropped, zeroed or made random.
    ///
    /// It fails if the scheme bears only so much computation and the ciphertext has had more.
    fn hide(
        &self,
        a: &Self::Ciphertext,
        count: usize,
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error>;

    /// `a + values`.
    fn add_plain(&self, a: &Self::Ciphertext, values: &[Value]) -> Self::Ciphertext {
        self.add(a, &self.constant(values))
    }

    /// One term of a [`sum_of_products`](Self::sum_of_products).
    fn multiply(&self, a: &Self::Ciphertext, factors: &[Value], bits: u32) -> Self::Ciphertext {
        self.sum_of_products(&[(a, factors)], bits)
    }
}

/// A scheme whose hidden ciphertexts show their slots and nothing else, as the protocols need.
pub trait Blinding: Packed {
    /// Slot `j` of output `i` is slot `j` of `sources[picks[i][j]]`, times a fresh uniform non-zero
    /// factor. So zero stays zero, and anything else becomes uniform among the rest. The picks are
    /// secret.
    fn pick_blinded(
        &self,
        sources: &[Self::Ciphertext],
        picks: &[Vec<usize>],
        rng: &mut dyn CryptoRng,
    ) -> Vec<Self::Ciphertext>;
}

/// The secret key of a [`Packed`] scheme: what the *key holder* can do.
///
/// Whether a method fails never depends on the key's secret half, so an error is no oracle.
pub trait PackedSecret: Sync {
    /// The public key.
    type Public: Packed;

    /// The public key.
    fn public(&self) -> &Self::Public;

    /// Encrypts for the evaluator to [`read`](Packed::read).
    ///
    /// # Panics
    /// If there are more values than slots.
    fn encrypt(&self, values: &[Value], rng: &mut dyn CryptoRng) -> Vec<u8>;

    /// Decrypts a [hidden](Packed::hide) ciphertext. A slot with a [`modulus`](Packed::modulus)
    /// gives its remainder, and another its signed value, wrapped to 256 bits.
    fn decrypt(&self, reply: &[u8], count: usize) -> Result<Vec<Value>, Error>;

    /// Which slots of a hidden ciphertext are zero.
    fn zeros(&self, reply: &[u8], count: usize) -> Result<Vec<bool>, Error> {
        Ok(self.decrypt(reply, count)?.into_iter().map(|slot| slot == Value::ZERO).collect())
    }
}
