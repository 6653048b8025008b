//! Standard output, messages and the progress bar.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, OnceLock, mpsc};
use std::thread;

use anyhow::{Result, anyhow};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Draws on standard error, and only if that is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// To the thread that writes for [`say_later`].
static LATER: OnceLock<mpsc::Sender<Later>> = OnceLock::new();

enum Later {
    Say(String),
    /// Dropped once all before it is written.
    Flush(mpsc::Sender<()>),
}

/// Whoever reads the output has stopped, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub struct ClosedPipe;

/// Writes a line to standard output.
pub fn print(text: impl Display) -> Result<()> {
    let text = text.to_string();
    let text = if io::stdout().is_terminal() { harmless(&text) } else { text.as_str().into() };
    writeln!(io::stdout(), "{text}").map_err(|error| write_error(error, "standard output"))
}

/// Writes a line to standard error.
pub fn say(text: impl Display) {
    flush();
    say_now(&text.to_string());
}

/// [`say`] for a thread that feeds a server, which must not see it wait for standard error.
pub fn say_later(text: impl Display) {
    let start = || {
        let (sender, messages) = mpsc::channel();
        thread::spawn(|| {
            for message in messages {
                match message {
                    Later::Say(text) => say_now(&text),
                    Later::Flush(done) => drop(done),
                }
            }
        });
        sender
    };
    let _ = LATER.get_or_init(start).send(Later::Say(text.to_string()));
}

/// Waits until all that [`say_later`] was given is written.
pub fn flush() {
    if let Some(later) = LATER.get() {
        let (done, flushed) = mpsc::channel();
        let _ = later.send(Later::Flush(done));
        let _ = flushed.recv();
    }
}

fn say_now(text: &str) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{}", harmless(text)));
}

pub fn warn_later(text: impl Display) {
    say_later(format_args!("warning: {text}"));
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

/// A bar that counts rows up to what `total` finds, and vanishes when dropped.
pub fn progress(total: impl FnOnce() -> Option<u64>) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let (bar, template) = match total() {
        Some(rows @ 1..) => {
            (ProgressBar::new(rows), "{wide_bar} {human_pos}/{human_len} rows, {eta} left")
        }
        _ => (ProgressBar::no_length(), "{spinner} {human_pos} rows in {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = BARS.add(bar.with_style(style).with_finish(ProgressFinish::AndClear));
    bar.tick();
    bar
}

/// A spinner with a message, which vanishes when dropped. It is hidden unless there is a terminal.
pub fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg}, {elapsed}");
    let spinner = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
    BARS.add(spinner.with_finish(ProgressFinish::AndClear))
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

/// Text for a terminal: each control character but the line feed is escaped as JSON would.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let is_harmful = |letter: char| letter.is_control() && letter != '\n';
    if !text.contains(is_harmful) {
        return text.into();
    }
    let escaped = |letter| match is_harmful(letter) {
        true => format!("\\u{:04x}", u32::from(letter)),
        false => letter.to_string(),
    };
    text.chars().map(escaped).collect()
}
