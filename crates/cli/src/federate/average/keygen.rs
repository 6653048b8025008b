//! `silentwood federate average keygen`.

use std::path::PathBuf;

use anyhow::Result;
use silentwood_federated::average::Key;

use crate::{Usage, console, files};

/// Make the key that all clients share, and that the server must never get
#[derive(clap::Args)]
#[command(after_help = "Example:\n  silentwood federate average keygen -o clients.key")]
pub struct Args {
    /// The key file to create, which only its owner can read
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(Args { output }: Args) -> Result<()> {
    files::keep_apart(&[Some(&output)], &[])?;
    let name = output.display();
    if output.exists() {
        return Err(Usage(format!("{name} exists; remove it, or choose another name")).into());
    }
    files::write_atomically(&output, &Key::generate()?.to_bytes())?;
    console::say(format_args!("wrote {name}; copy it to every client, and never to the server"));
    Ok(())
}
