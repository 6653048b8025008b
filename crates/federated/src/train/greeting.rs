//! The first message each way, by which the guest and the host find that they can work together.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::State;
use super::batches::Deal;
use super::state::Run;
use crate::data::MOST_COLUMNS;
use crate::link::Link;
use crate::{Error, Role, Settings};

/// Of all that guest, host and arbiter send. It comes first in each one's first message.
pub const VERSION: u16 = 1;
pub const UNALIGNED: Error = Error::Data {
    fault: "the guest and the host have different numbers of rows; align them by ID",
};
const MOST_STATES: usize = 8;
/// Listed among its states by a party that deals its batches once. Version 1 of the offer has no
/// field for that, and a party that always deals afresh passes over a state that it does not have.
pub const DEALS_ONCE: (Run, u32) = (*b"deals just once.", 0);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    Training,
    Prediction,
}

pub struct Greeting {
    offer: Offer,
    states: Vec<State>,
}

#[derive(Serialize, Deserialize)]
struct Offer {
    version: u16,
    purpose: Purpose,
    role: Role,
    settings: Settings,
    rows: usize,
    inputs: usize,
    /// The run and the epochs of each state that it could go on from.
    states: Vec<(Run, u32)>,
    /// Its half of the new run's name.
    run: Run,
}

pub struct Agreed {
    /// The columns that the guest's and the host's weights meet.
    pub inputs: [usize; 2],
    /// New at every start: an epoch that is done twice gives shares that do not go together.
    pub run: Run,
    pub deal: Deal,
}

impl Greeting {
    /// For `states` that have been checked, and are all of one party and its columns.
    pub fn new(
        purpose: Purpose,
        settings: &Settings,
        rows: usize,
        states: Vec<State>,
    ) -> Result<Self, Error> {
        let first = states.first().filter(|_| states.len() <= MOST_STATES);
        let first = first.ok_or(Error::State { fault: "give from one to eight states" })?;
        let deals_once = purpose == Purpose::Training && Deal::of(settings.algorithm) == Deal::Once;
        let listed = states.iter().map(|state| (state.run, state.epochs));
        let offer = Offer {
            version: VERSION,
            purpose,
            role: first.role,
            settings: settings.clone(),
            rows,
            inputs: first.input_count(),
            states: listed.chain(deals_once.then_some(DEALS_ONCE)).collect(),
            run: silentwood_bfv::rng().random(),
        };
        Ok(Self { offer, states })
    }

    /// Gives the newest state that both parties have.
    pub fn exchange(self, peer: &mut Link) -> Result<(State, Agreed), Error> {
        let ours = self.offer;
        let theirs: Offer = peer.exchange(|link| link.send(&ours), Link::receive)?;
        if (theirs.version, theirs.purpose, theirs.role) != (VERSION, ours.purpose, peer.peer)
            || !(1..=MOST_COLUMNS + 1).contains(&theirs.inputs)
        {
            return Err(peer.malformed());
        }
        let differences = ours.settings.differences(&theirs.settings);
        if ours.purpose == Purpose::Training && !differences.is_empty() {
            return Err(Error::SettingsDiffer { peer: peer.peer, differences });
        }
        if theirs.rows != ours.rows {
            return Err(UNALIGNED);
        }
        let is_common = |state: &State| theirs.states.contains(&(state.run, state.epochs));
        let newest =
            self.states.into_iter().filter(is_common).max_by_key(|state| (state.epochs, state.run));
        let state = newest.ok_or(Error::PartsDiffer { peer: peer.peer })?;

        let mut inputs = [ours.inputs, theirs.inputs];
        inputs.rotate_left(usize::from(ours.role == Role::Host));
        let run = std::array::from_fn(|n| ours.run[n] ^ theirs.run[n]);
        let both_deal_once = [ours, theirs].iter().all(|offer| offer.states.contains(&DEALS_ONCE));
        let deal = if both_deal_once { Deal::Once } else { Deal::EachEpoch };
        Ok((state, Agreed { inputs, run, deal }))
    }
}
