//! The server's side of a sheet, whose slots hold rows or the pads of tickets.
//!
//! It keeps all of an exchange's ciphertexts before it touches one, and then gives every output the
//! same work. So neither the order nor the pace of its messages shows which inputs a group reads.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use silentwood_bfv::{Ciphertext, EvaluationKeys, Hidden, Operand, Seed, SlotwiseRing};
use silentwood_core::layout::{Exchange, Round, SHEET_ROWS};
use silentwood_core::plan::sheet::{Purpose, RUN_ROWS, RowRun, SheetMaps};

use super::fuses::Fuses;
use super::sheet_lock::{Inputs, Locking};
use super::slots::{Slots, TERMS_PER_THREAD};
use crate::error::Error;
use crate::streaming::{Streaming, Wanted, ciphertexts_per_step, threads};

/// A sheet under way.
pub struct ServerSheet {
    maps: Arc<SheetMaps>,
    slots: Slots,
    /// Last first.
    waiting: Vec<Exchange>,
    open: Option<Open>,
    has_used_leaf_values: bool,
}

struct Open {
    exchange: Exchange,
    ring: Arc<SlotwiseRing>,
    keys: EvaluationKeys,
    /// In the compare round the client's ciphertexts, and in the leaf round each seat's sum so far.
    held: Vec<Ciphertext>,
    /// The client's ciphertexts in the other rounds, whose fixed maps only choose among them.
    /// Of the marks, only one block.
    operands: Vec<Operand>,
    received: usize,
    /// The next score that a block of marks is added to.
    seat: usize,
    /// The next position to send, and the first whose maps are not drawn.
    output: usize,
    undrawn: usize,
    guard: Option<(Fuses, Locking)>,
}

impl ServerSheet {
    /// For the first `used` slots. All of its maps follow from the secret `seed`.
    pub fn new(maps: Arc<SheetMaps>, seed: &Seed, used: usize, purpose: Purpose) -> Self {
        let run =
            |first: usize| RowRun::new(&maps, seed, first..used.min(first + RUN_ROWS), purpose);
        let runs = (0..used).into_par_iter().step_by(RUN_ROWS).map(run).collect();
        let waiting = maps.sheet().rounds.iter().flatten().rev().cloned().collect();
        let slots = Slots { runs, used };
        Self { maps, slots, waiting, open: None, has_used_leaf_values: false }
    }

    /// Whether a reply so far has depended on the values of the leaves.
    pub fn has_used_leaf_values(&self) -> bool {
        self.has_used_leaf_values
    }

    /// That of the exchange under way.
    pub(super) fn ring(&self) -> Option<Arc<SlotwiseRing>> {
        Some(self.open.as_ref()?.ring.clone())
    }

    fn start(&self, exchange: Exchange, key: &[u8]) -> Result<Open, Error> {
        let ring = Arc::new(SlotwiseRing::new(self.maps.kernel(), exchange.parameters)?);
        let sums = if let Round::Leaves = exchange.round { exchange.outputs.len() } else { 0 };
        let (held, output) = (vec![ring.empty_sum(); sums], exchange.outputs.start);
        Ok(Open {
            keys: ring.read_key(key)?,
            guard: exchange
                .lock
                .map(|lock| (Fuses::new(&exchange, &ring), Locking::new(lock, &ring))),
            exchange,
            ring,
            held,
            operands: Vec::new(),
            received: 0,
            seat: 0,
            output,
            undrawn: output,
        })
    }

    /// The secret of the fuses under way.
    #[cfg(test)]
    pub(super) fn fuse_bits(&self) -> &[u8] {
        &self.open.as_ref().unwrap().guard.as_ref().unwrap().0.bits
    }

    /// A step, with its replies not yet rounded.
    pub(super) fn compute(&mut self, received: &[Vec<u8>]) -> Result<Vec<Hidden>, Error> {
        let Some(open) = &mut self.open else {
            let (exchange, key) =
                self.waiting.pop().zip(received.first()).ok_or(Error::Unexpected)?;
            self.open = Some(self.start(exchange, key)?);
            return Ok(Vec::new());
        };
        let is_leaves = matches!(open.exchange.round, Round::Leaves);
        let is_taking = open.received < open.exchange.uploads() || open.has_block();
        if !received.is_empty() {
            open.take(&self.maps, &mut self.slots, received)?;
        }
        if open.has_block() {
            open.add_block(&self.slots);
        }
        if is_taking {
            return Ok(Vec::new());
        }
        let Open { exchange, ring, keys, held, operands, guard, .. } = open;
        if let Some((fuses, lock)) = guard {
            let inputs = Inputs { exchange, ring, keys, held, operands };
            let next =
                fuses.next(ring, keys).or_else(|| lock.next(&self.maps, &mut self.slots, &inputs));
            if let Some(replies) = next {
                return Ok(replies);
            }
        }
        self.has_used_leaf_values |= is_leaves;
        Ok(match is_leaves {
            true => open.scores(&mut self.slots),
            false => open.groups(&self.maps, &mut self.slots),
        })
    }
}

impl Streaming for ServerSheet {
    fn wanted(&self) -> Option<Wanted> {
        let Some(open @ Open { exchange, received, .. }) = &self.open else {
            return Some(Wanted {
                count: 1,
                bytes: self.waiting.last()?.parameters.upload_bytes(),
            });
        };
        let most = match exchange.round {
            Round::Leaves if open.has_block() => 0,
            Round::Leaves => exchange.height / exchange.halves(),
            _ => ciphertexts_per_step(),
        };
        let count = most.min(exchange.uploads() - received);
        Some(Wanted { count, bytes: exchange.parameters.upload_bytes() })
    }

