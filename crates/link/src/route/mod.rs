//! The way to whoever listens.

use std::pin::Pin;
use std::sync::Arc;
use std::{fmt, io};

use crate::error::Error;
use crate::frame::Stream;

#[cfg(not(target_arch = "wasm32"))]
mod native;

type Dialing = Pin<Box<dyn Future<Output = io::Result<Box<dyn Stream>>> + Send>>;

/// How to open streams to one place, and what protects them.
#[derive(Clone)]
pub struct Route {
    address: String,
    dial: Arc<dyn Fn() -> Dialing + Send + Sync>,
    #[cfg(not(target_arch = "wasm32"))]
    layers: native::Layers,
}

impl Route {
    /// The streams that `dial` opens, without TLS. `host` names the other side in errors, and is
    /// what its certificate must say if TLS is added.
    pub fn dial<S, F>(host: &str, dial: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        S: Stream + 'static,
        F: Future<Output = io::Result<S>> + Send + 'static,
    {
        Self {
            address: host.to_owned(),
            dial: Arc::new(move || {
                let dialing = dial();
                Box::pin(async { Ok(Box::new(dialing.await?) as Box<dyn Stream>) })
            }),
            #[cfg(not(target_arch = "wasm32"))]
            layers: native::Layers::none(host),
        }
    }

    /// Opens a stream. The caller bounds the time.
    pub async fn open(&self) -> Result<Box<dyn Stream>, Error> {
        #[cfg(not(target_arch = "wasm32"))]
        return self.open_with_layers().await;
        #[cfg(target_arch = "wasm32")]
        return (self.dial)().await.map_err(|cause| self.unreachable(cause));
    }

    fn unreachable(&self, cause: io::Error) -> Error {
        Error::Connect { address: self.address.clone(), cause }
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route").field("address", &self.address).finish_non_exhaustive()
    }
}
