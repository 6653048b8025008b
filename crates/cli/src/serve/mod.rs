//! `silentwood serve`, and the same service inside another program.
//!
//! ```no_run
//! use clap::Parser;
//! use silentwood_cli::serve::{Settings, start};
//!
//! # fn example(model: silentwood::Model, runtime: &tokio::runtime::Runtime) -> anyhow::Result<()> {
//! let settings = Settings::try_parse_from(["--listen", "127.0.0.1:0"])?;
//! let serving = start(settings, model.into(), runtime.handle())?;
//! println!("{}", serving.address());
//! serving.drain();
//! serving.wait();
//! # Ok(())
//! # }
//! ```

mod command;
mod config;
mod limits;
mod models;
mod monitor;
mod process;
mod reload;
mod serving;
mod settings;
mod source;
mod usage_log;

pub(crate) use command::{Args, run};
pub(crate) use process::restart_with_one_arena;
pub use serving::{Serving, start};
pub use settings::Settings;
pub(crate) use settings::address;
#[cfg(feature = "federated")]
pub(crate) use settings::bind;
pub use source::Source;
