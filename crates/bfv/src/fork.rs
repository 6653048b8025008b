//! State that a forked process does not inherit.

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use once_cell::race::OnceBox;

/// A value behind a lock, which starts from its default in each process.
///
/// A forked child gets a copy of its parent's memory, with the secrets that the parent will go on
/// to use, and with locks whose holders did not come along. So each process touches only a copy of
/// its own, which it adds to a chain without waiting for anyone:
///
/// ```text
/// grandparent's  ->  parent's  ->  own
/// ```
#[derive(Default)]
pub struct PerProcess<T: Default>(OnceBox<Link<T>>);

struct Link<T: Default> {
    /// Unlike a process id, which can be recycled, it tells every ancestor from this process.
    forks: forkguard::Guard,
    /// For a fork by the bare system call, which goes uncounted.
    id: u32,
    value: Mutex<T>,
    next: OnceBox<Link<T>>,
}

impl<T: Default> PerProcess<T> {
    /// With the default value.
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// This process's value. It costs a system call.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.lock_as(process_id())
    }

    /// Without the system call, for a value that holds no single-use secret. Never mix the two.
    pub(crate) fn lock_cheaply(&self) -> MutexGuard<'_, T> {
        self.lock_as(0)
    }

    fn lock_as(&self, id: u32) -> MutexGuard<'_, T> {
        let mut place = &self.0;
        loop {
            let link = place.get_or_init(|| {
                let (value, next) = Default::default();
                Box::new(Link { forks: forkguard::new(), id, value, next })
            });
            if link.id == id && !link.forks.clone().detected_fork() {
                return link.value.lock().unwrap_or_else(PoisonError::into_inner);
            }
            place = &link.next;
        }
    }
}

impl<T: Default> Drop for Link<T> {
    /// A lock that is still held was held at a fork, and its value may be half changed.
    fn drop(&mut self) {
        if matches!(self.value.try_lock(), Err(TryLockError::WouldBlock)) {
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}

/// Only Unix forks, and WebAssembly has no id to ask for.
fn process_id() -> u32 {
    if cfg!(unix) { std::process::id() } else { 0 }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::process::CommandExt;
    use std::sync::Barrier;

    use ::fork::{Fork, fork, waitpid};
    use rand::RngExt;

    use super::*;
    use crate::{Poly, Pool, rng};

    /// The bytes that `work` gives in a forked child, or none if it panics.
    fn in_child(work: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        let Fork::Parent(child) = fork().unwrap() else {
            let bytes = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            let _ = writer.write_all(&bytes.unwrap_or_default());
            // An exit would run SEAL's destructors, which may wait for another test's thread.
            let _ = std::process::Command::new("true").exec();
            std::process::abort();
        };
        drop(writer);
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        waitpid(child).unwrap();
        bytes
    }

    #[test]
    fn no_item_of_a_pool_reaches_two_processes() {
        let pool = Pool::new(2);
        pool.top_up(|| Some(1));
        let taken = || vec![pool.take().unwrap_or(0)];
        let seen = in_child(|| {
            let inherited = taken();
            pool.top_up(|| Some(2));
            [inherited, in_child(taken), taken()].concat()
        });
        assert_eq!((seen, taken()), (vec![0, 0, 2], vec![1]));
    }

    #[test]
    fn processes_draw_different_secrets() {
        let draw = || rng().random::<[u8; 16]>().to_vec();
        let draws = [draw(), in_child(draw), in_child(draw), draw()];
        assert!(draws.iter().all(|draw| draw.len() == 16));
        assert_eq!(std::collections::HashSet::from(draws).len(), 4);
    }

    #[test]
    fn a_fork_is_noticed_by_its_count_or_by_its_id_alone() {
        let value = PerProcess::<u8>::new();
        *value.lock_as(7) = 1;
        assert_eq!(in_child(|| vec![*value.lock_as(7)]), [0], "a recycled id");
        assert_eq!(*value.lock_as(8), 0, "an uncounted fork");
        assert_eq!(*value.lock_as(7), 1);
    }

    #[test]
    fn a_child_waits_for_no_thread_that_it_lacks() {
        let (value, held) = (PerProcess::<u8>::new(), Barrier::new(2));
        let seen = std::thread::scope(|scope| {
            scope.spawn(|| {
                let _guard = value.lock();
                held.wait();
                held.wait();
            });
            held.wait();
            let seen = in_child(|| vec![*value.lock(), Poly::scratch(8, 3).primes() as u8]);
            held.wait();
            seen
        });
        assert_eq!(seen, [0, 3]);
    }
}
