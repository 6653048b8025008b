//! Measures one model. The scalar path and the server's memory each need a process of their own.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use silentwood::internals::converse;
use silentwood::{BackendKind, Client, Estimate, Model, Options, Server, ServerStep, Session};

use super::Synthetic;
use super::floor::Floor;
use crate::case::Case;
use crate::product::check_margins;

const LONG_FILE: usize = 200;
/// What a processor without vector instructions runs. HEXL reads its switch once, at start.
const SCALAR: &[(&str, &str)] =
    &[("SILENTWOOD_KERNEL", "portable"), ("HEXL_DISABLE_AVX512DQ", "1")];

#[derive(Clone, Serialize, Deserialize)]
pub enum Subject {
    Case(PathBuf, String, BackendKind),
    Synthetic(Synthetic),
}

/// Times are means over the rows, one row to a query, after one row to warm up.
pub struct Measurement {
    pub seconds: f64,
    pub bytes: usize,
    pub floor: Floor,
    pub serving: Serving,
    pub estimate: Estimate,
    pub variants: Option<Variants>,
}

/// Of a process that only serves.
#[derive(Serialize, Deserialize)]
pub struct Serving {
    /// From the model's file to a server that can answer.
    pub start_seconds: f64,
    pub key_bytes: usize,
    /// With one client and full pools. Only Linux tells.
    pub peak_bytes: Option<usize>,
}

pub struct Variants {
    pub prepared_seconds: f64,
    pub scalar_seconds: f64,
    /// With as many rows to a query as fit.
    pub rows_per_second: f64,
}

#[derive(Serialize, Deserialize)]
enum Errand {
    Time {
        rows: usize,
    },
    /// The folder has a client's keys and messages, in files named by their number.
    Serve {
        recording: PathBuf,
    },
}

struct Roles {
    model: Model,
    rows: Vec<Vec<f64>>,
    client: Client,
    server: Server,
    session: Session,
}

impl Subject {
    pub fn measure(&self, rows: usize, with_variants: bool) -> Result<Measurement> {
        let roles = Roles::new(self)?;
        let recording = tempfile::tempdir()?;
        let bytes = roles.record(recording.path())?;
        let floor =
            Floor::of([roles.server.ring(), roles.client.ring()], || roles.seconds(1, 1, false))?;
        let seconds = roles.seconds(rows, 1, false)?;
        let estimate = silentwood::estimate(roles.model.manifest())?;
        let variants = || -> Result<_> {
            Ok(Variants {
                rows_per_second: 1.0
                    / roles.seconds(LONG_FILE, roles.model.manifest().rows_per_query(), false)?,
                prepared_seconds: roles.seconds(rows, 1, true)?,
                scalar_seconds: self.send(Errand::Time { rows }, SCALAR)?,
            })
        };
        let variants = with_variants.then(variants).transpose()?;
        let serving = self.send(Errand::Serve { recording: recording.path().to_owned() }, &[])?;
        Ok(Measurement { seconds, bytes, floor, serving, estimate, variants })
    }

    fn load(&self) -> Result<(Model, Vec<Vec<f64>>)> {
        match self {
            Self::Case(parent, name, _) => {
                let case = Case::open(parent, name)?;
                Ok((Model::load(&case.model()?, &Options::default())?, case.rows()?))
            }
            Self::Synthetic(synthetic) => Ok((synthetic.model()?, synthetic.rows(8))),
        }
    }

    fn server(&self, model: &Model) -> Result<Server> {
        let backend = if let Self::Case(.., backend) = self { *backend } else { BackendKind::Cpu };
        Ok(Server::with_backend(model, backend)?)
    }

    fn send<T: DeserializeOwned>(&self, errand: Errand, environment: &[(&str, &str)]) -> Result<T> {
        let output = Command::new(env::current_exe()?)
            .args(["errand", &serde_json::to_string(&(self, errand))?])
            .args(["--threads", &rayon::current_num_threads().to_string()])
            .envs(environment.iter().copied())
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "a measurement failed; leave this case out");
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    fn serve(&self, recording: &Path) -> Result<Serving> {
        let start = Instant::now();
        let server = self.server(&self.load()?.0)?;
        let start_seconds = start.elapsed().as_secs_f64();
        let read = |number: usize| fs::read(recording.join(number.to_string()));
        let session = server.session(&read(0)?)?;
        // Once with empty pools and once with full ones.
        for _ in 0..2 {
            let (mut query, mut number) = (session.query(1)?, 1);
            while let ServerStep::Continue(next, _) = query.step(&read(number)?)? {
                (query, number) = (next, number + 2);
            }
            while session.prepare() {}
        }
        Ok(Serving { start_seconds, key_bytes: server.key_bytes(), peak_bytes: peak_bytes() })
    }
}

/// Does what another process of this program asks for, and prints the result.
pub fn run_errand(errand: &str) -> Result<()> {
    let (subject, errand): (Subject, _) = serde_json::from_str(errand)?;
    let result = match errand {
        Errand::Time { rows } => {
            let roles = Roles::new(&subject)?;
            roles.seconds(1, 1, false)?;
            serde_json::to_string(&roles.seconds(rows, 1, false)?)?
        }
        Errand::Serve { recording } => serde_json::to_string(&subject.serve(&recording)?)?,
    };
    println!("{result}");
    Ok(())
}

impl Roles {
    fn new(subject: &Subject) -> Result<Self> {
        let (model, rows) = subject.load()?;
        let (client, server) = (Client::new(model.manifest())?, subject.server(&model)?);
        Ok(Self { session: server.session(client.evaluation_keys())?, model, rows, client, server })
    }

    /// Writes the keys and the messages of one query, and returns the size of the messages.
    fn record(&self, folder: &Path) -> Result<usize> {
        let mut messages = vec![self.client.evaluation_keys().to_vec()];
        converse(&self.client, &self.session, &self.rows[..1], |message| {
            messages.push(message.to_vec())
        })?;
        for (number, message) in messages.iter().enumerate() {
            fs::write(folder.join(number.to_string()), message)?;
        }
        Ok(messages[1..].iter().map(Vec::len).sum())
    }

    /// The mean time for each of `count` rows, `batch` to a query. A wrong answer is an error.
    fn seconds(&self, count: usize, batch: usize, prepared: bool) -> Result<f64> {
        let rows: Vec<_> = self.rows.iter().cycle().take(count).cloned().collect();
        let time = |rows: &[Vec<f64>]| {
            while prepared && (self.client.prepare() || self.session.prepare()) {}
            let start = Instant::now();
            // On the pool's threads, as the service computes.
            let predictions =
                rayon::scope(|_| converse(&self.client, &self.session, rows, |_| {}))?;
            let seconds = start.elapsed().as_secs_f64();
            for (row, prediction) in rows.iter().zip(predictions) {
                check_margins(&prediction.margins, &self.model.predict(row).margins)?;
            }
            Ok(seconds)
        };
        Ok(rows.chunks(batch).map(time).sum::<Result<f64>>()? / count as f64)
    }
}

fn peak_bytes() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(1024 * kibibytes.trim().parse::<usize>().ok()?)
}
