//! The flags that say how to reach a server.

use anyhow::Result;
use silentwood::net::{Remote, Scorer};

#[derive(clap::Args)]
#[command(next_help_heading = "With --server")]
pub struct ConnectionArgs {
    /// Which of the server's models to use
    #[arg(long, value_name = "MODEL", conflicts_with = "model")]
    pub name: Option<String>,
}

impl ConnectionArgs {
    /// The server at `address`, as the flags describe it.
    pub fn remote(&self, address: &str) -> Result<Remote> {
        let remote = Remote::tcp(address).map_err(|error| crate::Usage(error.to_string()))?;
        Ok(match &self.name {
            Some(name) => remote.model(name),
            None => remote,
        })
    }

    /// Makes keys and presents them.
    pub async fn connect(&self, remote: Remote) -> Result<Scorer> {
        Ok(remote.connect().await?)
    }
}
