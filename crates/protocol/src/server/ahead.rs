//! Work on a client's next message, before that message exists.
//!
//! A fixed map is affine, and all its key switches read only the inputs' masks. A mask does not
//! depend on the row, so each message announces the seeds of the next one's. An idle server applies
//! the map to those masks, and later only has to add the share of the bodies.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::bfv::Ciphertext;

/// One round's last announcement, and the fixed map's outputs for those masks once they are known.
#[derive(Default)]
pub struct Ahead(Mutex<(Vec<u8>, Option<Vec<Ciphertext>>)>);

impl Ahead {
    /// Notes a message's announcement. Returns the outputs for its own `seeds`, if they are known.
    pub fn advance(&self, seeds: &[u8], announcement: &[u8]) -> Option<Vec<Ciphertext>> {
        let (expected, outputs) =
            std::mem::replace(&mut *self.state(), (announcement.into(), None));
        outputs.filter(|_| expected == seeds)
    }

    /// Applies the map to an announcement that still waits for it, and returns whether it did.
    pub fn prepare(&self, apply: impl FnOnce(&[u8]) -> Option<Vec<Ciphertext>>) -> bool {
        let seeds = match &*self.state() {
            (seeds, None) if !seeds.is_empty() => seeds.clone(),
            _ => return false,
        };
        // The lock is not held meanwhile, so a query never waits for idle work.
        let outputs = apply(&seeds);
        let mut state = self.state();
        let is_of_use = outputs.is_some() && state.0 == seeds;
        if is_of_use {
            state.1 = outputs;
        }
        is_of_use
    }

    fn state(&self) -> MutexGuard<'_, (Vec<u8>, Option<Vec<Ciphertext>>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::Ahead;

    #[test]
    fn outputs_are_kept_only_for_the_masks_that_arrive() {
        let (ahead, apply) = (Ahead::default(), |_: &[u8]| Some(Vec::new()));
        assert!(!ahead.prepare(apply), "nothing is announced");
        assert!(ahead.advance(b"a", b"b").is_none());
        assert_eq!([ahead.prepare(apply), ahead.prepare(apply)], [true, false]);
        assert!(ahead.advance(b"b", b"c").is_some());

        assert!(ahead.prepare(apply));
        assert!(ahead.advance(b"x", b"d").is_none(), "the message has other masks");

        let overtaken = |_: &[u8]| ahead.advance(b"d", b"e").or(Some(Vec::new()));
        assert!(!ahead.prepare(overtaken));
        assert!(ahead.advance(b"e", b"f").is_none(), "the outputs were for an earlier message");
    }
}
