//! Where a ring reports its work. Without the `instruments` feature that compiles to nothing.

#[cfg(feature = "instruments")]
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Clone, Copy)]
pub enum Work {
    Transform,
    ComponentProduct,
    Addition,
    Product,
    Rotation,
    HoistedRotation,
    Hoist,
}

/// It counts only while a meter reads it, so that timed threads write to no shared counter.
#[derive(Default)]
pub struct Tally {
    #[cfg(feature = "instruments")]
    pub meters: AtomicUsize,
    /// By [`Work`].
    #[cfg(feature = "instruments")]
    pub counters: [AtomicUsize; Work::Hoist as usize + 1],
}

impl Tally {
    #[inline(always)]
    #[cfg_attr(not(feature = "instruments"), expect(unused_variables))]
    pub fn add(&self, work: Work, amount: usize) {
        #[cfg(feature = "instruments")]
        if self.meters.load(Relaxed) > 0 {
            self.counters[work as usize].fetch_add(amount, Relaxed);
        }
    }
}
