//! `silentwood_federated`.

mod average;

use std::fmt::{Debug, Display};
use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use silentwood_federated::ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use silentwood_federated::{
    Algorithm, Channel, Data, Difference, Error, Intersection, MemoryChannel, Part, Role, Settings,
    State, Trainer, Twin, arbitrate, intersect,
};

use crate::{Foreign, Shared, Unwinds, is};

fn channel_send<This: Channel>(this: &mut This, message: &[u8]) -> io::Result<()> {
    This::send(this, message)
}

fn channel_receive<This: Channel>(this: &mut This, most: usize) -> io::Result<Vec<u8>> {
    This::receive(this, most)
}

fn channel_is<This: Channel>(this: This) -> impl Send {
    this
}
const _: Option<&dyn Channel> = None;
impl<Inner: Channel> Channel for Foreign<Inner> {
    fn send(&mut self, _: &[u8]) -> io::Result<()> {
        unreachable!()
    }
    fn receive(&mut self, _: usize) -> io::Result<Vec<u8>> {
        unreachable!()
    }
}

const _: fn() -> (MemoryChannel, MemoryChannel) = MemoryChannel::pair;
implements!(MemoryChannel: Send, Unpin, Debug, Channel, Unwinds);

const _: fn(Array2<f64>, Array1<f64>) -> Result<Data, Error> = Data::guest;
const _: fn(Array2<f64>) -> Result<Data, Error> = Data::host;
const _: fn(&Data) -> Role = Data::role;
const _: fn(&Data) -> ArrayView2<'_, f64> = Data::features;
const _: fn(&Data) -> Option<ArrayView1<'_, f64>> = Data::labels;
implements!(Data: Shared, Clone, Unwinds);

fn error_variants(this: Error) {
    match this {
        Error::Link { peer, reason } => is::<(Role, io::Error)>((peer, reason)),
        Error::Malformed { peer } => is::<Role>(peer),
        Error::SettingsDiffer { peer, differences } => {
            is::<(Role, Vec<Difference>)>((peer, differences))
        }
        Error::Setting { name, range } => is::<(&'static str, &'static str)>((name, range)),
        Error::Data { fault } => is::<&'static str>(fault),
        Error::State { fault } => is::<&'static str>(fault),
        Error::PartsDiffer { peer } => is::<Role>(peer),
        Error::Overflow { quantity } => is::<&'static str>(quantity),
        #[cfg(feature = "federated-default")]
        Error::Encryption(a) => is::<silentwood::Error>(a),
        _ => {}
    }
}

implements!(Error: Shared, Debug, std::error::Error, Display);
#[cfg(feature = "federated-default")]
implements!(Error: From<silentwood::Error>);

fn intersection_fields(this: Intersection) {
    let _: Vec<usize> = this.rows;
    let _: usize = this.their_count;
}

implements!(Intersection: Shared, Unwinds);

const _: fn(Role, &[String], &mut dyn Channel) -> Result<Intersection, Error> = intersect;

fn algorithm_variants(this: Algorithm) {
    match this {
        Algorithm::Linear => {}
        Algorithm::Logistic => {}
        Algorithm::Neural => {}
        _ => {}
    }
}

const _: fn(Algorithm) -> bool = Algorithm::has_arbiter;
const _: fn(Algorithm) -> &'static str = Algorithm::loss_name;
implements!(Algorithm: Shared, Clone, Copy, Debug, PartialEq, Eq, Serialize, DeserializeOwned, Display, Unwinds);

fn difference_fields(this: Difference) {
    let _: &'static str = this.name;
    let _: String = this.ours;
    let _: String = this.theirs;
}

implements!(Difference: Shared, Clone, Debug, PartialEq, Eq, Display, Unwinds);

fn role_variants(this: Role) {
    match this {
        Role::Guest => {}
        Role::Host => {}
        Role::Arbiter => {}
    }
}

implements!(Role: Shared, Clone, Copy, Debug, PartialEq, Eq, Serialize, DeserializeOwned, Display, Unwinds);

fn settings_fields(this: Settings) {
    let _: Algorithm = this.algorithm;
    let _: u32 = this.epochs;
    let _: usize = this.batch_size;
    let _: f64 = this.learning_rate;
    let _: u64 = this.seed;
    let _: usize = this.bottom_units;
    let _: usize = this.interactive_units;
}

const _: fn(Algorithm) -> Settings = Settings::new;
const _: fn(&Settings) -> Result<(), Error> = Settings::check;
const _: fn(&Settings, &Settings) -> Vec<Difference> = Settings::differences;
implements!(Settings: Shared, Clone, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);

const _: fn(&Part) -> Role = Part::role;
const _: fn(&Part) -> Algorithm = Part::algorithm;
const _: fn(&Part) -> usize = Part::columns;
const _: fn(&Part) -> Option<(Array1<f64>, f64)> = Part::coefficients;
const _: fn(&Part, ArrayView2<'_, f64>, &mut dyn Channel) -> Result<Option<Array1<f64>>, Error> =
    Part::predict;
implements!(Part: Shared, Clone, Serialize, DeserializeOwned, Unwinds);

const _: fn(&Settings, &Data) -> Result<State, Error> = State::new;
const _: fn(&State) -> u32 = State::epochs;
const _: fn(&State) -> Role = State::role;
const _: fn(&State) -> &Settings = State::settings;
implements!(State: Shared, Clone, Serialize, DeserializeOwned, Unwinds);

fn trainer_start<'a>(
    settings: &Settings,
    data: &Data,
    states: Vec<State>,
    peer: &'a mut dyn Channel,
    arbiter: Option<&'a mut dyn Channel>,
) -> Result<Trainer<'a>, Error> {
    Trainer::<'a>::start(settings, data, states, peer, arbiter)
}

fn trainer_is_done<'a>(this: &Trainer<'a>) -> bool {
    Trainer::<'a>::is_done(this)
}

fn trainer_epoch<'a>(this: &mut Trainer<'a>) -> Result<Option<f64>, Error> {
    Trainer::<'a>::epoch(this)
}

fn trainer_state<'s>(this: &'s Trainer<'_>) -> &'s State {
    Trainer::state(this)
}

fn trainer_finish<'a>(this: Trainer<'a>) -> Result<Part, Error> {
    Trainer::<'a>::finish(this)
}

fn trainer_is_send<'a>(this: Trainer<'a>) -> impl Send + Unpin {
    this
}

const _: fn((&State, &Data), (&State, &Data)) -> Result<Twin, Error> = Twin::train;
const _: fn(&Twin) -> &[f64] = Twin::losses;
const _: fn(&Twin, ArrayView2<'_, f64>, ArrayView2<'_, f64>) -> Result<Array1<f64>, Error> =
    Twin::predict;
implements!(Twin: Shared, Unwinds);

fn call_arbitrate(
    guest: &mut dyn Channel,
    host: &mut dyn Channel,
    after_epoch: impl FnMut(u32),
) -> Result<(), Error> {
    arbitrate(guest, host, after_epoch)
}
