//! `silentwood federate average send`: one client's part in one round.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use silentwood_federated::average::{Client, Error, Key, Mean, Tensors};
use silentwood_link::party::Peer;

use super::ROLE;
use crate::federate::links::LinkArgs;
use crate::federate::partner::Partner;
use crate::{Usage, console, files, secrets, serve};

/// Send encrypted tensors to a round, and save the mean of all that took part
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    silentwood federate average send update.safetensors -o mean.safetensors \\\n    \
    --key clients.key --name north --weight 1200 --server 127.0.0.1:7880")]
pub struct Args {
    /// This client's tensors: a safetensors or .npy file
    update: PathBuf,
    /// Where to save the mean, in the format and types of UPDATE
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The key that all clients share, from `keygen`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// What the others call this client. A later update with the same name replaces this one
    #[arg(long)]
    name: String,
    /// A whole number, such as that of the examples trained on. The server does not learn it
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    weight: u64,
    /// The server's address
    #[arg(long, value_name = "HOST:PORT", value_parser = serve::address)]
    server: String,
    /// Show the token in this file [default: the one in $SILENTWOOD_TOKEN, if set]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    links: LinkArgs,
}

pub fn run(args: Args) -> Result<()> {
    let inputs = [Some(&*args.update), Some(&*args.key), args.token_file.as_deref()];
    files::keep_apart(&[Some(&args.output)], &inputs)?;
    check_writable(&args.output).with_context(|| files::cannot_write(&args.output))?;
    let key = Key::from_bytes(&secrets::read_credential("--key", &args.key)?);
    let key = key.with_context(|| args.key.display().to_string())?;
    let client = Client::new(&args.name, key).map_err(|error| Usage(format!("--{error}")))?;

    let (tensors, server) = thread::scope(|scope| {
        // Encryption starts while the file is read and the server is awaited.
        scope.spawn(|| while client.prepare() {});
        let name = args.update.display();
        let file = fs::read(&args.update).with_context(|| format!("cannot read {name}"))?;
        let tensors = Tensors::from_file(file).with_context(|| name.to_string())?;
        let token = secrets::token(args.token_file.as_deref())?;
        anyhow::Ok((tensors, args.links.join("the server", &args.server, ROLE, token)?))
    })?;
    let mean = take_part(&client, &server, tensors, args.weight)
        .with_context(|| format!("no mean for {}", args.update.display()))?;

    files::write_atomically(&args.output, mean.tensors.as_file())?;
    console::say(format_args!(
        "wrote {}: the mean of {}, with a total weight of {} and a step of 2^-{}",
        args.output.display(),
        mean.clients.join(", "),
        mean.total_weight,
        mean.terms.fraction_bits
    ));
    Ok(())
}

/// The server hears neither why this client stops, nor anything once it decrypts.
pub fn take_part(
    client: &Client,
    server: &Peer,
    tensors: Tensors,
    weight: u64,
) -> Result<Mean, Error> {
    let encrypted = client.contribute(Partner(server), tensors, weight);
    let encrypted = encrypted.inspect_err(|_| server.stop("it gave up; see its own log"))?;
    server.finish();
    client.decrypt(encrypted)
}

/// A mean is sent once, so a place for it is found first.
fn check_writable(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "it is a folder; name a file");
    tempfile::tempfile_in(files::folder(path))?;
    Ok(())
}
