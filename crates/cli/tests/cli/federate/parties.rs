//! A guest, a host and an arbiter, on the public sets of `fixtures/federated`.

use std::path::PathBuf;

use super::party::Party;
use crate::program::{Folder, Run, table};
use crate::release;

/// The files of all parties.
pub struct Parties {
    pub folder: Folder,
    pub algorithm: &'static str,
    pub label: &'static str,
    /// The released program, and the roles that it plays.
    pub released: Option<(PathBuf, &'static [&'static str])>,
}

pub struct Running {
    pub guest: Party,
    pub host: Party,
    pub arbiter: Option<Party>,
}

impl Parties {
    pub fn new(algorithm: &'static str) -> Self {
        let (set, label) = match algorithm {
            "linear" => ("federated/diabetes", "progression"),
            _ => ("federated/breast", "malignant"),
        };
        Self { folder: Folder::of(set), algorithm, label, released: None }
    }

    fn party(&self, role: &str, arguments: &str) -> Party {
        match self.released.as_ref().filter(|(_, roles)| roles.contains(&role)) {
            Some((program, _)) => Party::of(release::command(program, &self.folder, arguments)),
            None => Party::start(&self.folder, arguments),
        }
    }

    /// The guest's command for training, without an arbiter.
    pub fn guest(&self, flags: &str) -> String {
        format!(
            "federate train {} guest.csv --id id --label {} -o guest.part --listen 127.0.0.1:0 {flags}",
            self.algorithm, self.label
        )
    }

    /// The host's.
    pub fn host(&self, guest: &str, flags: &str) -> String {
        let algorithm = self.algorithm;
        format!("federate train {algorithm} host.csv --id id -o host.part --guest {guest} {flags}")
    }

    pub fn start(&self, guest_flags: &str, host_flags: &str) -> Running {
        let arbiter = "federate arbiter --listen 127.0.0.1:0";
        let arbiter = (self.algorithm == "linear").then(|| self.party("arbiter", arbiter));
        let flag = arbiter.as_ref().map(|arbiter| format!("--arbiter {}", arbiter.address()));
        let flag = flag.unwrap_or_default();
        let guest = self.party("guest", &self.guest(&format!("{flag} {guest_flags}")));
        let host =
            self.party("host", &self.host(&guest.address(), &format!("{flag} {host_flags}")));
        Running { guest, host, arbiter }
    }

    /// Returns what the guest printed.
    #[track_caller]
    pub fn train(&self, flags: &str) -> String {
        self.start(flags, flags).exit(0, "").err
    }

    #[track_caller]
    pub fn train_afresh(&self, flags: &str) -> String {
        for part in ["guest.part", "host.part"] {
            std::fs::remove_file(self.folder.path(part)).unwrap();
        }
        self.train(flags)
    }

    pub fn start_predicting(&self, flags: &str) -> Running {
        let start = |role, rows, place| {
            let command =
                format!("federate predict {rows} --id id --model {role}.part {place} {flags}");
            self.party(role, &command)
        };
        let guest = start("guest", "new.csv", "--listen 127.0.0.1:0".to_owned());
        let host = start("host", "host.csv", format!("--guest {}", guest.address()));
        Running { guest, host, arbiter: None }
    }

    /// The values, or the probabilities of class 1, for `new.csv`.
    #[track_caller]
    pub fn scores(&self) -> Vec<f64> {
        self.scores_in(&self.start_predicting("").exit(0, "").out)
    }

    pub fn scores_in(&self, text: &str) -> Vec<f64> {
        column(text, if self.algorithm == "linear" { "value_0" } else { "prob_1" })
    }

    /// Mean squared error, or AUC.
    pub fn metric(&self, scores: &[f64]) -> f64 {
        let labels = column(&self.folder.read("new.csv"), self.label);
        assert_eq!(scores.len(), labels.len());
        let rows = || scores.iter().copied().zip(labels.iter().copied());
        if self.algorithm == "linear" {
            return rows().map(|(value, label)| (value - label).powi(2)).sum::<f64>()
                / labels.len() as f64;
        }
        let below = |high| rows().filter(|&(low, label)| label == 0.0 && low < high).count();
        let ordered: usize = rows().filter(|row| row.1 == 1.0).map(|row| below(row.0)).sum();
        let positives: f64 = labels.iter().sum();
        ordered as f64 / (positives * (labels.len() as f64 - positives))
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(String) -> String) {
        let before = self.folder.read(name);
        let after = change(before.clone());
        assert_ne!(before, after);
        self.folder.write(name, after);
    }

    pub fn copy(&self, from: &str, to: &str) {
        std::fs::copy(self.folder.path(from), self.folder.path(to)).unwrap();
    }
}

impl Running {
    /// Expects this status and `message` of every party, and returns the guest's run.
    #[track_caller]
    pub fn exit(self, status: i32, message: &str) -> Run {
        let guest = self.guest.exits(status, message);
        for party in [self.host].into_iter().chain(self.arbiter) {
            assert_eq!(party.exits(status, message).out, "");
        }
        guest
    }
}

pub fn column(text: &str, name: &str) -> Vec<f64> {
    let rows = table(text);
    let place = rows[0].iter().position(|cell| cell == name).unwrap();
    rows[1..].iter().map(|row| row[place].parse().unwrap()).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).abs() <= tolerance * expected.abs().max(1.0),
            "{found} is not {expected}"
        );
    }
}
