//! The client's side of a query, without I/O.
//!
//! Nothing that is decrypted steers the client: every reply of the right size gets an answer of a
//! size that the manifest fixes.

#[cfg(feature = "net")]
mod bulk;
mod holder;
#[cfg(feature = "net")]
pub(crate) mod sheet;
mod states;
#[cfg(feature = "net")]
pub(crate) mod ticket;

use std::fmt;
use std::sync::Arc;

use silentwood_bfv::{Kernel, SecretKey};
use silentwood_core::layout::Manifest;
use zeroize::Zeroizing;

#[cfg(feature = "net")]
pub(crate) use self::bulk::SheetClient;
use self::holder::KeyHolder;
#[cfg(feature = "net")]
pub(crate) use self::states::Answer;
pub use self::states::{ClientQuery, ClientStep};
use crate::agreement::Agreement;
use crate::error::Error;
use crate::key_file;
use crate::wire::Kind;

/// The holder of the rows and of the secret key. Clones share their keys.
///
/// A forked process may go on using it, in a rayon pool made after the fork: it draws its own
/// single-use randomness. A snapshot of a machine copies that randomness, so never resume one twice.
///
/// The [crate's documentation](crate) has a whole query.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<KeyHolder>);

impl Client {
    /// Makes keys for a model, on the current rayon pool.
    pub fn new(manifest: &Manifest) -> Result<Self, Error> {
        Self::with_kernel(manifest, Kernel::chosen()?)
    }

    #[doc(hidden)]
    pub fn with_kernel(manifest: &Manifest, kernel: Kernel) -> Result<Self, Error> {
        Self::generate(Agreement::new(manifest, kernel)?)
    }

    /// Restores `saved` keys if they fit, and otherwise makes new ones: all, or the `fewest` that a
    /// server takes.
    #[cfg(feature = "net")]
    pub(crate) fn start(
        manifest: &Manifest,
        saved: Option<&[u8]>,
        fewest: bool,
    ) -> Result<Self, Error> {
        let agreement = Agreement::new(manifest, Kernel::chosen()?)?;
        let agreement = if fewest { agreement.with_fewest_keys() } else { agreement };
        match saved.map(|bytes| key_file::read(&agreement, bytes)) {
            None | Some(Err(Error::KeysDoNotFit)) => Self::generate(agreement),
            Some(keys) => {
                let (secret, evaluation_keys) = keys?;
                Ok(Self(Arc::new(KeyHolder::new(agreement, secret, evaluation_keys)?)))
            }
        }
    }

    fn generate(agreement: Agreement) -> Result<Self, Error> {
        let secret = SecretKey::generate(&agreement.ring)?;
        let keys = agreement.keys.generate(&agreement.ring, &secret)?;
        let evaluation_keys = agreement.format(Kind::Keys, 0).write(&keys);
        Ok(Self(Arc::new(KeyHolder::new(agreement, secret, evaluation_keys)?)))
    }

    /// Restores the client that wrote [`Client::to_secret_bytes`], for any model that needs the
    /// same keys.
    pub fn from_secret_bytes(manifest: &Manifest, bytes: &[u8]) -> Result<Self, Error> {
        let agreement = Agreement::new(manifest, Kernel::chosen()?)?;
        let (secret, evaluation_keys) = key_file::read(&agreement, bytes)?;
        Ok(Self(Arc::new(KeyHolder::new(agreement, secret, evaluation_keys)?)))
    }

    /// All keys, the secret one included, in a versioned form. Whoever has these bytes can read
    /// every query made with them.
    pub fn to_secret_bytes(&self) -> Zeroizing<Vec<u8>> {
        key_file::write(&self.0.agreement, &self.0.secret, &self.0.evaluation_keys)
    }

    /// The public keys, which a server needs once, for [`Server::session`](crate::Server::session).
    pub fn evaluation_keys(&self) -> &[u8] {
        &self.0.evaluation_keys
    }

    /// The model that the keys are for.
    pub fn manifest(&self) -> &Manifest {
        &self.0.agreement.manifest
    }

    /// Starts a query, and returns its first message.
    ///
    /// It takes up to [`Manifest::rows_per_query`] rows. A row has one cell per feature of the
    /// schema: a number, a category's code, or NaN if it is missing.
    pub fn query(&self, rows: &[Vec<f64>]) -> Result<(ClientQuery, Vec<u8>), Error> {
        self.0.agreement.check_rows(rows.len())?;
        self.0.agreement.check_cells(rows)?;
        Ok((ClientQuery::new(self.0.clone(), rows.len()), self.0.send_rows(rows)))
    }

    /// Does a millisecond of work that a later query would otherwise wait for. Call it while idle,
    /// until it returns `false`.
    pub fn prepare(&self) -> bool {
        self.0.prepare()
    }

    #[doc(hidden)]
    pub fn ring(&self) -> &silentwood_bfv::Ring {
        &self.0.agreement.ring
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
