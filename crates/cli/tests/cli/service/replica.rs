//! A `serve` process with its log, its metrics and its signals.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::NamedTempFile;

use crate::program::Folder;

/// A child that is ended when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Replica {
    pub process: Process,
    pub address: String,
    pub monitor: String,
    log: NamedTempFile,
}

impl Replica {
    pub fn start(folder: &Folder, arguments: &str) -> Self {
        Self::from(&mut folder.command(&format!("serve {arguments}")))
    }

    pub fn from(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.env("SILENTWOOD_LISTEN", "127.0.0.1:0").env("SILENTWOOD_MONITOR", "127.0.0.1:0");
        command.env("SILENTWOOD_LOG", "debug").stderr(log.reopen().unwrap());
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        let [address, monitor] = ["listening on ", "monitoring on "].map(|start| {
            let line = lines.next().unwrap_or_else(|| panic!("{:?}", fs::read_to_string(&log)));
            line.unwrap().strip_prefix(start).unwrap().to_owned()
        });
        Self { process, address, monitor, log }
    }

    /// The command that scores `rows.csv` here.
    pub fn predict(&self, flags: &str) -> String {
        format!("predict rows.csv --server {} {flags}", self.address)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends SIGHUP, and returns the line that tells the outcome.
    pub fn reload(&self) -> String {
        let before = self.log().len();
        let outcome = || {
            self.log()[before..]
                .split_inclusive('\n')
                .find(|line| line.contains("reload") && line.ends_with('\n'))
                .map(str::to_owned)
        };
        self.signal("HUP");
        until(|| outcome().is_some());
        outcome().unwrap()
    }

    /// The whole HTTP response.
    pub fn get(&self, path: &str) -> String {
        let (mut stream, mut response) =
            (TcpStream::connect(&self.monitor).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    pub fn metric(&self, name: &str) -> u64 {
        let (text, start) = (self.get("/metrics"), format!("silentwood_{name} "));
        text.lines().find_map(|line| line.strip_prefix(&start)).unwrap().parse().unwrap()
    }

    /// A counter of its only client, such as `rows`.
    pub fn total(&self, name: &str) -> u64 {
        let (text, start) = (self.get("/metrics"), format!("silentwood_{name}_total"));
        let line = text.lines().find(|line| line.starts_with(&start));
        line.map_or(0, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
    }

    pub fn has_metric(&self, line: &str) -> bool {
        self.get("/metrics").contains(&format!("\nsilentwood_{line}\n"))
    }
}

/// A `predict` that is given its rows bit by bit.
pub struct Streaming {
    process: Process,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    results: String,
}

impl Streaming {
    pub fn start(folder: &Folder, flags: &str) -> Self {
        let mut command = folder.command(&format!("predict - {flags}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        Self {
            process: Process(child),
            input,
            output: BufReader::new(output),
            results: String::new(),
        }
    }

    pub fn send(&mut self, lines: &str) {
        self.input.write_all(lines.as_bytes()).unwrap();
    }

    pub fn await_lines(&mut self, count: usize) {
        for _ in 0..count {
            assert_ne!(self.output.read_line(&mut self.results).unwrap(), 0);
        }
    }

    /// Ends the input, expects success, and returns all of the output.
    pub fn finish(self) -> String {
        let Self { mut process, input, mut output, mut results } = self;
        drop(input);
        output.read_to_string(&mut results).unwrap();
        assert!(process.0.wait().unwrap().success());
        results
    }
}

#[track_caller]
pub fn until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(300), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Whether an outside program is there. In CI it must be.
pub fn is_installed(program: &str, version_flag: &str) -> bool {
    let found = Command::new(program).arg(version_flag).output().is_ok();
    assert!(found || env::var_os("CI").is_none(), "CI needs {program}");
    if !found {
        eprintln!("skipped: {program} is not installed");
    }
    found
}

/// What `--stats stats.json` wrote.
pub fn stats(folder: &Folder) -> serde_json::Value {
    serde_json::from_str(&folder.read("stats.json")).unwrap()
}
