//! The client's side of a sheet, whose slots hold rows or the pads of tickets.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use silentwood_bfv::{Decryptor, Kernel, Poly, SlotwiseKey, SlotwiseRing};
use silentwood_core::layout::{
    Combination, Exchange, Round, SHEET_ROWS, SheetLayout, SheetLock, SheetRow,
};

use crate::error::Error;
use crate::streaming::{Streaming, Wanted, ciphertexts_per_step};

/// What has a slot in a sheet. It is asked for each exchange's inputs, and then given its lock and
/// its outputs, in the order of their positions.
pub trait Occupant: Send {
    fn begin(&mut self, sheet: &SheetLayout, round: Round);

    fn give(&mut self, exchange: &Exchange, first: usize, inputs: &mut [u64]);

    fn take_lock(&mut self, lock: &SheetLock, first: usize, outputs: &[u64]);

    fn take(&mut self, sheet: &SheetLayout, exchange: &Exchange, first: usize, outputs: &mut [u64]);
}

/// A sheet under way.
pub struct ClientSheet<T> {
    sheet: Arc<SheetLayout>,
    kernel: Kernel,
    occupants: Vec<T>,
    /// Last first.
    waiting: Vec<Exchange>,
    open: Option<Open>,
}

struct Open {
    exchange: Exchange,
    ring: SlotwiseRing,
    /// For this exchange alone. Under one key, a server could return a function of a later pad.
    key: SlotwiseKey,
    /// The next position to send.
    input: usize,
    /// The replies so far.
    received: usize,
    /// The bit of each fuse so far. Nothing checks them, so a forged one changes nothing that is sent.
    fuses: Vec<u8>,
    fuse_decryptor: Option<Decryptor>,
}

impl<T: Occupant> ClientSheet<T> {
    /// Slots past the last occupant hold zeros.
    pub fn new(sheet: Arc<SheetLayout>, kernel: Kernel, occupants: Vec<T>) -> Self {
        let waiting = sheet.rounds.iter().flatten().rev().cloned().collect();
        Self { sheet, kernel, occupants, waiting, open: None }
    }

    /// After the last step.
    pub fn into_occupants(self) -> Vec<T> {
        self.occupants
    }

    fn start(&mut self, exchange: Exchange) -> Result<Vec<u8>, Error> {
        let sheet = &*self.sheet;
        if exchange.number == 0 {
            self.occupants.par_iter_mut().for_each(|one| one.begin(sheet, exchange.round));
        }
        let ring = SlotwiseRing::new(self.kernel, exchange.parameters)?;
        let (key, public) = ring.generate_key()?;
        let (input, fuses) = (exchange.inputs.start, Vec::new());
        let fuse_decryptor = exchange.lock.map(|_| ring.fuse_decryptor(&key)).transpose()?;
        self.open = Some(Open { exchange, ring, key, input, received: 0, fuses, fuse_decryptor });
        Ok(public)
    }
}

impl<T: Occupant> Streaming for ClientSheet<T> {
    fn wanted(&self) -> Option<Wanted> {
        match &self.open {
            Some(Open { exchange, input, received, .. }) if *input == exchange.inputs.end => {
                // A step takes only fuses, only the lock's outputs, or only the exchange's own.
                let ends = [exchange.fuses(), exchange.fuses() + exchange.lock_outputs()];
                let end = ends.into_iter().find(|end| end > received).unwrap_or(exchange.replies());
                let count = ciphertexts_per_step().min(end - received);
                let bytes = match *received < exchange.fuses() {
                    true => exchange.fuse_bytes(),
                    false => exchange.parameters.reply_bytes(),
                };
                Some(Wanted { count, bytes })
            }
            None if self.waiting.is_empty() => None,
            _ => Some(Wanted::NOTHING),
        }
    }

