//! The client's tickets: made in a sheet, and spent in the clear.
//!
//! What it sends for a row is its message less a uniform pad. The pad has only ever left this
//! process encrypted, under a key that served no other exchange. So what it sends is uniform,
//! whatever the server has answered.

use std::fmt;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use silentwood_bfv::Seed;
use silentwood_core::key::Key;
use silentwood_core::layout::{
    Exchange, Outcome, Round, SHEET_ROWS, SheetLayout, SheetLock, SheetRow,
};
use zeroize::Zeroizing;

use super::sheet::Occupant;
use crate::error::Error;
use crate::residues;

/// One row's pads, and its shares of every reply.
///
/// Two rows under one ticket would show the server their difference. So it cannot be copied, and
/// spending consumes it:
///
/// ```compile_fail,E0382
/// # use silentwood::internals::{Spending, Ticket};
/// # use silentwood_core::layout::SheetLayout;
/// fn twice(sheet: std::sync::Arc<SheetLayout>, ticket: Ticket, keys: Vec<u64>) {
///     Spending::start(sheet.clone(), [(ticket, keys.clone())]);
///     Spending::start(sheet, [(ticket, keys)]);
/// }
/// ```
pub struct Ticket {
    pads: Zeroizing<Seed>,
    shares: Shares,
}

/// A ticket while its book is being made.
pub struct BlankTicket {
    ticket: Ticket,
    pads: ChaCha12Rng,
}

/// Some rows that wait for the server's reply, each under its ticket. Each step consumes it.
pub struct Spending {
    sheet: Arc<SheetLayout>,
    rows: Vec<TicketRow>,
    round: usize,
}

/// The outcomes, or the next state and its message.
type Stepped = ControlFlow<Vec<Outcome>, (Spending, Vec<u8>)>;

struct TicketRow {
    row: SheetRow,
    pads: ChaCha12Rng,
    shares: Shares,
    /// How many shares of slots are used up.
    used: usize,
    /// By exchange: the shares of this round and the pads of the next, once they are prepared.
    prepared: Option<[Vec<Vec<u64>>; 2]>,
}

/// A book has many, so a share modulo 65537 takes only its 17 bits.
#[derive(Default)]
struct Shares {
    low: Vec<u16>,
    /// The top bits, 32 to a word.
    top: Vec<u32>,
    scores: Vec<u64>,
}

impl BlankTicket {
    /// One for each slot, with pads of its own.
    pub fn book(sheet: &SheetLayout) -> Vec<Self> {
        let of_slots =
            sheet.exchanges().filter(|exchange| !matches!(exchange.round, Round::Leaves));
        let count: usize = of_slots.map(Exchange::returned).sum();
        let mut rng = silentwood_bfv::rng();
        let blank = |_| {
            let pads = Zeroizing::new(rng.random());
            let (low, top) = (Vec::with_capacity(count), vec![0; count / 32 + 2]);
            let shares = Shares { low, top, scores: Vec::new() };
            Self { pads: ChaCha12Rng::from_seed(*pads), ticket: Ticket { pads, shares } }
        };
        (0..SHEET_ROWS).map(blank).collect()
    }

    /// After the last step of its sheet.
    pub fn into_ticket(self) -> Ticket {
        self.ticket
    }
}

impl Occupant for BlankTicket {
    fn begin(&mut self, _: &SheetLayout, _: Round) {}

    fn give(&mut self, exchange: &Exchange, _: usize, inputs: &mut [u64]) {
        exchange.modulus().fill_uniform(inputs, &mut self.pads);
    }

    fn take_lock(&mut self, _: &SheetLock, _: usize, outputs: &[u64]) {
        self.ticket.shares.extend(outputs);
    }

    fn take(&mut self, _: &SheetLayout, exchange: &Exchange, _: usize, outputs: &mut [u64]) {
        match exchange.round {
            Round::Leaves => self.ticket.shares.scores.extend(&*outputs),
            _ => self.ticket.shares.extend(outputs),
        }
    }
}

impl Shares {
    /// Adds shares of slots.
    fn extend(&mut self, outputs: &[u64]) {
        let Self { low, top, .. } = self;
        for (shares, at) in outputs.chunks(32).zip((low.len()..).step_by(32)) {
            let bits = shares.iter().rfold(0, |bits, share| bits << 1 | share >> 16) << (at % 32);
            top[at / 32] |= bits as u32;
            top[at / 32 + 1] |= (bits >> 32) as u32;
        }
        low.extend(outputs.iter().map(|&share| share as u16));
    }
}

