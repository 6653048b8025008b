//! The third party of VFL-LinR. It has the key and no data, and sees only masked slots.

use serde::{Deserialize, Serialize};

use super::Setup;
use super::batches::Batches;
use super::greeting::VERSION;
use super::range::Quantity;
use crate::data::MOST_COLUMNS;
use crate::link::Link;
use crate::product::Product;
use crate::scheme::{KeyHolder, Rotations, Scheme};
use crate::settings::MOST_BATCH;
use crate::{Channel, Error, Role};

/// All that the arbiter is told.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Plan {
    rows: usize,
    batch_size: usize,
    /// The guest's and the host's.
    inputs: [usize; 2],
    epochs_done: u32,
    epochs: u32,
}

/// Serves one run of linear regression, and calls `after_epoch` with the number of each epoch.
///
/// It keeps nothing between runs, so a run can resume with a new arbiter.
pub fn arbitrate(
    guest: &mut dyn Channel,
    host: &mut dyn Channel,
    mut after_epoch: impl FnMut(u32),
) -> Result<(), Error> {
    let mut links = [Link::new(Role::Guest, guest), Link::new(Role::Host, host)];
    let plan = Plan::receive(&mut links[0])?;
    if Plan::receive(&mut links[1])? != plan {
        return Err(links[1].malformed());
    }
    let (holder, keys) = KeyHolder::generate(&Scheme::new()?, &plan.rotations())?;
    links.iter_mut().try_for_each(|link| link.send_all(&keys))?;

    for done in plan.epochs_done..plan.epochs {
        for rows in plan.batches().sizes() {
            for (link, inputs) in links.iter_mut().zip(plan.inputs) {
                // The slots themselves would show their party the gradient of a few rows each.
                let sums = product(inputs, rows).sums();
                let slots = holder.decrypt(&link.receive_replies(&sums)?)?;
                link.send_words(&sums.total(&slots))?;
            }
        }
        let overflows: [Option<Quantity>; 2] = [links[0].receive()?, links[1].receive()?];
        overflows.into_iter().try_for_each(Quantity::refuse)?;
        after_epoch(done + 1);
    }
    Ok(())
}

/// A party's transposed inputs and its term, times the residuals of a batch.
pub fn product(inputs: usize, rows: usize) -> Product {
    Product::new(inputs + 1, rows)
}

impl Plan {
    pub fn new(setup: &Setup) -> Self {
        Self {
            rows: setup.batches.rows,
            batch_size: setup.settings.batch_size,
            inputs: setup.inputs,
            epochs_done: setup.epochs_done,
            epochs: setup.settings.epochs,
        }
    }

    pub fn send(&self, role: Role, arbiter: &mut Link) -> Result<(), Error> {
        arbiter.send(&(VERSION, role, self))
    }

    /// Those of the wider party include the other's.
    pub fn rotations(&self) -> Rotations {
        let inputs = self.inputs[0].max(self.inputs[1]);
        self.batches().rotations(|rows| product(inputs, rows).rotations())
    }

    fn receive(link: &mut Link) -> Result<Self, Error> {
        let (version, role, plan): (u16, Role, Self) = link.receive()?;
        let is_valid = (version, role) == (VERSION, link.peer)
            && plan.rows > 0
            && (1..=MOST_BATCH).contains(&plan.batch_size)
            && plan.inputs.iter().all(|inputs| (1..=MOST_COLUMNS + 1).contains(inputs));
        if is_valid { Ok(plan) } else { Err(link.malformed()) }
    }

    fn batches(&self) -> Batches {
        Batches::new(self.rows, self.batch_size)
    }
}
