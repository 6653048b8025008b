//! The slots of a sheet, and the runs of rows whose maps fill them.

use silentwood_bfv::rng;
use silentwood_core::layout::{Exchange, SHEET_ROWS};
use silentwood_core::plan::sheet::{RUN_ROWS, RowRun};

/// A thread's products in one step: ten milliseconds, after which other clients have a turn.
pub const TERMS_PER_THREAD: usize = 256;

/// The maps of the slots in use.
pub struct Slots {
    pub runs: Vec<RowRun>,
    pub used: usize,
}

impl Slots {
    /// Each run writes its own slots. Those that are not in use get zero.
    pub fn fill(&self, slots: &mut [u64], write: impl Fn(&RowRun, &mut [u64])) {
        let (used, unused) = slots.split_at_mut(self.used);
        self.runs.iter().zip(used.chunks_mut(RUN_ROWS)).for_each(|(run, own)| write(run, own));
        unused.fill(0);
    }

    /// A slot that is not in use is uniform, and so is each half of a score by itself.
    pub fn constants(&self, exchange: &Exchange, output: usize, slots: &mut [u64]) {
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
