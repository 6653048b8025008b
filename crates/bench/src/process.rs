//! Other programs, run and measured as processes.

use std::env;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use wait4::{ResourceUsage, Wait4};

/// A process that is ended if the measurement fails.
pub struct Process {
    child: Option<Child>,
    /// Its standard output and error.
    log: BufReader<PipeReader>,
}

/// The `silentwood` program that is named, or else the one beside this one.
pub fn program(named: Option<&Path>) -> Result<PathBuf> {
    let beside = env::current_exe()?.with_file_name("silentwood");
    Ok(std::path::absolute(named.unwrap_or(&beside))?)
}

impl Process {
    pub fn start(program: &Path, words: &str, folder: &Path) -> Result<Self> {
        let ((log, output), mut command) = (io::pipe()?, Command::new(program));
        command.args(words.split_whitespace()).current_dir(folder);
        command.stdout(output.try_clone()?).stderr(output);
        let failure = || format!("cannot run {}; build or install it", program.display());
        Ok(Self { child: Some(command.spawn().with_context(failure)?), log: BufReader::new(log) })
    }

    /// Where it says that it listens.
    pub fn address(&mut self) -> Result<String> {
        let mut before = String::new();
        for line in self.log.by_ref().lines() {
            let line = line?;
            match line.strip_prefix("listening on ") {
                Some(address) => return Ok(address.to_owned()),
                None => before += &line,
            }
        }
        anyhow::bail!("a server did not start: {before}")
    }

    /// Waits for it to succeed.
    pub fn finish(mut self) -> Result<ResourceUsage> {
        let (mut child, mut log) = (self.child.take().context("no process")?, String::new());
        self.log.read_to_string(&mut log)?;
        let end = child.wait4()?;
        ensure!(end.status.success(), "a process failed: {log}");
        Ok(end.rusage)
    }

    /// Ends it.
    pub fn stop(mut self) -> Result<ResourceUsage> {
        let mut child = self.child.take().context("no process")?;
        child.kill()?;
        Ok(child.wait4()?.rusage)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
