//! `silentwood_phe::protocol`.

use std::fmt::Debug;

use rand::CryptoRng;
use silentwood_phe::protocol::{
    Argmax, Bracket, ParSecureCompare, ParSecureCompareRaw, State, Turn, Waiting, converse,
};
use silentwood_phe::{Blinding, Error, PackedSecret};

use crate::{Shared, Unwinds, is};

fn argmax_fields(
    bracket: Bracket,
    candidates: usize,
    batch: usize,
    bits: u32,
    in_one_ciphertext: bool,
) -> Argmax {
    Argmax { bracket, candidates, batch, bits, in_one_ciphertext }
}

fn argmax_holder<'k, C: PackedSecret, V: PackedSecret>(
    this: Argmax,
    comparing: &'k C,
    values: &'k V,
) -> Result<Turn<'k, Vec<usize>>, Error> {
    Argmax::holder(this, comparing, values)
}

fn argmax_evaluator<'k, C: Blinding, V: Blinding>(
    this: Argmax,
    comparing: &'k C,
    values: &'k V,
    scores: &[V::Ciphertext],
    rng: &mut dyn CryptoRng,
) -> Result<Turn<'k, ()>, Error> {
    Argmax::evaluator(this, comparing, values, scores, rng)
}

implements!(Argmax: Shared, Clone, Copy, Debug, PartialEq, Eq, Unwinds);

fn bracket_variants(this: Bracket) {
    match this {
        Bracket::Linear => {}
        Bracket::Logarithmic => {}
    }
}

implements!(Bracket: Shared, Clone, Copy, Debug, PartialEq, Eq, Unwinds);

fn par_secure_compare_fields(count: usize, bits: u32) -> ParSecureCompare {
    ParSecureCompare { count, bits }
}

fn par_secure_compare_holder<'k, C: PackedSecret, V: PackedSecret, R: PackedSecret>(
    this: ParSecureCompare,
    comparing: &'k C,
    values: &'k V,
    results: &'k R,
) -> Result<Turn<'k, ()>, Error> {
    ParSecureCompare::holder(this, comparing, values, results)
}

fn par_secure_compare_evaluator<'k, C: Blinding, V: Blinding, R: Blinding>(
    this: ParSecureCompare,
    comparing: &'k C,
    values: &'k V,
    results: &'k R,
    arg4: [&V::Ciphertext; 2],
    rng: &mut dyn CryptoRng,
) -> Result<Turn<'k, R::Ciphertext>, Error> {
    ParSecureCompare::evaluator(this, comparing, values, results, arg4, rng)
}

implements!(ParSecureCompare: Shared, Clone, Copy, Debug, PartialEq, Eq, Unwinds);

fn par_secure_compare_raw_fields(count: usize, bits: u32) -> ParSecureCompareRaw {
    ParSecureCompareRaw { count, bits }
}

fn par_secure_compare_raw_holder<'k, C: PackedSecret, R: PackedSecret>(
    this: ParSecureCompareRaw,
    comparing: &'k C,
    results: &'k R,
    numbers: &[u64],
    rng: &mut dyn CryptoRng,
) -> Result<Turn<'k, ()>, Error> {
    ParSecureCompareRaw::holder(this, comparing, results, numbers, rng)
}

fn par_secure_compare_raw_evaluator<'k, C: Blinding, R: Blinding>(
    this: ParSecureCompareRaw,
    comparing: &'k C,
    results: &'k R,
    numbers: &[u64],
    rng: &mut dyn CryptoRng,
) -> Result<Turn<'k, R::Ciphertext>, Error> {
    ParSecureCompareRaw::evaluator(this, comparing, results, numbers, rng)
}

implements!(ParSecureCompareRaw: Shared, Clone, Copy, Debug, PartialEq, Eq, Unwinds);

fn state_variants<'k, T>(this: State<'k, T>) {
    match this {
        State::Waiting(a) => is::<Waiting<'k, T>>(a),
        State::Done(a) => is::<T>(a),
    }
}

fn state_is_send<'k, T>(this: State<'k, T>) -> impl Send
where
    T: Send,
{
    this
}

fn state_is_unpin<'k, T>(this: State<'k, T>) -> impl Unpin
where
    T: Unpin,
{
    this
}

fn turn_fields<'k, T>(send: Vec<Vec<u8>>, state: State<'k, T>) -> Turn<'k, T> {
    Turn { send, state }
}

fn turn_is_send<'k, T>(this: Turn<'k, T>) -> impl Send
where
    T: Send,
{
    this
}

fn turn_is_unpin<'k, T>(this: Turn<'k, T>) -> impl Unpin
where
    T: Unpin,
{
    this
}

fn waiting_message_len<'k, T>(this: &Waiting<'k, T>) -> usize {
    Waiting::<'k, T>::message_len(this)
}

fn waiting_receive<'k, T>(
    this: Waiting<'k, T>,
    message: &[u8],
    rng: &mut dyn CryptoRng,
) -> Result<Turn<'k, T>, Error> {
    Waiting::<'k, T>::receive(this, message, rng)
}

fn waiting_is_send<'k, T>(this: Waiting<'k, T>) -> impl Send + Unpin {
    this
}

fn call_converse<A, B>(
    first: Turn<'_, A>,
    second: Turn<'_, B>,
    rng: &mut dyn CryptoRng,
) -> Result<(A, B), Error> {
    converse(first, second, rng)
}
