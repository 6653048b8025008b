//! The side that adds, without a key.
//!
//! An update waits in a temporary file until the round closes. So one that breaks off has touched
//! no sum, memory does not grow with the clients, and the first to come does not decide what the
//! others must match.

use std::fs::File;
use std::io::{Read, Seek, Write};

use silentwood_bfv::{Ciphertext, WideRing};

use super::message::{self, Offer};
use super::tensors::Description;
use super::terms::VALUES;
use super::{Error, Terms};
use crate::Channel;

/// Bounds the disk that one client can fill.
const MOST_VALUES: usize = 1 << 32;

/// Takes updates from any number of threads. When to stop waiting is up to its caller.
pub struct Server {
    terms: Terms,
    ring: WideRing,
}

/// One client's ciphertexts, all there and well-formed.
pub struct Update {
    offer: Offer,
    ciphertexts: usize,
    file: File,
}

/// The sums that every client of a round gets.
pub struct Outcome {
    clients: Vec<String>,
    sums: Vec<Vec<u8>>,
}

impl Server {
    /// A server for any number of rounds on these terms.
    pub fn new(terms: Terms) -> Result<Self, Error> {
        terms.check()?;
        Ok(Self { terms, ring: WideRing::new()? })
    }

    /// Takes one client's update. An error concerns that client alone.
    pub fn receive(&self, mut channel: impl Channel) -> Result<Update, Error> {
        message::send(&mut channel, &self.terms)?;
        let offer: Offer = message::receive(&mut channel)?;
        let mut tensors = offer.tensors.iter();
        let values = tensors.try_fold(0usize, |sum, tensor| sum.checked_add(tensor.values()?));
        let values = values.filter(|values| (1..=MOST_VALUES).contains(values));
        let ciphertexts = values.ok_or(Error::Malformed)?.div_ceil(VALUES);
        message::check_name(&offer.name)?;

        let mut file = tempfile::tempfile().map_err(Error::Storage)?;
        for number in 0..ciphertexts {
            let bytes = message::receive_ciphertext(&mut channel, number, WideRing::TERM_BYTES)?;
            self.ring.read_term(&bytes).map_err(|_| Error::Malformed)?;
            file.write_all(&bytes).map_err(Error::Storage)?;
        }
        file.rewind().map_err(Error::Storage)?;
        Ok(Update { offer, ciphertexts, file })
    }

    /// Adds the updates whose key and tensors are the most common; among equals, the earliest.
    /// `left_out` hears of every other one, by its index.
    pub fn add(
        &self,
        updates: Vec<Update>,
        mut left_out: impl FnMut(usize, Error),
    ) -> Result<Outcome, Error> {
        let mut verdicts = judge(&updates);
        let counted = verdicts.iter_mut().filter(|verdict| verdict.is_ok());
        counted.skip(self.terms.clients).for_each(|verdict| *verdict = Err(Error::Full));
        let judged = updates.into_iter().zip(verdicts).enumerate();
        let mut updates: Vec<Update> = judged
            .filter_map(|(index, (update, verdict))| {
                verdict.map(|()| update).map_err(|reason| left_out(index, reason)).ok()
            })
            .collect();

        let (found, needed) = (updates.len(), self.terms.min_clients);
        if found < needed {
            return Err(Error::TooFew { found, needed });
        }
        let sums = (0..updates[0].ciphertexts).map(|_| {
            let mut sum = self.next_term(&mut updates[0])?;
            for update in &mut updates[1..] {
                self.ring.ring().add_to(&mut sum, &self.next_term(update)?);
            }
            Ok(self.ring.ring().write_whole(&sum))
        });
        let sums = sums.collect::<Result<_, Error>>()?;
        let mut clients: Vec<_> = updates.into_iter().map(|update| update.offer.name).collect();
        clients.sort();
        Ok(Outcome { clients, sums })
    }

    fn next_term(&self, update: &mut Update) -> Result<Ciphertext, Error> {
        let mut bytes = vec![0; WideRing::TERM_BYTES];
        update.file.read_exact(&mut bytes).map_err(Error::Storage)?;
        Ok(self.ring.read_term(&bytes)?)
    }
}

impl Update {
    /// Its client's name, which is safe to print.
    pub fn name(&self) -> &str {
        &self.offer.name
    }
}

impl Outcome {
    /// Whose updates were added.
    pub fn clients(&self) -> &[String] {
        &self.clients
    }

    /// Answers one of those clients.
    pub fn send(&self, mut channel: impl Channel) -> Result<(), Error> {
        message::send(&mut channel, &self.clients)?;
        let mut sums = self.sums.iter().enumerate();
        sums.try_for_each(|(number, sum)| message::send_ciphertext(&mut channel, number, sum))
    }
}

/// Whether each update counts. A client that starts again after sending must not count twice.
fn judge(updates: &[Update]) -> Vec<Result<(), Error>> {
    let is_latest = |index: usize| {
        updates[index + 1..].iter().all(|later| later.name() != updates[index].name())
    };
    let offers: Vec<_> =
        (0..updates.len()).map(|index| is_latest(index).then(|| &updates[index].offer)).collect();
    let support = |offer: &&Offer| {
        let alike = |other: &&&Offer| {
            other.key_digest == offer.key_digest && other.tensors == offer.tensors
        };
        offers.iter().flatten().filter(alike).count()
    };
    let common = offers.iter().flatten().copied().rev().max_by_key(support);
    let verdict = |offer: &Option<&Offer>| {
        let (offer, common) = offer.zip(common).ok_or(Error::Replaced)?;
        if offer.key_digest != common.key_digest {
            return Err(Error::KeyDiffers);
        }
        match offer.tensors == common.tensors {
            true => Ok(()),
            false => Err(Error::TensorsDiffer {
                difference: difference(&offer.tensors, &common.tensors),
            }),
        }
    };
    offers.iter().map(verdict).collect()
}

/// The first way in which two lists of tensors differ.
fn difference(own: &[Description], common: &[Description]) -> String {
    let same = own.iter().zip(common).take_while(|(own, common)| own == common).count();
    match (own.get(same), common.get(same)) {
        (Some(own), Some(common)) if own.name == common.name => format!(
            "{own} is {} of shape {:?} here, and {} of shape {:?} for the other clients",
            own.element, own.shape, common.element, common.shape
        ),
        (Some(own), common) if common.is_none_or(|common| own.name < common.name) => {
            format!("the other clients do not have {own}")
        }
        (_, Some(common)) => format!("{common} of the other clients is missing"),
        (_, None) => unreachable!("the lists differ"),
    }
}
