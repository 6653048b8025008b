//! The client's keys at work: from plaintexts to messages, and from replies to plaintexts.

use rayon::prelude::*;
use silentwood_bfv::linear::MODULUS;
use silentwood_bfv::{Decryptor, FreshZero, PerProcess, Poly, Pool, SecretKey};
use silentwood_core::layout::{ScorePart, Slots, lay_out_rows, score_parts};

use crate::agreement::Agreement;
use crate::error::Error;
use crate::wire::Kind;

/// The most encryptions of zero that a client keeps ready.
const MOST_ZEROS: usize = 64;

/// What a client and its queries share.
pub struct KeyHolder {
    pub agreement: Agreement,
    pub secret: SecretKey,
    pub evaluation_keys: Vec<u8>,
    slots: Decryptor,
    /// One per limb.
    scores: Vec<Decryptor>,
    zeros: Pool<FreshZero>,
    /// The zeros that the next query will start with.
    announced: PerProcess<Vec<FreshZero>>,
}

impl KeyHolder {
    pub fn new(
        agreement: Agreement,
        secret: SecretKey,
        evaluation_keys: Vec<u8>,
    ) -> Result<Self, Error> {
        let decryptor = |format| secret.decryptor(&agreement.ring, format);
        let scores = agreement.score_formats().into_iter().map(decryptor);
        let holder = Self {
            slots: decryptor(agreement.slot_format())?,
            scores: scores.collect::<Result<_, _>>()?,
            zeros: Pool::new(MOST_ZEROS.min(2 * agreement.total(Kind::upload))),
            announced: PerProcess::new(),
            agreement,
            secret,
            evaluation_keys,
        };
        holder.fill_announced(&mut holder.announced.lock());
        Ok(holder)
    }

    /// Adds a zero to the pool, and returns whether there was room.
    pub fn prepare(&self) -> bool {
        self.zeros.top_up(|| Some(self.new_zero(self.agreement.parameters().primes)))
    }

    /// Makes the zeros that a message will take, as far as the pool holds them.
    pub fn stock_zeros(&self, kind: Kind, rows: usize) {
        let primes = self.agreement.parameters().primes;
        self.zeros.stock(self.agreement.count(kind, rows), || self.new_zero(primes));
    }

    /// A query's first message.
    pub fn send_rows(&self, rows: &[Vec<f64>]) -> Vec<u8> {
        self.send_query(rows.len(), || lay_out_rows(&self.agreement.manifest, rows))
    }

    /// The same, for the slots that `lay_out` gives.
    pub fn send_query(&self, rows: usize, lay_out: impl FnOnce() -> Slots + Send) -> Vec<u8> {
        let count = self.agreement.count(Kind::Query, rows);
        let (mut zeros, plaintexts) = rayon::join(|| self.zeros(count), || self.encode(&lay_out()));
        let announcement = self.announce(&mut zeros);
        let mut parts = self.encrypt(zeros, &plaintexts, self.agreement.primes(Kind::Query));
        parts.push(announcement);
        self.agreement.format(Kind::Query, rows).write(&parts)
    }

    /// Any later message but the marks.
    pub fn send_slots(&self, kind: Kind, rows: usize, slots: &Slots) -> Vec<u8> {
        let (zeros, plaintexts) = (self.zeros(slots.len()), self.encode(slots));
        let ciphertexts = self.encrypt(zeros, &plaintexts, self.agreement.primes(kind));
        self.agreement.format(kind, rows).write(&ciphertexts)
    }

    /// The message with the marks' polynomials, once for each limb.
    pub fn send_marks(&self, rows: usize, marks: &[Vec<u64>]) -> Vec<u8> {
        let (ring, parameters) = (&self.agreement.ring, self.agreement.parameters());
        let (moduli, primes) = (Vec::from_iter(parameters.limb_moduli()), parameters.leaf_primes);
        let limb = |modulus| {
            marks
                .par_iter()
                .map(move |marks| self.zero(primes).encrypt(ring, marks, modulus, primes))
        };
        let ciphertexts: Vec<_> = moduli.into_par_iter().flat_map(limb).collect();
        self.agreement.format(Kind::Marks, rows).write(&ciphertexts)
    }

