//! The `silentwood` program as a library, for packages that ship it or that take its flags.
//!
//! [`run`] is the whole program. A binding parses its keywords as [`ClientFlags`] and
//! [`OwnerFlags`], and gets `inspect` and `verify` as an [`Inspection`] and a [`Verification`].

mod columnar;
mod compile;
mod connection;
mod console;
mod demo;
#[cfg(feature = "federated")]
mod federate;
mod files;
mod inspect;
mod owner;
mod predict;
mod proxy;
mod reader;
mod results;
mod rows;
mod scoring;
mod secrets;
pub mod serve;
mod signals;
mod tls;
mod verification;
mod verify;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use self::connection::ClientFlags;
pub use self::inspect::Inspection;
pub use self::owner::{OwnerFlags, ValidationRows};
pub use self::verification::Verification;

/// Private inference over decision forests: the owner never sees the rows, and the client never
/// sees the forest.
#[derive(Parser)]
#[command(name = "silentwood", version)]
#[command(after_help = "Example:\n  silentwood demo\n\n\
    Exit status: 0 done, 1 failed, 2 wrong usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The number of threads that compute [default: one per core]
    #[arg(long, global = true, value_name = "N", env = "SILENTWOOD_THREADS")]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Score a few rows with a bundled model, and explain what each side sees
    #[command(after_help = "Example:\n  silentwood demo")]
    Demo,
    Predict(predict::Args),
    Serve(serve::Args),
    Proxy(proxy::Args),
    Inspect(inspect::Args),
    Verify(verify::Args),
    Compile(compile::Args),
    #[cfg(feature = "federated")]
    Federate(federate::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(silentwood completions bash)")]
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}

/// Wrong usage that shows only once a file has been read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(String);

/// Runs the program, and returns its exit status. The first argument is the program's name.
///
/// It takes over the process's standard streams, signals, panic hook and rayon's global pool, so
/// call it once, and then [`exit`].
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let matches = without_variables_values(Cli::command()).try_get_matches_from(&arguments);
    let status = match matches.and_then(|matches| Cli::from_arg_matches(&matches)).map(run_command)
    {
        Ok(Ok(())) => 0,
        Ok(Err(error)) if error.is::<console::ClosedPipe>() => 0,
        Ok(Err(error)) => {
            let flags = connection::flags_for(&error).map(|flags| format!(" (see {flags})"));
            console::say(format_args!("error: {error:#}{}", flags.unwrap_or_default()));
            if error.is::<Usage>() { 2 } else { 1 }
        }
        // It begins with hyphens, so the parser would quote it as an unknown flag.
        Err(_)
            if arguments.iter().any(|text| text.to_string_lossy().contains("PRIVATE KEY-----")) =>
        {
            console::say("error: an argument is a private key; give the name of its file");
            2
        }
        Err(usage_or_help) => {
            let _ = usage_or_help.print();
            if usage_or_help.use_stderr() { 2 } else { 0 }
        }
    };
    console::flush();
    let _ = io::stdout().flush();
    status
}

/// Ends the process at once. An ordinary exit would destroy SEAL's globals under threads that still
/// prepare queries.
pub fn exit(status: u8) -> ! {
    // The C library's `_exit`, which Windows has too.
    signal_hook::low_level::exit(status.into())
}

/// Keeps `--help` from showing a secret that was put in a variable meant for its file's name.
fn without_variables_values(command: clap::Command) -> clap::Command {
    command.mut_args(|flag| flag.hide_env_values(true)).mut_subcommands(without_variables_values)
}

fn run_command(cli: Cli) -> Result<()> {
    if matches!(cli.command, Command::Serve(_)) {
        serve::restart_with_one_arena();
    }
    columnar::hide_caught_panics();
    rayon::ThreadPoolBuilder::new()
        .num_threads(cli.threads.map_or(0, NonZeroUsize::get))
        .build_global()
        .context("cannot start the threads; lower --threads")?;
    match cli.command {
        Command::Demo => demo::run(),
        Command::Predict(args) => predict::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Proxy(args) => proxy::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Compile(args) => compile::run(args),
        #[cfg(feature = "federated")]
        Command::Federate(args) => federate::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "silentwood", &mut script);
            console::print(String::from_utf8_lossy(&script).trim_end())
        }
    }
}
