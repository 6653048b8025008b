//! The server's tickets: a seed for each book, and a bit for each ticket that is spent.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;
use silentwood_bfv::{PerProcess, Seed, rng};
use silentwood_core::layout::SHEET_ROWS;
use silentwood_core::plan::sheet::{ExchangeMap, SheetMaps, TicketMaps};
use zeroize::Zeroizing;

use crate::error::Error;
use crate::residues;

/// The books that a session holds. One more pushes the oldest out.
const MOST_BOOKS: usize = 16;

/// A session's books. They live in one process's memory, so no other replica, version of the model
/// or fork can honour a ticket.
pub struct Books {
    /// Tells a client which of its connections lead here.
    pub issuer: u128,
    held: PerProcess<VecDeque<Book>>,
    /// A book, a slot, and what spending that one ticket would begin with.
    ahead: PerProcess<Option<(u64, usize, Honouring)>>,
}

struct Book {
    number: u64,
    seed: Zeroizing<Seed>,
    spent: [u64; SHEET_ROWS / 64],
}

/// Some spent tickets that wait for the client's next message. Each step consumes it.
pub struct Honouring {
    maps: Arc<SheetMaps>,
    rows: Vec<TicketMaps>,
    round: usize,
    /// This round's maps by row and exchange, once they are drawn.
    drawn: Vec<ExchangeMap>,
}

impl Default for Books {
    fn default() -> Self {
        Self { issuer: rng().random(), held: PerProcess::new(), ahead: PerProcess::new() }
    }
}

impl Books {
    /// Notes the book that a whole sheet with this seed has made, and returns its number.
    pub fn add(&self, seed: Zeroizing<Seed>) -> u64 {
        let (mut held, number) = (self.held.lock(), rng().random());
        if held.len() == MOST_BOOKS {
            held.pop_front();
        }
        held.push_back(Book { number, seed, spent: [0; _] });
        number
    }

    /// Spends some tickets of a book for good. `None` if any was spent before, or was never made.
    pub fn spend(
        &self,
        maps: &Arc<SheetMaps>,
        book: u64,
        slots: Range<usize>,
    ) -> Option<Honouring> {
        let mut held = self.held.lock();
        let at = held.iter().position(|held| held.number == book && slots.end <= SHEET_ROWS)?;
        let Book { seed, spent, .. } = &mut held[at];
        let mut was_spent = false;
        for (word, bit) in slots.clone().map(|slot| (slot / 64, 1 << (slot % 64))) {
            was_spent |= spent[word] & bit != 0;
            spent[word] |= bit;
        }
        let seed = seed.clone();
        if spent.iter().all(|&word| word == u64::MAX) {
            held.remove(at);
        }
        drop(held);
        let is_this = |(number, slot, _): &mut (u64, usize, _)| {
            *number == book && slots == (*slot..*slot + 1)
        };
        let ahead = self.ahead.lock().take_if(is_this).map(|(.., honouring)| honouring);
        (!was_spent).then(|| ahead.unwrap_or_else(|| Honouring::new(maps, &seed, slots)))
    }

    /// Draws a ticket's first maps. Only [`spend`](Self::spend) gives them out.
    pub fn draw_ahead(&self, maps: &Arc<SheetMaps>, book: u64, slot: usize) {
        let seed =
            self.held.lock().iter().find(|held| held.number == book).map(|held| held.seed.clone());
        if let Some(seed) = seed {
            let mut honouring = Honouring::new(maps, &seed, slot..slot + 1);
            honouring.prepare();
            *self.ahead.lock() = Some((book, slot, honouring));
        }
    }
}

impl Honouring {
    fn new(maps: &Arc<SheetMaps>, seed: &Seed, slots: Range<usize>) -> Self {
        let rows = slots.map(|slot| TicketMaps::new(maps, seed, slot)).collect();
        Self { maps: maps.clone(), rows, round: 0, drawn: Vec::new() }
    }

    /// The exact size of the message that comes next.
    pub fn expected_bytes(&self) -> usize {
        self.rows.len() * residues::message_len(&self.maps.sheet().rounds[self.round])
    }

    /// Whether a reply so far has depended on the values of the leaves, which come third.
    pub fn has_used_leaf_values(&self) -> bool {
        self.round > 2
    }

    /// Does the part of the next step that needs no message, while the client works on that.
    pub fn prepare(&mut self) {
        if self.drawn.is_empty() {
            for row in &mut self.rows {
                let exchanges = self.maps.sheet().rounds[self.round].iter();
                self.drawn.extend(exchanges.map(|exchange| row.draw(&self.maps, exchange)));
            }
        }
    }

    /// Takes the client's message, and returns the reply with the next state, if there is one.
    pub fn step(mut self, mut message: &[u8]) -> Result<(Option<Self>, Vec<u8>), Error> {
        if message.len() != self.expected_bytes() {
            return Err(Error::Length { expected: self.expected_bytes(), found: message.len() });
        }
        self.prepare();
        let (maps, mut reply) = (&*self.maps, Vec::new());
        let rounds = &maps.sheet().rounds;
        for (map, exchange) in self.drawn.drain(..).zip(rounds[self.round].iter().cycle()) {
            let inputs = residues::read(exchange.modulus(), exchange.inputs.len(), &mut message);
            residues::write(exchange.modulus(), &map.apply(maps, exchange, &inputs), &mut reply);
        }
        self.round += 1;
        Ok(((self.round < rounds.len()).then_some(self), reply))
    }
}
