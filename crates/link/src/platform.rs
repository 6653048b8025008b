//! Tasks and time: tokio's, or in a browser those of its event loop.

#[cfg(target_arch = "wasm32")]
pub use n0_future::{
    task::{JoinHandle, spawn},
    time::{Instant, sleep, timeout},
};
#[cfg(not(target_arch = "wasm32"))]
pub use tokio::{
    task::{JoinHandle, spawn},
    time::{Instant, sleep, timeout},
};
