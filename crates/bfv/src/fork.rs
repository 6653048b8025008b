//! State that a forked process does not inherit.

use std::sync::{Mutex, MutexGuard, PoisonError};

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
pub struct PerProcess<T>(OnceBox<Link<T>>);

struct Link<T> {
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

/// Only Unix forks, and WebAssembly has no id to ask for.
fn process_id() -> u32 {
    if cfg!(unix) { std::process::id() } else { 0 }
}
