//! One client's keys at work: from its messages to ciphertexts, and from results to hidden replies.

use std::sync::Arc;

use rayon::prelude::*;
use silentwood_bfv::{Ciphertext, EvaluationKeys, Flood, Hidden, Pool, ReplyFormat, Seed};

use super::ahead::Ahead;
use super::circuit::{Circuit, Upload};
use super::guard::Locked;
use super::memory::{PreparedFloods, prepared_floods};
use super::served::Served;
use crate::agreement::Agreement;
use crate::error::Error;
use crate::wire::Kind;

/// What a session and its queries share.
pub struct Keyed {
    pub served: Arc<Served>,
    pub keys: EvaluationKeys,
    /// For replies of slots, then for each limb of the scores.
    floods: Vec<Floods>,
    ahead: Ahead,
    /// If the model is guarded.
    canary: Option<Ciphertext>,
    #[cfg(feature = "net")]
    pub books: super::tickets::Books,
}

struct Floods {
    format: ReplyFormat,
    pool: Pool<Flood>,
}

impl Keyed {
    pub fn new(served: Arc<Served>, evaluation_keys: &[u8]) -> Result<Self, Error> {
        let Circuit { agreement, backend, .. } = &served.circuit;
        let are_fewest =
            evaluation_keys.len() == agreement.key_format(&agreement.fewest_keys).bytes();
        let set = if are_fewest { &agreement.fewest_keys } else { &agreement.keys };
        let parts = agreement.key_format(set).read(evaluation_keys)?;
        let mut keys = set.read(&agreement.ring, &parts)?;
        backend.load_keys(&mut keys)?;
        let empty = |PreparedFloods { format, count }| Floods { format, pool: Pool::new(count) };
        let floods = prepared_floods(agreement).map(empty).collect();
        Ok(Self {
            canary: agreement.layout().is_guarded.then(|| served.circuit.canary(set, &keys)),
            served,
            keys,
            floods,
            ahead: Ahead::default(),
            #[cfg(feature = "net")]
            books: Default::default(),
        })
    }

    pub fn agreement(&self) -> &Agreement {
        &self.served.circuit.agreement
    }

    /// Adds a blinding or a flood to its pool, and returns whether one had room.
    pub fn fill_pools(&self) -> bool {
        let top_up = |Floods { format, pool }: &Floods| pool.top_up(|| Some(self.flood(*format)));
        self.served.prepare() || self.floods.iter().any(top_up)
    }

    /// Applies one more shard's `select` to the announced masks, and returns whether it did.
    pub fn work_ahead(&self) -> bool {
        self.ahead.prepare(|seeds, shard| {
            self.served.circuit.select_masks(seeds.as_chunks().0, shard, &self.keys)
        })
    }

    pub fn receive(&self, kind: Kind, rows: usize, message: &[u8]) -> Result<Upload, Error> {
        let agreement = self.agreement();
        let parts = agreement.format(kind, rows).read(message)?;
        let (uploads, announcement) = parts.split_at(agreement.count(kind, rows));
        let read = |bytes: &&[u8]| agreement.ring.read(bytes, agreement.primes(kind));
        let mut ciphertexts: Vec<_> = uploads.par_iter().map(read).collect::<Result<_, _>>()?;
        if let Some(canary) = self.canary.as_ref().filter(|_| kind != Kind::Marks) {
            // That leaves no announced mask to work on ahead.
            ciphertexts.iter_mut().for_each(|input| agreement.ring.add_to(input, canary));
            return Ok(Upload { ciphertexts, of_masks: Vec::new() });
        }

        let seeds: Vec<_> = uploads.iter().map(|bytes| &bytes[..size_of::<Seed>()]).collect();
        let of_masks = announcement.first().map(|next| self.ahead.advance(&seeds.concat(), next));
        Ok(Upload { ciphertexts, of_masks: of_masks.unwrap_or_default() })
    }

    /// Draws the floods that a reply will take, as far as their pools hold them.
    pub fn stock_floods(&self, kind: Kind, rows: usize) {
        let floods = self.floods_of(kind);
        let count = self.agreement().count(kind, rows) / floods.len();
        floods.iter().for_each(|Floods { format, pool }| pool.stock(count, || self.flood(*format)));
    }

    /// The lock's outputs if there is one, and then the results, wrapped in its combination.
    pub fn reply(
        &self,
        (kind, rows): (Kind, usize),
        locked: Option<Locked>,
        results: Vec<Ciphertext>,
    ) -> Vec<u8> {
        let (of_lock, combination) = locked.map(|lock| (lock.outputs, lock.combination)).unzip();
        let (agreement, mut all) = (self.agreement(), of_lock.unwrap_or_default());
        let first = all.len();
        all.extend(results);
        let mut ciphertexts: Vec<_> =
            self.hide(kind, all).map(|hidden| hidden.to_bytes(&agreement.ring)).collect();
        if let Some(combination) = combination {
            let results = ciphertexts[first..].iter_mut().enumerate();
            results.for_each(|(number, bytes)| combination.wrap(number, bytes));
        }
        agreement.format(kind, rows).write(&ciphertexts)
    }

    /// Every reply passes through here.
    pub fn hide(
        &self,
        kind: Kind,
        results: Vec<Ciphertext>,
    ) -> impl IndexedParallelIterator<Item = Hidden> {
        let floods = self.floods_of(kind);
        let per_format = results.len() / floods.len();
        results.into_par_iter().enumerate().map(move |(number, result)| {
            let Floods { format, pool } = &floods[number / per_format];
            pool.take().unwrap_or_else(|| self.flood(*format)).hide(&self.agreement().ring, result)
        })
    }

    fn floods_of(&self, kind: Kind) -> &[Floods] {
        let (for_slots, by_limb) = self.floods.split_at(1);
        if kind == Kind::Scores { by_limb } else { for_slots }
    }

    fn flood(&self, format: ReplyFormat) -> Flood {
        Flood::new(&self.agreement().ring, &self.keys, format, &mut silentwood_bfv::rng())
    }
}
