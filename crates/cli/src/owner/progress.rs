//! Shows how far clustering has come, which can take minutes.

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use silentwood::{ClusterProgress, Options};

use crate::console::{self, counted};

/// The pause between lines where there is no terminal to draw on.
const BETWEEN_LINES: Duration = Duration::from_secs(10);

/// Calls `load` with options that report to standard error.
pub fn showing<T>(name: &str, mut options: Options, load: impl FnOnce(&Options) -> T) -> T {
    if options.cluster.is_none() {
        return load(&options);
    }
    let (sender, reports) = mpsc::channel();
    options.cluster_progress = Some(sender);
    thread::scope(|scope| {
        scope.spawn(|| draw(name, reports));
        let loaded = load(&options);
        drop(options);
        loaded
    })
}

fn draw(name: &str, reports: Receiver<ClusterProgress>) {
    let (spinner, mut last_line) = (console::spinner(), None::<Instant>);
    for ClusterProgress { sweep, feature, features, thresholds, .. } in reports {
        let text = format!(
            "{name}: clustering, sweep {sweep}, feature {feature} of {features}, {} left",
            counted(thresholds, "threshold")
        );
        if !spinner.is_hidden() {
            spinner.set_message(console::harmless(&text).into_owned());
        } else if last_line.is_none_or(|at| at.elapsed() >= BETWEEN_LINES) {
            console::say(text);
            last_line = Some(Instant::now());
        }
    }
}