    fn step(&mut self, received: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Error> {
        let hidden = self.compute(received)?;
        let ring = self.ring().expect("a step leaves its exchange open");
        let mut replies: Vec<_> =
            hidden.into_par_iter().map(|hidden| hidden.to_bytes(ring.ring())).collect();
        if let Some(Open { guard: Some((fuses, _)), .. }) = &mut self.open {
            fuses.wrap(&mut replies);
        }
        self.open.take_if(|open| open.output == open.exchange.outputs.end);
        Ok(replies)
    }
}

impl Open {
    fn take(
        &mut self,
        maps: &SheetMaps,
        slots: &mut Slots,
        received: &[Vec<u8>],
    ) -> Result<(), Error> {
        let (exchange, ring) = (&self.exchange, &self.ring);
        let inputs: Vec<_> =
            received.par_iter().map(|bytes| ring.read(bytes)).collect::<Result<_, _>>()?;
        if let Some((fuses, _)) = &mut self.guard {
            fuses.take(ring, &inputs);
        }
        if let Round::Compare = exchange.round {
            self.held.extend(inputs);
        } else {
            self.operands.par_extend(inputs.into_par_iter().map(|input| ring.operand(input)));
        }
        if let Round::Leaves = exchange.round {
            let block = self.received / received.len();
            slots.runs.par_iter_mut().for_each(|run| run.draw_leaves(maps, exchange, block));
        }
        self.received += received.len();
        Ok(())
    }

    /// The next outputs of any round but that of the leaves.
    fn groups(&mut self, maps: &SheetMaps, slots: &mut Slots) -> Vec<Hidden> {
        let (exchange, height) = (&self.exchange, self.exchange.height);
        let count = threads() * (TERMS_PER_THREAD / height).clamp(1, 32);
        let outputs = self.output..exchange.outputs.end.min(self.output + count);
        if self.undrawn < outputs.end {
            let positions = self.undrawn..outputs.end.next_multiple_of(height);
            slots.runs.par_iter_mut().for_each(|run| run.draw(maps, exchange, positions.clone()));
            self.undrawn = positions.end;
        }
        self.output = outputs.end;

        let group = |group: usize| {
            let all = group * height..(group + 1) * height;
            self.group(maps, slots, all.start.max(outputs.start)..all.end.min(outputs.end))
        };
        let groups = outputs.start / height..outputs.end.div_ceil(height);
        groups.into_par_iter().flat_map_iter(group).collect()
    }

    /// Some outputs of one group: the fixed map, and then every row's fresh one.
    fn group(&self, maps: &SheetMaps, slots: &Slots, outputs: Range<usize>) -> Vec<Hidden> {
        let Self { exchange, ring, keys, held, operands, .. } = self;
        let level = |position| match exchange.round {
            Round::Compare => {
                let terms =
                    maps.relation(position).terms.map(|(at, weight)| (&held[at as usize], weight));
                Cow::Owned(ring.operand(ring.combine(&terms)))
            }
            _ => Cow::Borrowed(&operands[maps.wire(exchange, position)]),
        };
        let first = outputs.start - outputs.start % exchange.height;
        let levels: Vec<_> = (first..first + exchange.height).map(level).collect();
        let levels: Vec<&Operand> = levels.iter().map(AsRef::as_ref).collect();

        let output = |output| {
            let mut sum = ring.empty_sum();
            ring.accumulate(&mut sum, &levels, |level, weights| {
                slots.fill(weights, |run, own| run.weights(maps, exchange, (output, level), own));
            });
            ring.hide(sum, |constants| slots.constants(exchange, output, constants), keys)
        };
        outputs.into_par_iter().map(output).collect()
    }

    /// Whether some scores still lack the marks that came last.
    fn has_block(&self) -> bool {
        matches!(self.exchange.round, Round::Leaves) && !self.operands.is_empty()
    }

    /// Adds those marks to the next scores.
    fn add_block(&mut self, slots: &Slots) {
        let Self { exchange, ring, held, operands, seat, .. } = self;
        let (halves, marks): (_, Vec<_>) = (exchange.halves(), operands.iter().collect());
        // A product in this ring takes three times as long.
        let seats =
            *seat..held.len().min(*seat + (threads() * TERMS_PER_THREAD / 3).div_ceil(marks.len()));
        // With few seats, the threads share each one's marks.
        let share = marks.len().div_ceil(threads().div_ceil(seats.len()));
        held[seats.clone()].par_iter_mut().zip(seats.clone()).for_each(|(sum, seat)| {
            let part = |(number, marks): (usize, &[&Operand])| {
                let mut sum = ring.empty_sum();
                ring.accumulate(&mut sum, marks, |ciphertext, weights| {
                    let levels = (number * share + ciphertext) * halves..;
                    for (half, level) in weights.chunks_mut(SHEET_ROWS).zip(levels) {
                        slots.fill(half, |run, own| run.leaf_weights(exchange, (seat, level), own));
                    }
                });
                sum
            };
            let parts: Vec<_> = marks.par_chunks(share).enumerate().map(part).collect();
            parts.iter().for_each(|part| ring.ring().add_to(sum, part));
        });
        *seat = seats.end % held.len();
        if *seat == 0 {
            operands.clear();
        }
    }

    fn scores(&mut self, slots: &mut Slots) -> Vec<Hidden> {
        let Self { exchange, ring, keys, held, output, .. } = self;
        slots.runs.par_iter_mut().for_each(|run| run.draw_scores(exchange));
        *output = exchange.outputs.end;
        let score = |(sum, output)| {
            ring.hide(sum, |constants| slots.constants(exchange, output, constants), keys)
        };
        std::mem::take(held).into_par_iter().zip(exchange.outputs.clone()).map(score).collect()
    }
}