impl Spending {
    /// Takes a ticket and the cell keys of each row, and returns the first message.
    pub fn start(
        sheet: Arc<SheetLayout>,
        rows: impl IntoIterator<Item = (Ticket, Vec<Key>)>,
    ) -> (Self, Vec<u8>) {
        let row = |(Ticket { pads, shares }, keys): (Ticket, Vec<Key>)| TicketRow {
            row: SheetRow::new(&sheet, &keys),
            pads: ChaCha12Rng::from_seed(*pads),
            shares,
            used: 0,
            prepared: None,
        };
        let (mut rows, mut message) = (Vec::from_iter(rows.into_iter().map(row)), Vec::new());
        for row in &mut rows {
            let pads = row.draw_pads(&sheet.rounds[0]);
            row.send(&sheet, &sheet.rounds[0], pads, &mut message);
        }
        (Self { rows, sheet, round: 0 }, message)
    }

    /// The exact size of the reply that comes next.
    pub fn expected_bytes(&self) -> usize {
        self.rows.len() * residues::reply_len(&self.sheet.rounds[self.round])
    }

    /// Does the part of the next step that needs no reply, while the server works on that.
    pub fn prepare(&mut self) {
        let (this, next) = (&self.sheet.rounds[self.round], self.sheet.rounds.get(self.round + 1));
        for row in self.rows.iter_mut().filter(|row| row.prepared.is_none()) {
            let shares = this.iter().map(|exchange| row.take_shares(exchange)).collect();
            row.prepared = Some([shares, row.draw_pads(next.map_or(&[], Vec::as_slice))]);
        }
    }

    /// Takes the server's reply. Any bytes of the right length get an answer, in the same time.
    pub fn step(mut self, mut reply: &[u8]) -> Result<Stepped, Error> {
        if reply.len() != self.expected_bytes() {
            return Err(Error::Length { expected: self.expected_bytes(), found: reply.len() });
        }
        self.prepare();
        let (sheet, mut message) = (&*self.sheet, Vec::new());
        let next = sheet.rounds.get(self.round + 1);
        for row in &mut self.rows {
            let [shares, pads] = row.prepared.take().expect("it has just been prepared");
            for (exchange, mut outputs) in sheet.rounds[self.round].iter().zip(shares) {
                let modulus = exchange.modulus();
                let values = residues::read(modulus, exchange.returned(), &mut reply);
                let sums = outputs.iter_mut().zip(values);
                sums.for_each(|(share, value)| *share = modulus.add(*share, value));
                let (of_lock, outputs) = outputs.split_at_mut(exchange.lock_outputs());
                exchange.lock.inspect(|lock| SheetRow::take_lock(&mut row.row, lock, 0, of_lock));
                SheetRow::take(&mut row.row, sheet, exchange, exchange.outputs.start, outputs);
            }
            if let Some(next) = next {
                row.send(sheet, next, pads, &mut message);
            }
        }
        self.round += 1;
        Ok(match next {
            Some(_) => Continue((self, message)),
            None => Break(self.rows.into_iter().map(|row| row.row.outcome(sheet)).collect()),
        })
    }
}

impl TicketRow {
    fn draw_pads(&mut self, round: &[Exchange]) -> Vec<Vec<u64>> {
        let draw = |exchange: &Exchange| {
            let mut pads = vec![0; exchange.inputs.len()];
            exchange.modulus().fill_uniform(&mut pads, &mut self.pads);
            pads
        };
        round.iter().map(draw).collect()
    }

    fn take_shares(&mut self, exchange: &Exchange) -> Vec<u64> {
        let Shares { low, top, scores } = &self.shares;
        if let Round::Leaves = exchange.round {
            return scores[exchange.outputs.clone()].to_vec();
        }
        let mut shares: Vec<u64> =
            low[self.used..][..exchange.returned()].iter().map(|&x| x.into()).collect();
        for (shares, at) in shares.chunks_mut(32).zip((self.used..).step_by(32)) {
            let bits = (u64::from(top[at / 32]) | u64::from(top[at / 32 + 1]) << 32) >> (at % 32);
            shares.iter_mut().zip(0..).for_each(|(share, n)| *share |= (bits >> n & 1) << 16);
        }
        self.used += shares.len();
        shares
    }

    fn send(
        &mut self,
        sheet: &SheetLayout,
        round: &[Exchange],
        pads: Vec<Vec<u64>>,
        message: &mut Vec<u8>,
    ) {
        SheetRow::begin(&mut self.row, sheet, round[0].round);
        for (exchange, pads) in round.iter().zip(pads) {
            let (modulus, mut inputs) = (exchange.modulus(), vec![0; pads.len()]);
            SheetRow::give(&self.row, exchange.inputs.start, &mut inputs);
            inputs.iter_mut().zip(pads).for_each(|(x, pad)| *x = modulus.subtract(*x, pad));
            residues::write(modulus, &inputs, message);
        }
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket").finish_non_exhaustive()
    }
}
