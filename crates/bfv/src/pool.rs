//! Single-use randomness, made while idle.

use crate::fork::PerProcess;

/// A bounded store that gives each item out once, by value. It lives in memory only, and a forked
/// process finds it empty.
pub struct Pool<T> {
    items: PerProcess<Vec<T>>,
    capacity: usize,
}

impl<T> Pool<T> {
    /// An empty pool.
    pub fn new(capacity: usize) -> Self {
        Self { items: PerProcess::new(), capacity }
    }

    /// An item, if one is ready.
    pub fn take(&self) -> Option<T> {
        self.items.lock().pop()
    }

    /// Adds items until it has `count`, or is full.
    pub fn stock(&self, count: usize, make: impl Fn() -> T) {
        let missing = count.min(self.capacity).saturating_sub(self.items.lock().len());
        (0..missing).for_each(|_| _ = self.top_up(|| Some(make())));
    }

    /// Adds one item unless the pool is full or `make` fails, and returns whether it did.
    pub fn top_up(&self, make: impl FnOnce() -> Option<T>) -> bool {
        // The lock is not held while making, so a taker never waits for idle work.
        if self.items.lock().len() >= self.capacity {
            return false;
        }
        let item = make();
        let mut items = self.items.lock();
        let has_room = items.len() < self.capacity;
        item.filter(|_| has_room).map(|item| items.push(item)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::Pool;

    #[test]
    fn a_pool_is_bounded_and_gives_each_item_once() {
        let pool = Pool::new(2);
        assert_eq!([1, 2, 3].map(|item| pool.top_up(|| Some(item))), [true, true, false]);
        assert_eq!([pool.take(), pool.take(), pool.take()], [Some(2), Some(1), None]);
    }
}
