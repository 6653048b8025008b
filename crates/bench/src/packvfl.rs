//! The tables of the PackVFL paper: its product and its algorithms beside their baselines.

mod counts;
mod epochs;
pub mod methods;
mod paillier;
#[cfg(test)]
mod tests;
mod times;
pub mod trial;

use anyhow::Result;
use clap::ValueEnum;
use silentwood_federated::internals::Scheme;
use silentwood_phe::KeySize;

/// What to measure.
#[derive(clap::Args)]
pub struct Arguments {
    /// These parts alone
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Operations of each method
    Table2,
    /// Operations on matrices larger than a ciphertext
    Table3,
    /// Time of each method
    Table5,
    /// An epoch of each algorithm, beside Paillier
    Epochs,
}

/// Prints the tables. It fails on a wrong product, and on more operations than the paper's.
pub fn run(Arguments { only }: &Arguments) -> Result<()> {
    let scheme = Scheme::new()?;
    for part in Part::value_variants().iter().filter(|part| only.is_empty() || only.contains(part))
    {
        let table = match part {
            Part::Table2 => counts::table2(&scheme, (256, 512))?,
            Part::Table3 => counts::table3(&scheme, &counts::PARTITIONED)?,
            Part::Table5 => times::table5(&scheme, &times::SHAPES, KeySize::default())?,
            Part::Epochs => epochs::table(&epochs::CASES, KeySize::default())?,
        };
        println!("{table}");
    }
    Ok(())
}
