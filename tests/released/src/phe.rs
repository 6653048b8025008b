//! `silentwood_phe`.

mod classify;
mod dgk;
mod gm;
mod paillier;
mod protocol;

use std::fmt::{Debug, Display};
use std::ops::{Add, Neg, Sub};

use rand::CryptoRng;
use silentwood_phe::{Blinding, Error, KeySize, Packed, PackedSecret, Value};
use zeroize::DefaultIsZeroes;

use crate::{Foreign, Shared, Unwinds, is};

fn error_variants(this: Error) {
    match this {
        Error::Version { found } => is::<u8>(found),
        Error::Unexpected => {}
        Error::Length { expected, found } => is::<(usize, usize)>((expected, found)),
        Error::Malformed { fault } => is::<&'static str>(fault),
        Error::Parameters { fault, remedy } => is::<(&'static str, &'static str)>((fault, remedy)),
        Error::NarrowSlot { modulus, needed } => is::<(u32, u128)>((modulus, needed)),
        Error::Exhausted => {}
        _ => {}
    }
}

const _: fn(&[u8], usize) -> Result<(), Error> = Error::check_length;
implements!(Error: Shared, Clone, Debug, PartialEq, Eq, std::error::Error, Display, Unwinds);

fn key_size_variants(this: KeySize) {
    match this {
        KeySize::Insecure512 => {}
        KeySize::Insecure1024 => {}
        KeySize::Bits2048 => {}
        KeySize::Bits3072 => {}
        _ => {}
    }
}

const _: &[KeySize] = KeySize::ALL;
const _: fn(KeySize) -> u32 = KeySize::bits;
implements!(KeySize: Shared, Clone, Copy, Debug, Default, PartialEq, Eq, Unwinds);

fn blinding_pick_blinded<This: Blinding>(
    this: &This,
    sources: &[<This as Packed>::Ciphertext],
    picks: &[Vec<usize>],
    rng: &mut dyn CryptoRng,
) -> Vec<<This as Packed>::Ciphertext> {
    This::pick_blinded(this, sources, picks, rng)
}

fn blinding_is<This: Blinding>(this: This) -> impl Packed {
    this
}
const _: Option<&dyn Blinding<Ciphertext = ()>> = None;
impl<Inner: Blinding> Blinding for Foreign<Inner> {
    fn pick_blinded(
        &self,
        _: &[Self::Ciphertext],
        _: &[Vec<usize>],
        _: &mut dyn CryptoRng,
    ) -> Vec<Self::Ciphertext> {
        unreachable!()
    }
}

fn packed_ciphertext_type<This: Packed>(value: This::Ciphertext) -> impl Clone + Send + Sync {
    value
}

fn packed_slots<This: Packed>(this: &This) -> usize {
    This::slots(this)
}

fn packed_modulus<This: Packed>(this: &This, slot: usize) -> Option<u32> {
    This::modulus(this, slot)
}

fn packed_to_bytes<This: Packed>(this: &This) -> Vec<u8> {
    This::to_bytes(this)
}

fn packed_fresh_len<This: Packed>(this: &This, count: usize) -> usize {
    This::fresh_len(this, count)
}

fn packed_reply_len<This: Packed>(this: &This, count: usize) -> usize {
    This::reply_len(this, count)
}

fn packed_read<This: Packed>(
    this: &This,
    bytes: &[u8],
    count: usize,
) -> Result<This::Ciphertext, Error> {
    This::read(this, bytes, count)
}

fn packed_constant<This: Packed>(this: &This, values: &[Value]) -> This::Ciphertext {
    This::constant(this, values)
}

fn packed_add<This: Packed>(
    this: &This,
    a: &This::Ciphertext,
    b: &This::Ciphertext,
) -> This::Ciphertext {
    This::add(this, a, b)
}

fn packed_negate<This: Packed>(this: &This, a: &This::Ciphertext) -> This::Ciphertext {
    This::negate(this, a)
}

fn packed_sum_of_products<This: Packed>(
    this: &This,
    terms: &[(&This::Ciphertext, &[Value])],
    bits: u32,
) -> This::Ciphertext {
    This::sum_of_products(this, terms, bits)
}

