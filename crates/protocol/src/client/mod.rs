//! The client's side of a query, without I/O.
//!
//! Nothing that is decrypted steers the client: every reply of the right size gets an answer of a
//! size that the manifest fixes.

mod states;

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use silentwood_bfv::linear::MODULUS;
use silentwood_bfv::{Decryptor, FreshZero, Kernel, PerProcess, Pool, SecretKey};
use silentwood_core::plan::Manifest;
use silentwood_core::round::Slots;
use zeroize::Zeroizing;

pub(crate) use self::states::Answer;
pub use self::states::{ClientQuery, ClientStep};
use crate::agreement::Agreement;
use crate::wire::Kind;
use crate::{Error, key_file};

/// The most encryptions of zero that a client keeps ready.
const MOST_ZEROS: usize = 64;

/// The holder of the rows and of the secret key. Clones share their keys.
///
/// A forked process may go on using it, in a rayon pool made after the fork: it draws its own
/// single-use randomness. A snapshot of a machine copies that randomness, so never resume one twice.
///
/// The [crate's documentation](crate) has a whole query.
#[derive(Clone)]
pub struct Client(Arc<Keyed>);

struct Keyed {
    agreement: Agreement,
    secret: SecretKey,
    evaluation_keys: Vec<u8>,
    slots: Decryptor,
    /// One per limb.
    scores: Vec<Decryptor>,
    bit_layout: Vec<Option<u32>>,
    zeros: Pool<FreshZero>,
    /// The zeros that the next query will start with.
    announced: PerProcess<Vec<FreshZero>>,
}

impl Client {
    /// Makes keys for a model, on the current rayon pool.
    pub fn new(manifest: &Manifest) -> Result<Self, Error> {
        Self::with_kernel(manifest, Kernel::chosen()?)
    }

    #[doc(hidden)]
    pub fn with_kernel(manifest: &Manifest, kernel: Kernel) -> Result<Self, Error> {
        let agreement = Agreement::new(manifest, kernel)?;
        let secret = SecretKey::generate(&agreement.ring)?;
        let keys = agreement.keys.generate(&agreement.ring, &secret)?;
        let evaluation_keys = agreement.frame(Kind::Keys, 0).write(&keys);
        Self::assemble(agreement, secret, evaluation_keys)
    }

    /// Restores the client that wrote [`Client::to_secret_bytes`], for any model that needs the
    /// same keys.
    pub fn from_secret_bytes(manifest: &Manifest, bytes: &[u8]) -> Result<Self, Error> {
        let agreement = Agreement::new(manifest, Kernel::chosen()?)?;
        let (secret, evaluation_keys) = key_file::read(&agreement, bytes)?;
        Self::assemble(agreement, secret, evaluation_keys)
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
        let (agreement, schema) = (&self.0.agreement, self.manifest().schema());
        agreement.check_rows(rows.len())?;
        if let Some(row) = rows.iter().find(|row| row.len() != schema.features.len()) {
            return Err(Error::RowLength { expected: schema.features.len(), found: row.len() });
        }
        let keys: Vec<_> = rows.iter().map(|row| schema.keys(row)).collect();
        let slots = agreement.layout().query(&keys);
        let mut zeros = self.zeros(slots.len());
        let announcement = self.announce(&mut zeros);
        let parts =
            [self.encrypt(zeros, &slots, agreement.primes(Kind::Query)), vec![announcement]]
                .concat();
        let message = agreement.frame(Kind::Query, rows.len()).write(&parts);
        Ok((ClientQuery::new(self.clone(), rows.len()), message))
    }

    /// Does a millisecond of work that a later query would otherwise wait for. Call it while idle,
    /// until it returns `false`.
    pub fn prepare(&self) -> bool {
        let Keyed { agreement, secret, zeros, .. } = &*self.0;
        zeros.top_up(|| Some(new_zero(agreement, secret, agreement.parameters().primes)))
    }

    #[doc(hidden)]
    pub fn ring(&self) -> &silentwood_bfv::Ring {
        &self.0.agreement.ring
    }

    #[cfg(test)]
    pub(crate) fn secret(&self) -> &SecretKey {
        &self.0.secret
    }

    /// The slots of any reply but the scores.
    pub(crate) fn open_slots(&self, kind: Kind, rows: usize, reply: &[u8]) -> Result<Slots, Error> {
        let Keyed { agreement, slots, .. } = &*self.0;
        let ciphertexts = agreement.frame(kind, rows).read(reply)?;
        ciphertexts
            .into_par_iter()
            .map(|bytes| Ok(agreement.ring.decode(&slots.decrypt(bytes)?)))
            .collect()
    }

