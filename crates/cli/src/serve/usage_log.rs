//! The owner's record of queries, one JSON line each, from which quotas outlast a restart.
//!
//! The file is opened anew for each line, so it may be renamed or emptied at any time. Each line
//! has the totals of its quota's hour, so the last one that survives is enough.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, SubsecRound, Utc};
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use silentwood::net::{Ending, Service, Standing, Usage};

use crate::files;

const FORMAT: u32 = 1;
/// Lines that cannot be written wait for the disk up to this size.
const MOST_WAITING_BYTES: usize = 64 << 20;

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    account: Account,
    model: &'a str,
    version: &'a str,
    rows: u64,
    outcome: Ending,
    charged: bool,
}

/// What a restart reads of a line.
#[derive(Serialize, Deserialize)]
struct Account {
    format_version: u32,
    time: DateTime<Utc>,
    client: String,
    explanation: bool,
    hour: Hour,
}

#[derive(Serialize, Deserialize)]
struct Hour {
    seconds: u64,
    charged: u64,
    forgiven: u64,
}

/// Read first, since a later format may have other fields.
#[derive(Deserialize)]
struct Preamble {
    format_version: u32,
}

struct Log {
    path: PathBuf,
    waiting: Vec<u8>,
}

/// Gives `service` the quotas that the log records, and from now on adds its queries.
pub fn attach(path: &Path, service: &Service) -> Result<()> {
    let mut log = Log { path: std::path::absolute(path)?, waiting: Vec::new() };
    log.flush()
        .with_context(|| format!("{}; choose another --usage-log", files::cannot_write(path)))?;
    for file in recent_files(&log.path)? {
        restore(&file, service).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let log = Mutex::new(log);
    service
        .record_usage(move |usage| log.lock().unwrap_or_else(PoisonError::into_inner).add(usage));
    Ok(())
}

impl Log {
    fn add(&mut self, usage: &Usage) {
        let Standing { elapsed, charged, forgiven, .. } = usage.standing;
        let account = Account {
            format_version: FORMAT,
            time: Utc::now().trunc_subsecs(3),
            client: usage.client.to_owned(),
            explanation: usage.is_explanation,
            hour: Hour { seconds: elapsed.as_secs(), charged, forgiven },
        };
        let (model, version) = (usage.model.name(), usage.model.version());
        let (rows, outcome, charged) = (usage.rows, usage.ending, usage.is_charged);
        let line = Line { account, model, version, rows, outcome, charged };

        let had_failed = !self.waiting.is_empty();
        if self.waiting.len() < MOST_WAITING_BYTES {
            serde_json::to_writer(&mut self.waiting, &line).expect("plain data always encodes");
            self.waiting.push(b'\n');
        }
        match self.flush() {
            Ok(()) if had_failed => tracing::info!("the usage log is being written again"),
            Err(error) if !had_failed => tracing::error!(
                "{}: {error}; up to {} MiB of its lines wait in memory until that is mended",
                files::cannot_write(&self.path),
                MOST_WAITING_BYTES >> 20
            ),
            _ => {}
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut file = File::options().create(true).read(true).append(true).open(&self.path)?;
        // A crash or a full disk may have cut the last line short.
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() && file.read(&mut last)? == 1 && last != *b"\n" {
            file.write_all(b"\n")?;
        }
        // Line by line, so that a cut one is written again, and no whole one is.
        let mut written = 0;
        let mut lines = self.waiting.split_inclusive(|&byte| byte == b'\n');
        let outcome =
            lines.try_for_each(|line| file.write_all(line).map(|()| written += line.len()));
        self.waiting.drain(..written);
        outcome
    }
}

/// The log and its rotated forms, such as `usage.log.1` and `usage.log-20250301.gz`, as far as they
/// have changed in the last hour.
fn recent_files(log: &Path) -> Result<Vec<PathBuf>> {
    let name = log.file_name().unwrap_or_default().to_string_lossy();
    let is_log = |entry: &fs::DirEntry| {
        let own = entry.file_name().to_string_lossy().into_owned();
        own.strip_prefix(&*name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
    };
    let is_recent = |path: &PathBuf| {
        let age = path.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
        path.is_file() && age.is_none_or(|age| age <= Standing::HOUR)
    };
    let folder = files::folder(log);
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    Ok(entries.flatten().filter(is_log).map(|entry| entry.path()).filter(is_recent).collect())
}

fn restore(path: &Path, service: &Service) -> Result<()> {
    let file: Box<dyn Read> = match path.extension().is_some_and(|extension| extension == "gz") {
        true => Box::new(MultiGzDecoder::new(File::open(path)?)),
        false => Box::new(File::open(path)?),
    };
    let (now, mut skipped) = (Utc::now(), 0);
    for line in BufReader::new(file).split(b'\n') {
        // A rotation may be compressing it just now.
        let Ok(line) = line else {
            skipped += 1;
            break;
        };
        if let Ok(Preamble { format_version }) = serde_json::from_slice(&line) {
            ensure!(
                format_version == FORMAT,
                "it has format {format_version} and this build reads {FORMAT}; upgrade silentwood"
            );
        }
        let Ok(Account { time, client, explanation, hour, .. }) = serde_json::from_slice(&line)
        else {
            skipped += 1;
            continue;
        };
        let (age, mut standing) = ((now - time).to_std().unwrap_or_default(), Standing::default());
        standing.elapsed = age.saturating_add(Duration::from_secs(hour.seconds));
        (standing.charged, standing.forgiven) = (hour.charged, hour.forgiven);
        service.restore_quota(&client, explanation, standing);
    }
    if skipped > 0 {
        tracing::warn!(skipped, "{} has lines that are damaged or cut short", path.display());
    }
    Ok(())
}