    fn step(&mut self, received: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Error> {
        let Some(open) = &mut self.open else {
            let exchange = self.waiting.pop().ok_or(Error::Unexpected)?;
            return Ok(vec![self.start(exchange)?]);
        };
        if open.input < open.exchange.inputs.end {
            return Ok(open.send(&mut self.occupants));
        }
        open.receive(&self.sheet, &mut self.occupants, received)?;
        self.open.take_if(|open| open.received == open.exchange.replies());
        Ok(Vec::new())
    }
}

impl Open {
    fn send(&mut self, occupants: &mut [impl Occupant]) -> Vec<Vec<u8>> {
        let Self { exchange, ring, key, input, .. } = &*self;
        let halves = exchange.halves();
        let count = ciphertexts_per_step().min(exchange.inputs.end - input);
        // A line more than it needs, or a position's values would fight over one cache set.
        let stride = count + 8;
        let mut by_row = Poly::scratch(SHEET_ROWS, stride);
        by_row[occupants.len() * stride..].fill(0);
        let rows = occupants.par_iter_mut().zip(by_row.par_chunks_mut(stride));
        rows.for_each(|(one, inputs)| one.give(exchange, *input, &mut inputs[..count]));

        let fill = |number: usize, slots: &mut [u64]| {
            for (half, position) in slots.chunks_mut(SHEET_ROWS).zip(number * halves..) {
                let values = by_row[position..].iter().step_by(stride);
                half.iter_mut().zip(values).for_each(|(slot, &value)| *slot = value);
            }
        };
        let encrypt = |number| ring.encrypt(key, |slots| fill(number, slots));
        let ciphertexts = (0..count / halves).into_par_iter().map(encrypt).collect();
        self.input += count;
        ciphertexts
    }

    fn receive(
        &mut self,
        sheet: &SheetLayout,
        occupants: &mut [impl Occupant],
        replies: &[Vec<u8>],
    ) -> Result<(), Error> {
        let (exchange, first) = (&self.exchange, self.received);
        self.received += replies.len();
        if let Some(decryptor) = self.fuse_decryptor.as_ref().filter(|_| first < exchange.fuses()) {
            let bits = replies.par_iter().map(|fuse| Ok(decryptor.decrypt(fuse)?[0] as u8));
            self.fuses.extend(bits.collect::<Result<Vec<_>, Error>>()?);
            return Ok(());
        }
        let first = first - exchange.fuses();
        let open = |(n, reply): (usize, &Vec<u8>)| self.decrypt(first + n, reply);
        let opened: Vec<Poly> =
            replies.par_iter().enumerate().map(open).collect::<Result<_, _>>()?;

        let lock = exchange.lock.filter(|lock| first < lock.outputs());
        let position = exchange.outputs.start + first.saturating_sub(exchange.lock_outputs());
        let by_position: Vec<&[u64]> = opened.iter().map(|slots| &slots[..]).collect();
        occupants.par_iter_mut().enumerate().for_each_init(Vec::new, |outputs, (slot, one)| {
            outputs.resize(by_position.len(), 0);
            outputs.iter_mut().zip(&by_position).for_each(|(output, slots)| *output = slots[slot]);
            match &lock {
                Some(lock) => one.take_lock(lock, first, outputs),
                None => one.take(sheet, exchange, position, outputs),
            }
        });
        Ok(())
    }

    /// The slots of a reply, given its number among those after the fuses.
    fn decrypt(&self, number: usize, reply: &[u8]) -> Result<Poly, Error> {
        let mut reply = Cow::Borrowed(reply);
        if !self.fuses.is_empty() {
            Combination::of(&self.fuses).wrap(number, reply.to_mut());
        }
        let (mut slots, modulus) = (self.ring.decrypt(&self.key, &reply)?, self.exchange.modulus());
        let (first, second) = slots.split_at_mut(SHEET_ROWS);
        first.iter_mut().zip(second).for_each(|(a, b)| *a = modulus.add(*a, *b));
        Ok(slots)
    }
}

impl Occupant for SheetRow {
    fn begin(&mut self, sheet: &SheetLayout, round: Round) {
        SheetRow::begin(self, sheet, round);
    }

    fn give(&mut self, _: &Exchange, first: usize, inputs: &mut [u64]) {
        SheetRow::give(self, first, inputs);
    }

    fn take_lock(&mut self, lock: &SheetLock, first: usize, outputs: &[u64]) {
        SheetRow::take_lock(self, lock, first, outputs);
    }

    fn take(
        &mut self,
        sheet: &SheetLayout,
        exchange: &Exchange,
        first: usize,
        outputs: &mut [u64],
    ) {
        SheetRow::take(self, sheet, exchange, first, outputs);
    }
}
