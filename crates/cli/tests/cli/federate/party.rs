//! One party's process, with what it prints.

use std::fs;
use std::process::Command;

use tempfile::NamedTempFile;

use crate::program::{Folder, Run, assert_has};
use crate::service::replica::{Process, until};

pub struct Party {
    process: Process,
    out: NamedTempFile,
    err: NamedTempFile,
}

impl Party {
    pub fn start(folder: &Folder, arguments: &str) -> Self {
        Self::of(folder.command(arguments))
    }

    pub fn of(mut command: Command) -> Self {
        let [out, err] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap());
        Self { process: Process(command.spawn().unwrap()), out, err }
    }

    /// Where it listens.
    #[track_caller]
    pub fn address(&self) -> String {
        self.await_line("listening on ").rsplit(' ').next().unwrap().to_owned()
    }

    /// The first line of standard error that has `text`, which must come before any error.
    #[track_caller]
    pub fn await_line(&self, text: &str) -> String {
        let line = || {
            let log = fs::read_to_string(&self.err).unwrap();
            let mut lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            let line = lines.find(|line| line.contains(text) || line.starts_with("error"));
            line.map(|line| line.trim_end().to_owned())
        };
        until(|| line().is_some());
        let line = line().unwrap();
        assert_has(&line, text);
        line
    }

    /// Ends it with SIGKILL.
    pub fn kill(self) {
        drop(self.process);
    }

    /// Expects this status, and `message` on standard error.
    #[track_caller]
    pub fn exits(mut self, status: i32, message: &str) -> Run {
        let found = self.process.0.wait().unwrap().code();
        let [out, err] = [self.out, self.err].map(|file| fs::read_to_string(file).unwrap());
        assert_eq!(found, Some(status), "{err}");
        assert_has(&err, message);
        Run { status: found, out, err }
    }
}
