//! Times cached encryption as published beside its safe form, a pool of single-use zeros.

mod schemes;

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Result, ensure};
use rand::RngExt;
use silentwood_bfv::linear::MODULUS;
use silentwood_bfv::{FreshZero, Kernel, Parameters, Ring, SecretKey};

use self::schemes::{Bfv, Chem, Rache, Scheme, Smuche};
use crate::table::{Cell, Table};

/// The ring of the product's default comparison.
const DEGREE: usize = 8192;
const PRIMES: usize = 3;
const PRIME_BITS: u32 = 48;

/// How much to time.
#[derive(clap::Args)]
pub struct Arguments {
    /// The encryptions to time with each method; the median counts
    #[arg(long, default_value = "200")]
    samples: NonZeroUsize,
}

#[derive(Clone, Copy)]
enum Method {
    Seal,
    Cold,
    Pooled,
    Rache,
    Chem,
    Smuche,
}

const METHODS: [(Method, &str); 6] = [
    (Method::Seal, "SEAL"),
    (Method::Cold, "SilentWood, empty pool"),
    (Method::Pooled, "SilentWood, from its pool"),
    (Method::Rache, "Rache (broken)"),
    (Method::Chem, "CHEM (broken)"),
    (Method::Smuche, "Smuche (broken)"),
];

/// Every method, under one key.
struct Methods {
    ring: Ring,
    secret: SecretKey,
    bfv: Bfv,
    rache: Rache,
    chem: Chem,
    smuche: Smuche,
}

/// Prints the time of one encryption by each method, on one thread.
pub fn run(arguments: &Arguments) -> Result<()> {
    print!("{}", measure(arguments.samples.get())?);
    Ok(())
}

fn measure(samples: usize) -> Result<Table> {
    let methods = Methods::new()?;
    let mut pool: Vec<_> = (0..samples).map(|_| methods.zero()).collect();
    let mut times = METHODS.map(|_| Vec::new());
    // The methods take turns, so that a busy moment slows them all.
    for _ in 0..samples {
        for (times, (method, _)) in times.iter_mut().zip(METHODS) {
            times.push(methods.time(method, &mut pool)?);
        }
    }
    let medians = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    });

    let title = format!("One encryption, N = {DEGREE}, {PRIMES} primes of {PRIME_BITS} bits");
    let mut table = Table { rows_are: "method", ..Table::new("cached", &title) };
    table.columns = ["values", "microseconds", "times as fast as SEAL"].map(String::from).into();
    for ((method, name), seconds) in METHODS.into_iter().zip(medians) {
        let figures = [method.values() as f64, seconds * 1e6, medians[0] / seconds];
        table.rows.push((name.to_owned(), figures.map(Cell::Number).into()));
    }
    Ok(table)
}

impl Method {
    /// The 16-bit values in one ciphertext.
    fn values(self) -> usize {
        match self {
            Self::Seal | Self::Cold | Self::Pooled => DEGREE,
            Self::Rache | Self::Chem | Self::Smuche => 1,
        }
    }
}

impl Methods {
    fn new() -> Result<Self> {
        let ring = Ring::new(
            Kernel::chosen()?,
            Parameters { degree: DEGREE, primes: PRIMES, prime_bits: PRIME_BITS },
        )?;
        let secret = SecretKey::generate(&ring)?;
        let bfv = Bfv::new(secret.seal())?;
        let (rache, chem, smuche) = (Rache::new(&bfv)?, Chem::new(&bfv)?, Smuche::new(&bfv)?);
        Ok(Self { ring, secret, bfv, rache, chem, smuche })
    }

    /// The seconds for one encryption of random values, which SEAL then has to decrypt.
    ///
    /// The product's time includes packing the ciphertext for the wire. The others' does not.
    fn time(&self, method: Method, pool: &mut Vec<FreshZero>) -> Result<f64> {
        let rng = &mut rand::rng();
        let mut plaintext = vec![0; DEGREE];
        plaintext[..method.values()].fill_with(|| rng.random::<u16>().into());
        let mut cached = |scheme: &dyn Scheme| {
            let (ciphertext, seconds) = timed(|| scheme.encrypt(&self.bfv, plaintext[0], rng));
            (self.bfv.to_coefficients(ciphertext), seconds)
        };
        let mut product = |pooled: bool| -> Result<_> {
            let (bytes, seconds) = timed(|| {
                let zero = if pooled { pool.pop() } else { None }.unwrap_or_else(|| self.zero());
                zero.encrypt(&self.ring, &plaintext, MODULUS.into(), PRIMES)
            });
            Ok((self.ring.export(&self.ring.read(&bytes, PRIMES)?), seconds))
        };
        let (ciphertext, seconds) = match method {
            Method::Seal => {
                let (ciphertext, seconds) = timed(|| self.bfv.seal_encrypt(&plaintext));
                (ciphertext?, seconds)
            }
            Method::Cold => product(false)?,
            Method::Pooled => product(true)?,
            Method::Rache => cached(&self.rache),
            Method::Chem => cached(&self.chem),
            Method::Smuche => cached(&self.smuche),
        };
        ensure!(self.bfv.seal_decrypt(&ciphertext)? == plaintext, "a ciphertext decrypts wrongly");
        Ok(seconds)
    }

    fn zero(&self) -> FreshZero {
        self.secret.zero(&self.ring, PRIMES, &mut rand::rng())
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

#[cfg(test)]
mod tests;