    /// The slots of any reply but the scores, without its lock. Whether that has opened is never
    /// checked: a complaint would tell a cheating server what was decrypted.
    pub fn open_slots(&self, kind: Kind, rows: usize, reply: &[u8]) -> Result<Slots, Error> {
        let ciphertexts = self.agreement.format(kind, rows).read(reply)?;
        let Some(lock) = self.agreement.lock(kind, rows) else { return self.decrypt(&ciphertexts) };
        let (of_lock, wrapped) = ciphertexts.split_at(lock.outputs());
        let combination = lock.combination(&self.agreement.copies(&lock), &self.decrypt(of_lock)?);
        let mut ciphertexts: Vec<_> = wrapped.iter().map(|bytes| bytes.to_vec()).collect();
        ciphertexts.iter_mut().enumerate().for_each(|(n, bytes)| combination.wrap(n, bytes));
        self.decrypt(&ciphertexts)
    }

    pub fn decrypt(&self, ciphertexts: &[impl AsRef<[u8]> + Sync]) -> Result<Slots, Error> {
        let open = |bytes: &[u8]| Ok(self.agreement.ring.decode(&self.slots.decrypt(bytes)?));
        ciphertexts.par_iter().map(|bytes| open(bytes.as_ref())).collect()
    }

    /// Each row's residues, by margin and then by limb.
    pub fn open_scores(&self, rows: usize, reply: &[u8]) -> Result<Vec<Vec<u64>>, Error> {
        let (layout, parameters) = (self.agreement.layout(), self.agreement.parameters());
        let ciphertexts = self.agreement.format(Kind::Scores, rows).read(reply)?;
        let parts =
            score_parts(&layout.leaves, parameters, rows).into_par_iter().zip_eq(ciphertexts);
        let open = |(part, bytes): (ScorePart, _)| self.scores[part.limb.number].decrypt(bytes);
        let residues: Vec<_> = parts.map(open).collect::<Result<_, _>>()?;
        Ok(layout.scores(parameters, rows, &residues))
    }

    fn encode(&self, slots: &Slots) -> Vec<Poly> {
        slots.par_iter().map(|slots| self.agreement.ring.encode(slots)).collect()
    }

    fn encrypt(&self, zeros: Vec<FreshZero>, plaintexts: &[Poly], primes: usize) -> Vec<Vec<u8>> {
        let encrypt = |(zero, plaintext): (FreshZero, &Poly)| {
            zero.encrypt(&self.agreement.ring, plaintext, MODULUS.into(), primes)
        };
        zeros.into_par_iter().zip_eq(plaintexts).map(encrypt).collect()
    }

    /// Swaps a query's first zeros for those that the last query announced, and returns their
    /// seeds, so that an idle server can already work on those masks.
    ///
    /// Only a row may go under a mask that the server knows. Later messages depend on the key and
    /// on a reply, which a cheating server could make of that very mask.
    fn announce(&self, zeros: &mut [FreshZero]) -> Vec<u8> {
        let mut announced = self.announced.lock();
        // A forked process finds none.
        self.fill_announced(&mut announced);
        announced.iter_mut().zip(zeros).for_each(|(old, new)| std::mem::swap(old, new));
        announced.iter().flat_map(FreshZero::seed).collect()
    }

    fn fill_announced(&self, announced: &mut Vec<FreshZero>) {
        let primes = self.agreement.primes(Kind::Query);
        announced.resize_with(self.agreement.count(Kind::Query, 1), || self.new_zero(primes));
    }

    fn zeros(&self, count: usize) -> Vec<FreshZero> {
        let primes = self.agreement.parameters().primes;
        (0..count).into_par_iter().map(|_| self.zero(primes)).collect()
    }

    /// From the pool, if it has one.
    fn zero(&self, primes: usize) -> FreshZero {
        self.zeros.take().unwrap_or_else(|| self.new_zero(primes))
    }

    fn new_zero(&self, primes: usize) -> FreshZero {
        self.secret.zero(&self.agreement.ring, primes, &mut silentwood_bfv::rng())
    }
}
