//! Standard output, messages and the progress bar.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Draws on standard error, and only if that is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Whoever reads the output has stopped, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub struct ClosedPipe;

/// Writes a line to standard output.
pub fn print(text: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(|error| write_error(error, "standard output"))
}

/// Writes a line to standard error.
pub fn say(text: impl Display) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{text}"));
}

pub fn warn(text: impl Display) {
    say(format_args!("warning: {text}"));
}

/// Describes a failure to write the results to `place`.
pub fn write_error(error: io::Error, place: impl Display) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => anyhow!("cannot write to {place}: {error}"),
    }
}

/// A bar that counts the rows of the file at `path`, and vanishes when dropped.
pub fn progress(path: &Path) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let file = path.is_file().then(|| File::open(path).ok()).flatten();
    let lines = file.map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok).count());
    let (bar, template) = match lines {
        Some(lines @ 2..) => (
            ProgressBar::new(lines as u64 - 1),
            "{wide_bar} {human_pos}/{human_len} rows, {eta} left",
        ),
        _ => (ProgressBar::no_length(), "{spinner} {human_pos} rows in {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = BARS.add(bar.with_style(style).with_finish(ProgressFinish::AndClear));
    bar.tick();
    bar
}

/// A size such as `1.25 MB`.
pub fn bytes(count: f64) -> impl Display {
    indicatif::DecimalBytes(count as u64)
}

/// A count with its noun, such as `1 row` or `2 rows`.
pub fn counted<T: Display>(count: T, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// A name from a file or a server, unable to control a terminal.
pub fn printable(name: &str) -> String {
    if name.contains(char::is_control) { format!("{name:?}") } else { name.to_owned() }
}
