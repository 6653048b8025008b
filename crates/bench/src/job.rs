//! A file of rows through `silentwood serve` and `silentwood predict`, over loopback TCP.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::case::Case;
use crate::process::Process;

/// What a file cost.
pub struct Job {
    /// From starting the server until the last result is written.
    pub seconds: f64,
    pub stats: Stats,
    /// The peaks of the server and of the client.
    pub memory_bytes: [u64; 2],
}

/// Of `predict --stats`.
#[derive(Deserialize)]
pub struct Stats {
    pub seconds_per_row: f64,
    pub bytes_per_row: f64,
    pub key_bytes: f64,
}

impl Job {
    /// Scores the case's rows over and over, `rows` in all. A wrong result is an error.
    pub fn run(program: &Path, case: &Case, rows: usize, flags: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let (path, text) =
            (|name| folder.path().join(name), String::from_utf8(case.read("rows.csv")?)?);
        let (header, lines) = text.split_once('\n').context("rows.csv has no rows")?;
        let lines: Vec<_> = [header].into_iter().chain(lines.lines().cycle().take(rows)).collect();
        fs::write(path("rows.csv"), lines.join("\n"))?;
        fs::write(path("model"), case.model()?)?;

        let (start, threads) = (Instant::now(), rayon::current_num_threads());
        let run = |words: &str| {
            Process::start(program, &format!("{words} --threads {threads}"), folder.path())
        };
        let mut server = run("serve model --listen 127.0.0.1:0")?;
        let address = server.address()?;
        let words =
            format!("predict rows.csv --server {address} -o out.csv --stats stats.json {flags}");
        let client = run(&words)?.finish()?;
        let seconds = start.elapsed().as_secs_f64();

        let found: Vec<Vec<String>> = csv::Reader::from_path(path("out.csv"))?
            .into_deserialize()
            .collect::<Result<_, _>>()?;
        check(&found, &case.records("expected.csv")?, rows)?;
        let stats = serde_json::from_slice(&fs::read(path("stats.json"))?)?;
        Ok(Self { seconds, stats, memory_bytes: [server.stop()?.maxrss, client.maxrss] })
    }
}

/// Holds `rows` results against the library's own, which repeat.
fn check(found: &[Vec<String>], expected: &[Vec<String>], rows: usize) -> Result<()> {
    let agree = |(found, expected): (&String, &String)| match (
        found.parse::<f64>(),
        expected.parse::<f64>(),
    ) {
        (Ok(found), Ok(expected)) => (found - expected).abs() <= 1e-5 + 1e-5 * expected.abs(),
        _ => found == expected,
    };
    let is_right = |(found, expected): (&Vec<String>, &Vec<String>)| {
        found.len() == expected.len() && found.iter().zip(expected).all(agree)
    };
    let right = found.iter().zip(expected.iter().cycle()).filter(|&pair| is_right(pair)).count();
    ensure!(right == rows && found.len() == rows, "only {right} of {rows} results are right");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn a_wrong_or_absent_result_fails() {
        let rows = |values: &[&str]| -> Vec<_> {
            values.iter().map(|value| vec!["yes".to_owned(), (*value).to_owned()]).collect()
        };
        let expected = rows(&["0.5", "2"]);
        assert!(check(&rows(&["0.500001", "2.0", "0.5"]), &expected, 3).is_ok());
        assert!(check(&rows(&["0.5", "2", "0.501"]), &expected, 3).is_err());
        assert!(check(&rows(&["0.5", "2"]), &expected, 3).is_err());
    }
}