fn packed_hide<This: Packed>(
    this: &This,
    a: &This::Ciphertext,
    count: usize,
    rng: &mut dyn CryptoRng,
) -> Result<Vec<u8>, Error> {
    This::hide(this, a, count, rng)
}

fn packed_add_plain<This: Packed>(
    this: &This,
    a: &This::Ciphertext,
    values: &[Value],
) -> This::Ciphertext {
    This::add_plain(this, a, values)
}

fn packed_multiply<This: Packed>(
    this: &This,
    a: &This::Ciphertext,
    factors: &[Value],
    bits: u32,
) -> This::Ciphertext {
    This::multiply(this, a, factors, bits)
}

fn packed_is<This: Packed>(this: This) -> impl Sync {
    this
}
const _: Option<&dyn Packed<Ciphertext = ()>> = None;
impl<Inner: Packed> Packed for Foreign<Inner> {
    type Ciphertext = Inner::Ciphertext;
    fn slots(&self) -> usize {
        unreachable!()
    }
    fn modulus(&self, _: usize) -> Option<u32> {
        unreachable!()
    }
    fn to_bytes(&self) -> Vec<u8> {
        unreachable!()
    }
    fn fresh_len(&self, _: usize) -> usize {
        unreachable!()
    }
    fn read(&self, _: &[u8], _: usize) -> Result<Self::Ciphertext, Error> {
        unreachable!()
    }
    fn constant(&self, _: &[Value]) -> Self::Ciphertext {
        unreachable!()
    }
    fn add(&self, _: &Self::Ciphertext, _: &Self::Ciphertext) -> Self::Ciphertext {
        unreachable!()
    }
    fn sum_of_products(&self, _: &[(&Self::Ciphertext, &[Value])], _: u32) -> Self::Ciphertext {
        unreachable!()
    }
    fn hide(
        &self,
        _: &Self::Ciphertext,
        _: usize,
        _: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        unreachable!()
    }
}

fn packed_secret_public_type<This: PackedSecret>(value: This::Public) -> impl Packed {
    value
}

fn packed_secret_public<This: PackedSecret>(this: &This) -> &This::Public {
    This::public(this)
}

fn packed_secret_encrypt<This: PackedSecret>(
    this: &This,
    values: &[Value],
    rng: &mut dyn CryptoRng,
) -> Vec<u8> {
    This::encrypt(this, values, rng)
}

fn packed_secret_decrypt<This: PackedSecret>(
    this: &This,
    reply: &[u8],
    count: usize,
) -> Result<Vec<Value>, Error> {
    This::decrypt(this, reply, count)
}

fn packed_secret_zeros<This: PackedSecret>(
    this: &This,
    reply: &[u8],
    count: usize,
) -> Result<Vec<bool>, Error> {
    This::zeros(this, reply, count)
}

fn packed_secret_is<This: PackedSecret>(this: This) -> impl Sync {
    this
}
const _: Option<&dyn PackedSecret<Public = Foreign<silentwood_phe::gm::PublicKey>>> = None;
impl<Inner: PackedSecret> PackedSecret for Foreign<Inner> {
    type Public = Inner::Public;
    fn public(&self) -> &Self::Public {
        unreachable!()
    }
    fn encrypt(&self, _: &[Value], _: &mut dyn CryptoRng) -> Vec<u8> {
        unreachable!()
    }
    fn decrypt(&self, _: &[u8], _: usize) -> Result<Vec<Value>, Error> {
        unreachable!()
    }
}

const _: Value = Value::ZERO;
const _: fn(Value) -> Option<i128> = Value::to_i128;
const _: fn(Value, u32) -> u32 = Value::residue;
implements!(Value: Shared, Clone, Copy, Default, PartialEq, Eq, From<i128>, From<bool>, From<i32>, From<u32>, From<i64>, From<u64>, Add<Output = Value>, Sub<Output = Value>, Neg<Output = Value>, DefaultIsZeroes, Debug, Unwinds);
