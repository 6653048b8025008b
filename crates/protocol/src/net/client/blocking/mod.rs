//! A client for programs without an async runtime. Inside one, its waits panic: use a [`Scorer`].
//!
//! ```no_run
//! use silentwood::binding::{Cell, Table};
//! use silentwood::net::Remote;
//! use silentwood::net::blocking::{Client, Threads};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::connect(Remote::tcp("127.0.0.1:7878")?, None, Threads::Global)?.wait()?;
//! let mut table = Table::named(client.scorer()?.manifest().schema(), &["age", "home"])?;
//! table.push(&[Cell::Integer(40), Cell::Text("rent")]);
//! for result in client.predict_table(&table)? {
//!     match result? {
//!         Ok((row, prediction)) => println!("{row}: {:?}", prediction.margins),
//!         Err(unreadable) => eprintln!("{unreadable}"),
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod driver;
mod explaining;
mod results;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use rayon::ThreadPoolBuilder;
use tokio::task::JoinHandle;
use zeroize::Zeroizing;

use self::driver::{Driver, Unforked};
pub use self::results::Results;
use super::remote::Remote;
use super::scorer::Scorer;
use crate::binding::{Table, Unreadable};
use crate::net::error::Error;

/// A [`Scorer`] with a runtime of its own.
///
/// A forked child cannot use its parent's client, and gets [`Error::Forked`]. It may drop it, which
/// sends nothing, and connect again with [`Threads::Own`].
pub struct Client(Unforked<(Scorer, Driver)>);

/// Where a client computes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Threads {
    /// On rayon's global pool, which does not survive a fork.
    Global,
    /// On a pool of its own, with one thread per core unless a number is given.
    Own(Option<NonZeroUsize>),
}

/// A client that is making its keys and presenting them. Dropping it stops that.
pub struct Connecting(Unforked<(JoinHandle<Result<Scorer, Error>>, Driver)>);

impl Client {
    /// Starts [`Remote::connect`], or with `secret_keys` [`Remote::connect_with_keys`].
    /// Refusals [name their limits](Remote::naming_limits).
    pub fn connect(
        remote: Remote,
        secret_keys: Option<&[u8]>,
        threads: Threads,
    ) -> Result<Connecting, Error> {
        let mut remote = remote.naming_limits();
        if let Threads::Own(count) = threads {
            let pool = ThreadPoolBuilder::new().num_threads(count.map_or(0, NonZeroUsize::get));
            let pool = pool.build().map_err(|error| Error::Threads(io::Error::other(error)))?;
            remote.pool = Some(Arc::new(pool));
        }
        let keys = secret_keys.map(|keys| Zeroizing::new(keys.to_vec()));
        let driver = Driver::start()?;
        let task = driver.handle.spawn(async move {
            match &keys {
                Some(keys) => remote.connect_with_keys(keys).await,
                None => remote.connect().await,
            }
        });
        Ok(Connecting(Unforked::new((task, driver))))
    }

    /// Starts [`Scorer::explainer`].
    pub fn explainer(&self) -> Result<Connecting, Error> {
        let (scorer, driver) = self.0.get()?.clone();
        let task = driver.handle.spawn(async move { scorer.explainer().await });
        Ok(Connecting(Unforked::new((task, driver))))
    }

    /// For its model, manifest, traffic and keys.
    pub fn scorer(&self) -> Result<&Scorer, Error> {
        Ok(&self.0.get()?.0)
    }

    /// Scores a table. Each result comes with its row's index.
    pub fn predict_table(&self, table: &Table) -> Result<Results<usize, Unreadable>, Error> {
        let rows = table.results(table.rows().iter().cloned().enumerate());
        self.score(rows.into_iter())
    }

    /// Scores any number of rows in bounded memory, reading them on a thread of its own.
    ///
    /// A row comes with a tag, which stays on this machine. For one that could not be read, a
    /// [dummy](crate::binding::dummy) is sent, and its error comes back in its place. Take all
    /// results before you act on one: a server sees where a run stops.
    ///
    /// While the size hint of `rows` promises another row, a query waits to be filled. Its size then
    /// does not show how long a row took to read.
    pub fn score<T: Send + 'static, E: Send + 'static>(
        &self,
        rows: impl Iterator<Item = Result<(T, Vec<f64>), E>> + Send + 'static,
    ) -> Result<Results<T, E>, Error> {
        let (scorer, driver) = self.0.get()?;
        Results::start(scorer, driver, rows)
    }
}

impl Connecting {
    /// Waits for the client.
    pub fn wait(self) -> Result<Client, Error> {
        self.wait_checking(Duration::MAX, || Ok(()))
    }

    /// Waits for the client, and calls `check` after each `interval`. Its error ends the attempt.
    pub fn wait_checking<E: From<Error>>(
        mut self,
        interval: Duration,
        mut check: impl FnMut() -> Result<(), E>,
    ) -> Result<Client, E> {
        let (task, driver) = self.0.get_mut()?;
        loop {
            match driver.wait(interval, &mut *task) {
                None => check()?,
                Some(outcome) => {
                    let scorer = outcome.unwrap_or(Err(Error::Panicked))?;
                    return Ok(Client(Unforked::new((scorer, driver.clone()))));
                }
            }
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.scorer().ok()).finish()
    }
}

impl fmt::Debug for Connecting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connecting").finish_non_exhaustive()
    }
}
