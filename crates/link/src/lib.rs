//! SilentWood's transport. It knows nothing of what is said over it.
//!
//! A [`Route`] opens streams and a [`Listener`] accepts them, with or without TLS. A [`Link`] turns
//! a stream into frames, each bounded in size and time. A [`Token`] says who is at the other end.
//! A stream may go inside WebSocket. In a browser, which has no other kind, sockets and TLS are left
//! to it.
//!
//! ```
//! use std::time::Duration;
//! use silentwood_link::{Error, Frame, Link};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Error> {
//! let (near, far) = tokio::io::duplex(1 << 10);
//! let [mut near, mut far] = [near, far].map(|end| Link::new(Box::new(end), Duration::from_secs(30)));
//! tokio::try_join!(near.greet(*b"DEMO", 1), far.greet(*b"DEMO", 1))?;
//!
//! near.send_data(b"abc").await?;
//! assert!(matches!(far.receive::<()>(Some(3..=3)).await?, Frame::Data(data) if data == b"abc"));
//! # Ok(())
//! # }
//! ```

mod backoff;
mod error;
#[cfg(not(target_arch = "wasm32"))]
mod expiry;
mod frame;
#[cfg(not(target_arch = "wasm32"))]
mod listener;
mod lobby;
#[cfg(feature = "party")]
pub mod party;
pub mod platform;
mod route;
#[cfg(not(target_arch = "wasm32"))]
mod tls;
mod token;
mod url;
#[cfg(not(target_arch = "wasm32"))]
mod websocket;

pub use backoff::Backoff;
pub use error::Error;
pub use frame::{Frame, Link, Stream, within};
#[cfg(not(target_arch = "wasm32"))]
pub use listener::{Listener, Transport};
pub use lobby::Lobby;
pub use route::Route;
#[cfg(not(target_arch = "wasm32"))]
pub use tls::{Certificate, ClientTls, ServerTls};
pub use token::{ShownToken, Token};
pub use url::{Origin, websocket_url};
#[cfg(not(target_arch = "wasm32"))]
pub use websocket::accept_websocket;