    /// The message with the marks' polynomials, once for each limb.
    pub(crate) fn send_marks(&self, rows: usize, marks: &[Vec<u64>]) -> Vec<u8> {
        let (ring, parameters) = (&self.0.agreement.ring, self.0.agreement.parameters());
        let (moduli, primes) = (Vec::from_iter(parameters.limb_moduli()), parameters.leaf_primes);
        let limb = |modulus| {
            marks
                .par_iter()
                .map(move |marks| self.zero(primes).encrypt(ring, marks, modulus, primes))
        };
        let ciphertexts: Vec<_> = moduli.into_par_iter().flat_map(limb).collect();
        self.0.agreement.frame(Kind::Marks, rows).write(&ciphertexts)
    }

    fn send_slots(&self, kind: Kind, rows: usize, slots: &Slots) -> Vec<u8> {
        let agreement = &self.0.agreement;
        let ciphertexts = self.encrypt(self.zeros(slots.len()), slots, agreement.primes(kind));
        agreement.frame(kind, rows).write(&ciphertexts)
    }

    fn encrypt(&self, zeros: Vec<FreshZero>, slots: &Slots, primes: usize) -> Vec<Vec<u8>> {
        let ring = &self.0.agreement.ring;
        let encrypt = |(zero, slots): (FreshZero, &Vec<u32>)| {
            zero.encrypt(ring, &ring.encode(slots), MODULUS.into(), primes)
        };
        zeros.into_par_iter().zip_eq(slots).map(encrypt).collect()
    }

    /// Swaps a query's first zeros for those that the last query announced, and returns their
    /// seeds, so that an idle server can already work on those masks.
    ///
    /// Only a row may go under a mask that the server knows. Later messages depend on the key and
    /// on a reply, which a cheating server could make of that very mask.
    fn announce(&self, zeros: &mut [FreshZero]) -> Vec<u8> {
        let Keyed { agreement, secret, announced, .. } = &*self.0;
        let mut announced = announced.lock();
        // A forked process finds none.
        announced.resize_with(agreement.count(Kind::Query, 1), || {
            new_zero(agreement, secret, agreement.parameters().primes)
        });
        announced.iter_mut().zip(zeros).for_each(|(old, new)| std::mem::swap(old, new));
        announced.iter().flat_map(FreshZero::seed).collect()
    }

    fn zeros(&self, count: usize) -> Vec<FreshZero> {
        (0..count)
            .into_par_iter()
            .map(|_| self.zero(self.0.agreement.parameters().primes))
            .collect()
    }

    /// From the pool, if it has one.
    fn zero(&self, primes: usize) -> FreshZero {
        self.0.zeros.take().unwrap_or_else(|| new_zero(&self.0.agreement, &self.0.secret, primes))
    }

    /// Each row's residues, by margin and then by limb.
    pub(crate) fn open_scores(&self, rows: usize, reply: &[u8]) -> Result<Vec<Vec<u64>>, Error> {
        let Keyed { agreement, scores, .. } = &*self.0;
        let leaves = &agreement.layout().leaves;
        let per_row = leaves.replies().len();
        let ciphertexts = agreement.frame(Kind::Scores, rows).read(reply)?;
        let decrypt =
            |(number, bytes): (usize, &[u8])| scores[number / (rows * per_row)].decrypt(bytes);
        let residues: Vec<_> =
            ciphertexts.into_par_iter().enumerate().map(decrypt).collect::<Result<_, _>>()?;

        let row = |row: usize| {
            let limbs = |margin: usize| {
                let reply = row * per_row + margin / leaves.stride;
                residues.chunks(rows * per_row).map(move |limb| limb[reply][margin % leaves.stride])
            };
            (0..leaves.margins).flat_map(limbs).collect()
        };
        Ok((0..rows).map(row).collect())
    }

    fn assemble(
        agreement: Agreement,
        secret: SecretKey,
        evaluation_keys: Vec<u8>,
    ) -> Result<Self, Error> {
        let decryptor = |format| secret.decryptor(&agreement.ring, format);
        let first_zero = |_| new_zero(&agreement, &secret, agreement.parameters().primes);
        let announced: PerProcess<Vec<_>> = PerProcess::new();
        announced.lock().extend((0..agreement.count(Kind::Query, 1)).map(first_zero));
        Ok(Self(Arc::new(Keyed {
            slots: decryptor(agreement.slot_format())?,
            scores: agreement
                .score_formats()
                .into_iter()
                .map(decryptor)
                .collect::<Result<_, _>>()?,
            bit_layout: if agreement.is_blind() {
                agreement.layout().paths.bit_layout()
            } else {
                Vec::new()
            },
            zeros: Pool::new(MOST_ZEROS.min(2 * agreement.total(&Kind::UPLOADS))),
            announced,
            agreement,
            secret,
            evaluation_keys,
        })))
    }
}

fn new_zero(agreement: &Agreement, secret: &SecretKey, primes: usize) -> FreshZero {
    secret.zero(&agreement.ring, primes, &mut silentwood_bfv::rng())
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
