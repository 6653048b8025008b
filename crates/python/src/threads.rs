//! The threads that serve, none of which a fork inherits.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::Duration;

use pyo3::prelude::*;
use rayon::ThreadPoolBuilder;
use tokio::runtime::{Builder, Runtime};

use crate::errors::{OptionError, ServiceError, raised};

/// How long a wait lasts before it looks for Ctrl-C.
pub const TICK: Duration = Duration::from_millis(50);

/// The process that started rayon's global pool, on which servers compute, and their runtime.
static SERVING: OnceLock<(u32, Runtime)> = OnceLock::new();

/// Starts the servers' threads, unless this process has done so.
pub fn for_serving(count: Option<NonZeroUsize>) -> PyResult<&'static Runtime> {
    if SERVING.get().is_none() {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let pool = ThreadPoolBuilder::new().num_threads(count.map_or(0, NonZeroUsize::get));
        pool.build_global().map_err(raised::<ServiceError>)?;
        SERVING.get_or_init(|| (std::process::id(), runtime));
    }
    let runtime = own().ok_or_else(|| {
        ServiceError::new_err(
            "this process is a fork of one that served or verified a model, so it can only be a \
             client; start it with multiprocessing's \"spawn\" method",
        )
    })?;
    match (count, rayon::current_num_threads()) {
        (Some(count), started) if count.get() != started => Err(OptionError::new_err(format!(
            "this process already serves on {started} threads; leave threads out"
        ))),
        _ => Ok(runtime),
    }
}

/// Computes without the GIL, on threads of its own.
pub fn apart<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    let pool = ThreadPoolBuilder::new().build().map_err(raised::<ServiceError>)?;
    Ok(py.detach(|| pool.install(work)))
}

/// Whether this is the process that has the servers' threads.
pub fn is_serving() -> bool {
    own().is_some()
}

/// Waits for closed servers' last idle work, under which the exit would destroy SEAL's globals.
#[pyfunction]
pub fn settle(py: Python) {
    if is_serving() {
        py.detach(|| rayon::broadcast(|_| ()));
    }
}

fn own() -> Option<&'static Runtime> {
    let (process, runtime) = SERVING.get()?;
    (*process == std::process::id()).then_some(runtime)
}
