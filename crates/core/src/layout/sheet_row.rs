//! The client's steps for one row of a sheet. They neither branch on nor divide what was decrypted.

use silentwood_bfv::Modulus;

use super::combination::{TrialSums, Wrapping};
use super::compare::DIGIT_STEPS;
use super::ends::Outcome;
use super::label::{LabelLayout, Share};
use super::query::Round;
use super::sheet::{Exchange, SheetLayout};
use super::sheet_lock::SheetLock;
use crate::key::{Key, MISSING};

/// A group's outputs arrive whole, or in multiples of this.
const LEAST_RUN: usize = 16;

/// What the client knows of a row, from round to round. Secret.
pub struct SheetRow {
    /// What it sends in this round.
    bits: Vec<u8>,
    /// Where it has seen a zero in this round: by group if that gives a coin, and else by position.
    zeros: Vec<u8>,
    /// By margin and then by limb.
    residues: Vec<u64>,
    shares: Vec<Share>,
    /// Of the lock under way.
    sums: TrialSums,
    /// What the outputs after that lock are wrapped in.
    wrapping: Option<Wrapping>,
}

impl SheetRow {
    /// A row with one key for each feature.
    pub fn new(sheet: &SheetLayout, keys: &[Key]) -> Self {
        let compare = &sheet.layout.compare;
        let mut bits = Vec::with_capacity(sheet.rounds[0][0].inputs.len());
        for &key in keys {
            bits.push(u8::from(key != MISSING));
            for level in 0..compare.groups.height {
                let digit = compare.digit(key, level) as u8;
                bits.extend(std::array::from_fn::<_, DIGIT_STEPS, _>(|step| {
                    u8::from(digit > step as u8)
                }));
            }
        }
        let (zeros, residues, shares, sums, wrapping) = Default::default();
        Self { bits, zeros, residues, shares, sums, wrapping }
    }

    /// Turns what the last round gave into the message of this one.
    pub fn begin(&mut self, sheet: &SheetLayout, round: Round) {
        let leaves = &sheet.layout.leaves;
        let zeros = match round {
            Round::Compare | Round::RangeCover => sheet.places(),
            Round::Paths => {
                self.bits = std::mem::take(&mut self.zeros);
                leaves.marks
            }
            Round::Leaves => {
                self.bits = std::mem::take(&mut self.zeros);
                self.residues = vec![0; leaves.margins * sheet.limbs.len()];
                0
            }
            Round::Duels(label) => {
                self.shares = label.shares(&self.residues, &sheet.limbs);
                let bits =
                    |&share: &Share| (0..label.duels.height).map(move |l| share.bit(l).into());
                self.bits = self.shares.iter().flat_map(bits).collect();
                self.shares.len()
            }
            Round::Verdicts(label) => {
                self.bits = self.duel_coins();
                label.seats * label.verdicts.height
            }
        };
        if sheet.layout.is_guarded && !matches!(round, Round::Compare | Round::Leaves) {
            // No pair spans two shards.
            let run = if let Round::Paths = round { sheet.layout.compare.places } else { 2 };
            self.bits = self.bits.chunks(run).flat_map(SheetLock::paired).collect();
        }
        self.zeros = vec![0; zeros];
    }

    /// Writes the inputs from position `first` on.
    pub fn give(&self, first: usize, inputs: &mut [u64]) {
        // The marks are sent again for each limb.
        let bits = &self.bits[first % self.bits.len()..];
        inputs.iter_mut().zip(bits).for_each(|(input, &bit)| *input = bit.into());
    }

    /// Notes a lock's outputs from number `first` on, which is a multiple of 8.
    pub fn take_lock(&mut self, lock: &SheetLock, first: usize, outputs: &[u64]) {
        let (pins, rests) = outputs.split_at(lock.pins().saturating_sub(first).min(outputs.len()));
        self.sums.add_pins(pins);
        self.sums.add_rests(rests);
        if first + outputs.len() == lock.outputs() {
            self.wrapping = Some(std::mem::take(&mut self.sums).combination().wrapping());
        }
    }

    /// Unwraps and notes the outputs from position `first` on. That starts a group, or is a
    /// multiple of 16.
    pub fn take(
        &mut self,
        sheet: &SheetLayout,
        exchange: &Exchange,
        first: usize,
        outputs: &mut [u64],
    ) {
        if let Some(wrapping) = exchange.lock.and(self.wrapping.as_mut()) {
            let wrapped = wrapping.draw(outputs.len()).zip(&mut *outputs);
            wrapped.for_each(|(wrapping, x)| *x = Modulus::SLOTS.subtract(*x, wrapping));
        }
        let outputs = &*outputs;
        // Residues of slots fit 32 bits, which compare faster.
        let is_zero = |&value: &u64| u8::from(value as u32 == 0);
        match exchange.round {
            Round::Leaves => {
                for (margin, &residue) in (first - exchange.outputs.start..).zip(outputs) {
                    self.residues[margin * sheet.limbs.len() + exchange.number] = residue;
                }
            }
            Round::Compare | Round::Duels(_) => {
                let (run, shift) = (exchange.height.min(LEAST_RUN), exchange.height.ilog2());
                for (outputs, position) in outputs.chunks(run).zip((first..).step_by(run)) {
                    self.zeros[position >> shift] |=
                        outputs.iter().map(is_zero).fold(0, |a, b| a | b);
                }
            }
            _ => {
                let zeros = self.zeros[first..].iter_mut().zip(outputs);
                zeros.for_each(|(zero, value)| *zero = is_zero(value));
            }
        }
    }

    /// The result, after the last round.
    pub fn outcome(self, sheet: &SheetLayout) -> Outcome {
        match sheet.layout.label {
            None => Outcome::SheetScores { residues: self.residues, limbs: sheet.limbs.clone() },
            // A duel that no verdict follows has no flip, so its coin is the class.
            Some(label) if !label.has_verdict() => Outcome::Class(self.duel_coins()[0].into()),
            Some(LabelLayout { verdicts, .. }) => {
                let levels = self.zeros.iter().zip((0..verdicts.height as u32).cycle());
                Outcome::Class(levels.fold(0, |class, (&zero, l)| class | (u32::from(zero) * l)))
            }
        }
    }

    fn duel_coins(&self) -> Vec<u8> {
        let coin = |(share, &zero): (&Share, &u8)| u8::from(share.top()) ^ zero;
        self.shares.iter().zip(&self.zeros).map(coin).collect()
    }
}
