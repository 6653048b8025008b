//! `silentwood_federated::average`.

use std::fmt::{Debug, Display};
use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use silentwood_federated::Channel;
use silentwood_federated::average::{
    Client, EncryptedMean, Error, Key, Mean, Outcome, Server, Tensors, Terms, Update,
};
use zeroize::Zeroizing;

use crate::{Shared, Unwinds, is};

const _: fn(&str, Key) -> Result<Client, Error> = Client::new;
const _: fn(&Client) -> bool = Client::prepare;

fn client_contribute(
    this: &Client,
    channel: impl Channel,
    tensors: Tensors,
    weight: u64,
) -> Result<EncryptedMean, Error> {
    Client::contribute(this, channel, tensors, weight)
}

const _: fn(&Client, EncryptedMean) -> Result<Mean, Error> = Client::decrypt;
implements!(Client: Shared, Unwinds);

implements!(EncryptedMean: Shared, Unwinds);

fn mean_fields(this: Mean) {
    let _: Tensors = this.tensors;
    let _: Vec<String> = this.clients;
    let _: u64 = this.total_weight;
    let _: Terms = this.terms;
}

implements!(Mean: Shared, Debug, Unwinds);

fn error_variants(this: Error) {
    match this {
        Error::File { fault } => is::<String>(fault),
        Error::NotFinite { place } => is::<String>(place),
        Error::Overflow { place, limit, remedy } => {
            is::<(String, u64, &'static str)>((place, limit, remedy))
        }
        Error::Weight { most } => is::<u64>(most),
        Error::Setting { name, range } => is::<(&'static str, &'static str)>((name, range)),
        Error::KeyDamaged => {}
        Error::Version { found } => is::<u16>(found),
        Error::Link(a) => is::<io::Error>(a),
        Error::Malformed => {}
        Error::Storage(a) => is::<io::Error>(a),
        Error::KeyDiffers => {}
        Error::TensorsDiffer { difference } => is::<String>(difference),
        Error::Replaced => {}
        Error::Full => {}
        Error::TooFew { found, needed } => is::<(usize, usize)>((found, needed)),
        Error::Garbled => {}
        #[cfg(feature = "federated-default")]
        Error::Encryption(a) => is::<silentwood::Error>(a),
        _ => {}
    }
}

implements!(Error: Shared, Debug, std::error::Error, Display);
#[cfg(feature = "federated-default")]
implements!(Error: From<silentwood::Error>);

const _: fn() -> Result<Key, Error> = Key::generate;
const _: fn(&[u8]) -> Result<Key, Error> = Key::from_bytes;
const _: fn(&Key) -> Zeroizing<Vec<u8>> = Key::to_bytes;
implements!(Key: Shared, Debug, Unwinds);

const _: fn(&Outcome) -> &[String] = Outcome::clients;

fn outcome_send(this: &Outcome, channel: impl Channel) -> Result<(), Error> {
    Outcome::send(this, channel)
}

implements!(Outcome: Shared, Unwinds);

const _: fn(Terms) -> Result<Server, Error> = Server::new;

fn server_receive(this: &Server, channel: impl Channel) -> Result<Update, Error> {
    Server::receive(this, channel)
}

fn server_add(
    this: &Server,
    updates: Vec<Update>,
    left_out: impl FnMut(usize, Error),
) -> Result<Outcome, Error> {
    Server::add(this, updates, left_out)
}

implements!(Server: Shared, Unwinds);

const _: fn(&Update) -> &str = Update::name;
implements!(Update: Shared, Unwinds);

const _: fn(Vec<u8>) -> Result<Tensors, Error> = Tensors::from_file;
const _: fn(&Tensors) -> &[u8] = Tensors::as_file;

fn tensors_values(this: &Tensors) -> impl Iterator<Item = f64> {
    Tensors::values(this)
}

implements!(Tensors: Shared, Clone, Debug, Unwinds);

fn terms_fields(this: Terms) {
    let _: usize = this.clients;
    let _: usize = this.min_clients;
    let _: u32 = this.fraction_bits;
}

const _: u32 = Terms::FRACTION_BITS;
const _: fn(usize) -> Terms = Terms::new;
const _: fn(&Terms) -> f64 = Terms::step;
const _: fn(&Terms) -> Result<(), Error> = Terms::check;
implements!(Terms: Shared, Clone, Copy, Debug, PartialEq, Eq, Serialize, DeserializeOwned, Unwinds);
