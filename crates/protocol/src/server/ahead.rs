//! Work on a client's next query, before that query exists.
//!
//! `select` is affine, and all its key switches read only the inputs' masks. A mask does not depend
//! on the row, so each query announces the seeds of the next one's. An idle server applies `select`
//! to those masks, and later only has to add the share of the bodies.

use silentwood_bfv::{Ciphertext, PerProcess};

/// What `select` gives for a query's masks alone, for the first shards.
pub type OfMasks = Vec<Vec<Ciphertext>>;

/// A session's last announcement, and the work that has been done on it.
#[derive(Default)]
pub struct Ahead(PerProcess<(Vec<u8>, OfMasks)>);

impl Ahead {
    /// Notes a query's announcement, and returns the work that has been done on its own `seeds`.
    pub fn advance(&self, seeds: &[u8], announcement: &[u8]) -> OfMasks {
        // A query that is longer than one row's never matches, and more of its kind tend to follow.
        let next = if announcement.len() == seeds.len() { announcement } else { &[] };
        let (expected, done) = std::mem::replace(&mut *self.0.lock(), (next.into(), Vec::new()));
        if expected == seeds { done } else { Vec::new() }
    }

    /// Adds the next shard's outputs if `select` gives any, and returns whether it did.
    pub fn prepare(&self, select: impl FnOnce(&[u8], usize) -> Option<Vec<Ciphertext>>) -> bool {
        let (seeds, shard) = match &*self.0.lock() {
            (seeds, done) if !seeds.is_empty() => (seeds.clone(), done.len()),
            _ => return false,
        };
        // The lock is not held meanwhile, so another query or another thread may get there first.
        let outputs = select(&seeds, shard);
        let (expected, done) = &mut *self.0.lock();
        let is_next = *expected == seeds && done.len() == shard;
        outputs.filter(|_| is_next).map(|outputs| done.push(outputs)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::Ahead;

    #[test]
    fn work_is_kept_only_for_the_masks_that_arrive() {
        let (ahead, two_shards) = (Ahead::default(), |_: &[u8], shard| (shard < 2).then(Vec::new));
        assert!(!ahead.prepare(two_shards), "nothing is announced");
        assert!(ahead.advance(b"a", b"b").is_empty());
        assert_eq!([(); 3].map(|()| ahead.prepare(two_shards)), [true, true, false]);
        assert_eq!(ahead.advance(b"b", b"c").len(), 2);

        assert!(ahead.prepare(two_shards));
        assert!(ahead.advance(b"x", b"d").is_empty(), "the query has other masks");

        assert!(!ahead.prepare(|_, _| Some(ahead.advance(b"d", b"e").concat())), "overtaken");
        assert!(!ahead.prepare(|_, _| ahead.prepare(two_shards).then(Vec::new)), "done twice");
        assert_eq!(ahead.advance(b"e", b"f").len(), 1);

        assert!(
            ahead.advance(b"fg", b"h").is_empty() && !ahead.prepare(two_shards),
            "long queries"
        );
    }
}
