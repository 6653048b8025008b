//! Regenerates the paper's evaluation, with the product beside the published protocol.

mod builders;
mod runner;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ValueEnum, value_parser};
use serde::{Deserialize, Serialize};
use silentwood::BackendKind;

pub(crate) use self::runner::{INTENSITY, lossy_forest};
use crate::contender::Caps;
use crate::published::Variant;

/// The paper's 13 sets, in its order.
const SETS: &str = "spam,steel,breast,heart,defect,bank,pendigits,ailerons,credit,satellite,\
                    elevators,telescope,mfeat";

/// Which tables to make, and from what.
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that holds paper/<set>, as scripts/build_sets.py makes it
    #[arg(env = "SILENTWOOD_CORPUS")]
    corpus: PathBuf,
    /// Where the CSV and SVG files go. Runs already in its runs.jsonl are not repeated
    #[arg(long, default_value = "target/tables")]
    out: PathBuf,
    /// The tables and figures to make [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Exhibit>,
    /// The data sets
    #[arg(long, value_delimiter = ',', default_value = SETS)]
    sets: Vec<String>,
    /// The protocols to run [default: all]
    #[arg(long, value_delimiter = ',')]
    protocols: Vec<Protocol>,
    /// The key widths to run
    #[arg(long, value_delimiter = ',', default_value = "8,16,32")]
    #[arg(value_parser = PossibleValuesParser::new(["8", "16", "32"]).try_map(|bits| bits.parse::<u32>()))]
    bits: Vec<u32>,
    /// The folder that holds trees/ and depth/, for Tables 5 and 6 [default: the corpus]
    #[arg(long)]
    sweeps: Option<PathBuf>,
    /// The output of scripts/time_concrete_ml.py, to add to Table 4
    #[arg(long, value_name = "FILE")]
    concrete_ml: Option<PathBuf>,
    /// What the product's server computes on: cpu or cuda. The paper's protocols stay on the cpu
    #[arg(long, default_value_t)]
    backend: BackendKind,
    /// The most rows to time in a run; the median counts. Slow runs stop after one
    #[arg(long, default_value = "5")]
    rows: NonZeroUsize,
    /// The seconds after which one of the paper's protocols gives up a row
    #[arg(long, default_value = "600", value_name = "SECONDS")]
    time_cap: u32,
    /// The most memory that the ciphertexts of one of the paper's protocols may take
    #[arg(long, default_value = "12", value_name = "GB")]
    memory_cap: u32,
    /// The bandwidth of Figure 11's proxy, in megabits a second
    #[arg(long, default_value = "1000", value_parser = value_parser!(u32).range(1..))]
    megabits: u32,
}

/// A table or figure of the paper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Exhibit {
    /// Time per row
    Table4,
    /// Time by the number of trees
    Table5,
    /// Time by depth
    Table6,
    /// Accuracy by clustering intensity
    Table7,
    /// Path clustering, and the time of blind code conversion
    Table8,
    /// Bytes per row
    Table9,
    /// Thresholds by clustering intensity
    Figure10,
    /// Time by round-trip time
    Figure11,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
enum Protocol {
    /// RCC-PDTE with MultiplyPath
    Baseline,
    /// Baseline + B: with blind code conversion
    B,
    /// Baseline + B + K: also with node and path clustering
    Bk,
    /// Baseline + B + K + C: also with ciphertext compression
    Published,
    /// The product with the paper's comparison, quantised and clustered
    RangeCover,
    /// The product with its default comparison, quantised and clustered
    Blind,
    /// The product with no option set
    Exact,
}

impl Protocol {
    /// The variant, if this is one of the paper's protocols.
    fn variant(self) -> Option<Variant> {
        match self {
            Self::Baseline => Some(Variant::Baseline),
            Self::B => Some(Variant::Conversion),
            Self::Bk => Some(Variant::Clustering),
            Self::Published => Some(Variant::Compression),
            Self::RangeCover | Self::Blind | Self::Exact => None,
        }
    }

    /// Whether it runs on a forest with clustered nodes.
    fn clusters(self) -> bool {
        !matches!(self, Self::Baseline | Self::B | Self::Exact)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Baseline => "Baseline",
            Self::B => "Baseline+B",
            Self::Bk => "Baseline+B+K",
            Self::Published => "published",
            Self::RangeCover => "range-cover",
            Self::Blind => "blind",
            Self::Exact => "blind exact",
        })
    }
}

impl Arguments {
    fn caps(&self) -> Caps {
        Caps { time: Duration::from_secs(self.time_cap.into()), gigabytes: self.memory_cap.into() }
    }
}

/// Measures what the journal lacks, and writes each table as soon as it is complete.
pub fn run(arguments: &Arguments) -> Result<()> {
    let all = Exhibit::value_variants();
    let exhibits = if arguments.only.is_empty() { all } else { &arguments.only };
    let mut builder = builders::Builder::new(arguments, exhibits)?;
    for (index, &exhibit) in exhibits.iter().enumerate() {
        eprintln!("[{}/{}] {exhibit:?}", index + 1, exhibits.len());
        for table in builder.tables(exhibit)? {
            table.write(&arguments.out)?;
            println!("{table}");
        }
    }
    eprintln!("The CSV and SVG files are in {}", arguments.out.display());
    Ok(())
}

#[cfg(test)]
mod tests;
