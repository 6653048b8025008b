//! What all parties must agree on.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Error;

/// The most rows in a batch.
pub(crate) const MOST_BATCH: usize = 1 << 14;

/// What is trained, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Algorithm {
    /// Linear regression by VFL-LinR, with an arbiter.
    Linear,
    /// Logistic regression by CAESAR, on secret shares.
    Logistic,
    /// A binary classifier by VFL-NN: a bottom layer per party, an interactive and a top layer.
    Neural,
}

/// A party's place in an algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Has columns and the labels, and gets the scores.
    Guest,
    /// Has other columns of the same rows.
    Host,
    /// Has the key of linear regression, and no data.
    Arbiter,
}

/// The public choices of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// What is trained.
    pub algorithm: Algorithm,
    /// The passes over all rows.
    pub epochs: u32,
    /// The most rows in a step. An epoch's batches differ by at most one row.
    pub batch_size: usize,
    /// The length of a step, as a multiple of the batch's mean gradient.
    pub learning_rate: f64,
    /// Decides which rows share a batch.
    pub seed: u64,
    /// The outputs of each party's bottom layer, in a neural network.
    pub bottom_units: usize,
    /// The outputs of the interactive layer, in a neural network.
    pub interactive_units: usize,
}

/// A setting on which two parties differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The setting, spelt as its flag is.
    pub name: &'static str,
    /// This party's value.
    pub ours: String,
    /// The other's.
    pub theirs: String,
}

impl Algorithm {
    /// Whether a third party holds the key.
    pub fn has_arbiter(self) -> bool {
        self == Self::Linear
    }

    /// What its loss measures.
    pub fn loss_name(self) -> &'static str {
        match self {
            Self::Linear => "mean squared error",
            Self::Logistic | Self::Neural => "log loss",
        }
    }
}

impl Role {
    /// The other of the guest and the host.
    pub(crate) fn partner(self) -> Self {
        if self == Self::Guest { Self::Host } else { Self::Guest }
    }
}

impl Settings {
    /// Settings that suit standardised columns.
    pub fn new(algorithm: Algorithm) -> Self {
        let (epochs, batch_size, learning_rate) = match algorithm {
            Algorithm::Linear => (30, 256, 0.1),
            Algorithm::Logistic => (20, 256, 0.5),
            Algorithm::Neural => (20, 128, 0.5),
        };
        Self {
            algorithm,
            epochs,
            batch_size,
            learning_rate,
            seed: 0,
            bottom_units: 8,
            interactive_units: 8,
        }
    }

    /// Refuses a setting that is out of its range.
    pub fn check(&self) -> Result<(), Error> {
        let (rate, units) = (self.learning_rate, 1..=1024);
        let rules = [
            ("epochs", "at least 1", self.epochs >= 1),
            ("batch-size", "from 1 to 16384", (1..=MOST_BATCH).contains(&self.batch_size)),
            ("learning-rate", "from 0.000001 to 4", (1e-6..=4.0).contains(&rate)),
            ("bottom-units", "from 1 to 1024", units.contains(&self.bottom_units)),
            ("interactive-units", "from 1 to 1024", units.contains(&self.interactive_units)),
        ];
        let broken = rules.into_iter().find(|&(_, _, holds)| !holds);
        broken.map_or(Ok(()), |(name, range, _)| Err(Error::Setting { name, range }))
    }

    /// Every setting that `theirs` has another value for.
    pub fn differences(&self, theirs: &Self) -> Vec<Difference> {
        let pairs = self.named().into_iter().zip(theirs.named());
        pairs
            .filter(|(ours, theirs)| ours != theirs)
            .map(|((name, ours), (_, theirs))| Difference { name, ours, theirs })
            .collect()
    }

    fn named(&self) -> [(&'static str, String); 7] {
        [
            ("algorithm", self.algorithm.to_string()),
            ("epochs", self.epochs.to_string()),
            ("batch-size", self.batch_size.to_string()),
            ("learning-rate", self.learning_rate.to_string()),
            ("seed", self.seed.to_string()),
            ("bottom-units", self.bottom_units.to_string()),
            ("interactive-units", self.interactive_units.to_string()),
        ]
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Linear => "linear",
            Self::Logistic => "logistic",
            Self::Neural => "neural",
        })
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Guest => "guest",
            Self::Host => "host",
            Self::Arbiter => "arbiter",
        })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} is {} here and {} there", self.name, self.ours, self.theirs)
    }
}
