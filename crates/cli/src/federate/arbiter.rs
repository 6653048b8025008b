//! `silentwood federate arbiter`: the third party of linear regression, which holds the key.

use std::path::PathBuf;

use anyhow::Result;
use silentwood_federated::{Role, arbitrate};

use super::links::{LinkArgs, invitation};
use super::partner::await_party;
use crate::{console, secrets, serve};

const ROLES: [Role; 2] = [Role::Guest, Role::Host];

/// Hold the key while a guest and a host train a linear model
#[derive(clap::Args)]
#[command(after_help = "Example:\n  silentwood federate arbiter --listen 127.0.0.1:7880")]
pub struct Args {
    /// Wait for both parties on this address
    #[arg(long, value_name = "HOST:PORT", value_parser = serve::address)]
    listen: String,
    /// Admit only a guest with the token in this file
    #[arg(long, value_name = "FILE", requires = "host_token_file")]
    guest_token_file: Option<PathBuf>,
    /// Admit only a host with the token in this file
    #[arg(long, value_name = "FILE", requires = "guest_token_file")]
    host_token_file: Option<PathBuf>,
    #[command(flatten)]
    links: LinkArgs,
}

pub fn run(args: Args) -> Result<()> {
    let invite = |(role, file): (Role, &Option<PathBuf>)| {
        let token = file.as_deref().map(secrets::token_in_file).transpose()?;
        Ok(invitation(visitor(role), token))
    };
    let files = [&args.guest_token_file, &args.host_token_file];
    let invitations = ROLES.into_iter().zip(files).map(invite).collect::<Result<_>>()?;
    let flags = "--guest-token-file and --host-token-file";
    let mut door = args.links.listen(&args.listen, invitations, flags)?;
    let (index, first) = await_party(&mut door, &args.links, "the guest or the host", None)?;
    let (role, other) = (ROLES[index], ROLES[1 - index]);
    console::say(format_args!("the {role} has joined"));
    first.during(|first| {
        let second = loop {
            match await_party(&mut door, &args.links, &format!("the {other}"), Some((role, first)))?
            {
                (again, twin) if again == index => twin.0.stop(&format!("it has a {role} already")),
                (_, second) => break second,
            }
        };
        drop(door);
        second.during(|second| {
            let (guest, host) = if role == Role::Guest { (first, second) } else { (second, first) };
            Ok(arbitrate(guest, host, |epoch| console::say(format_args!("epoch {epoch}")))?)
        })
    })?;
    console::say("training is done");
    Ok(())
}

/// What a party says that it is, at the arbiter's door.
pub fn visitor(role: Role) -> &'static str {
    if role == Role::Guest { "an arbiter's guest" } else { "an arbiter's host" }
}
