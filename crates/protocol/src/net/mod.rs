//! A client and a server on tokio, above the state machines.
//!
//! The owner lists models and clients in a [`Catalog`] and hands it to a [`Service`]. A client
//! describes the way there with a [`Remote`] and connects, which gives a [`Scorer`]. Both work over
//! TCP, with or without TLS and WebSocket, and over any `AsyncRead + AsyncWrite`. All computation runs on the
//! global rayon pool. A program without tokio uses [`blocking`].
//!
//! ```
//! use silentwood::net::{Catalog, Grant, Limits, ModelId, Remote, Service};
//! use silentwood::{Model, Options, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let file = std::fs::read("../../fixtures/xgb_binary/model.json")?;
//! let (near, far) = tokio::io::duplex(1 << 16);
//!
//! // The owner.
//! let model = Model::load(&file, &Options::default())?;
//! let catalog = Catalog::new()
//!     .model(ModelId::new("loans", "1")?, Server::new(&model)?)?
//!     .admit(Grant::anyone())?;
//! let service = Service::new(catalog, Limits::default());
//! tokio::spawn(async move { service.serve(far).await });
//!
//! // The client.
//! let scorer = Remote::over(near).connect().await?;
//! let row = vec![60.0, -32.29, f64::NAN, 3.0];
//! let predictions = scorer.predict(&[row.clone()]).await?;
//! assert_eq!(predictions[0].label, model.predict(&row).label);
//! # Ok(())
//! # }
//! ```

mod client;
mod compute;
mod error;
mod lock;
mod message;
mod model_id;
mod refusal;
#[cfg(not(target_arch = "wasm32"))]
mod server;
mod token;
#[cfg(not(target_arch = "wasm32"))]
mod transport;

#[cfg(not(target_arch = "wasm32"))]
pub use client::blocking;
pub use client::{Predictions, Remote, Rows, Scorer, Traffic};
pub use error::Error;
pub use model_id::ModelId;
pub use refusal::Refusal;
#[cfg(not(target_arch = "wasm32"))]
pub use server::{Catalog, Ending, Grant, Service, Usage};
pub use token::Token;
#[cfg(not(target_arch = "wasm32"))]
pub use transport::{ClientTls, Listener, Origin, ServerTls, Transport};

pub use crate::admission::{Limit, Limits, Standing};
