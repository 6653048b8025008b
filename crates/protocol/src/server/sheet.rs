//! The server's side of a sheet, whose slots hold rows or the pads of tickets.
//!
//! It keeps all of an exchange's ciphertexts before it touches one, and then gives every output the
//! same work. So neither the order nor the pace of its messages shows which inputs a group reads.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use silentwood_bfv::{Ciphertext, EvaluationKeys, Hidden, Operand, Seed, SlotwiseRing, rng};
use silentwood_core::layout::{Exchange, Round, SHEET_ROWS};
use silentwood_core::plan::sheet::{Purpose, RUN_ROWS, RowRun, SheetMaps};

use crate::error::Error;
use crate::streaming::{Streaming, Wanted, ciphertexts_per_step, threads};

/// A thread's products in one step: ten milliseconds, after which other clients have a turn.
const TERMS_PER_THREAD: usize = 256;

/// A sheet under way.
pub struct ServerSheet {
    maps: Arc<SheetMaps>,
    slots: Slots,
    /// Last first.
    waiting: Vec<Exchange>,
    open: Option<Open>,
    has_used_leaf_values: bool,
}

/// The maps of the slots in use.
struct Slots {
    runs: Vec<RowRun>,
    used: usize,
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
        let replies = hidden.into_par_iter().map(|hidden| hidden.to_bytes(ring.ring())).collect();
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
        let read = received.par_iter().map(|bytes| ring.read(bytes));
        if let Round::Compare = exchange.round {
            self.held.extend(read.collect::<Result<Vec<_>, _>>()?);
        } else {
            let operands = read.map(|input| input.map(|input| ring.operand(input)));
            self.operands.extend(operands.collect::<Result<Vec<_>, _>>()?);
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

impl Slots {
    /// Each run writes its own slots. Those that are not in use get zero.
    fn fill(&self, slots: &mut [u64], write: impl Fn(&RowRun, &mut [u64])) {
        let (used, unused) = slots.split_at_mut(self.used);
        self.runs.iter().zip(used.chunks_mut(RUN_ROWS)).for_each(|(run, own)| write(run, own));
        unused.fill(0);
    }

    /// A slot that is not in use is uniform, and so is each half of a score by itself.
    fn constants(&self, exchange: &Exchange, output: usize, slots: &mut [u64]) {
        let (modulus, (first, second)) = (exchange.modulus(), slots.split_at_mut(SHEET_ROWS));
        self.fill(first, |run, own| run.constants(output, own));
        if self.used < SHEET_ROWS || !second.is_empty() {
            let mut rng = rng();
            modulus.fill_uniform(&mut first[self.used..], &mut rng);
            modulus.fill_uniform(second, &mut rng);
            first.iter_mut().zip(second).for_each(|(a, b)| *a = modulus.subtract(*a, *b));
        }
    }
}
