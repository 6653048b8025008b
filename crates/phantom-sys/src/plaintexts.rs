//! Plaintexts that travel in sparse form, and sums of their products with ciphertexts.

use std::ops::Range;

use crate::device::Buffer;
use crate::{Ciphertexts, Job, Result};

/// Plaintexts that are not kept are encoded this many bytes at a time.
pub const TRANSIENT_BYTES: usize = 64 << 20;
/// As `scatter` takes an entry apart.
const VALUE_BITS: u32 = 24;
/// A term whose plaintext is in no batch.
const NO_TERM: u64 = u64::MAX;

/// Plaintexts on the device, of which the first are kept encoded.
pub struct Plaintexts {
    /// Each value, below its position among the evaluations of all plaintexts.
    entries: Buffer,
    /// Each plaintext's first entry, and then their number.
    starts: Vec<usize>,
    /// The first plaintexts, in batches.
    kept: Vec<(Range<usize>, Buffer)>,
    /// The degree and the primes that they were made for.
    made_for: (usize, usize),
}

impl<'a> Job<'a> {
    /// Uploads plaintexts, each as the places and values of its evaluations that are not zero, and
    /// encodes the first `keep`.
    pub fn plaintexts(
        &self,
        sparse: impl Iterator<Item = impl Iterator<Item = (usize, u32)>>,
        keep: usize,
    ) -> Result<Plaintexts> {
        let (degree, mut entries, mut starts) = (self.ring.degree, Vec::new(), vec![0]);
        for (number, plaintext) in sparse.enumerate() {
            entries.extend(plaintext.map(|(place, value)| {
                assert!(place < degree && u64::from(value) < self.ring.plain_modulus);
                ((number * degree + place) as u64) << VALUE_BITS | u64::from(value)
            }));
            starts.push(entries.len());
        }
        let (entries, made_for) = (self.ring.device.upload(&entries)?, (degree, self.primes));
        let mut plaintexts = Plaintexts { entries, starts, kept: Vec::new(), made_for };
        for batch in self.batches(0..keep) {
            plaintexts.kept.push((batch.clone(), self.encode(&plaintexts, batch)?));
        }
        self.wait()?;
        Ok(plaintexts)
    }

    /// For each list of a plaintext's and a ciphertext's numbers, the sum of their products.
    pub fn multiply_accumulate(
        &self,
        sums: &[Vec<(usize, usize)>],
        plaintexts: &'a Plaintexts,
        ciphertexts: &Ciphertexts<'a>,
    ) -> Result<Ciphertexts<'a>> {
        let per_sum = sums.iter().map(Vec::len).max().unwrap_or(0);
        let pack = |&(plaintext, ciphertext): &(usize, usize)| {
            assert!(plaintext < plaintexts.count() && ciphertext < ciphertexts.count);
            (plaintext as u64) << 32 | ciphertext as u64
        };
        let padded = sums.iter().flat_map(|terms| {
            terms.iter().map(pack).chain([NO_TERM].repeat(per_sum)).take(per_sum)
        });
        let terms = self.ring.device.upload(&padded.collect::<Vec<_>>())?;
        let out = self.zeros(sums.len())?;
        let inputs = ciphertexts.residues.address_of(self.words(0..ciphertexts.count));
        self.each_batch(plaintexts, |batch, encoded| {
            let arguments = [
                out.residues.address(),
                terms.address(),
                per_sum,
                encoded.address(),
                batch.start,
                batch.len(),
                inputs,
                self.data.moduli.address(),
                self.primes,
            ];
            let kernel = &self.ring.device.kernels.multiply_accumulate;
            // SAFETY: every term's ciphertext is there, and plaintexts outside the batch are skipped.
            unsafe { self.launch(kernel, sums.len() * self.primes, &arguments) }
        })?;
        Ok(out)
    }

    /// Adds plaintexts, divided by minus the plaintext modulus, to the first ciphertexts. For a
    /// message times the ciphertext modulus, that is BFV's scaling.
    pub fn add_scaled(&self, sums: &mut Ciphertexts<'a>, plaintexts: &'a Plaintexts) -> Result<()> {
        self.each_batch(plaintexts, |batch, encoded| {
            let (components, out) =
                (batch.len() * self.primes, sums.residues.address_of(self.words(batch)));
            let arguments = [out, encoded.address(), self.data.moduli.address(), self.primes];
            // SAFETY: there is a ciphertext for each plaintext of the batch.
            unsafe { self.launch(&self.ring.device.kernels.add_scaled, components, &arguments) }
        })
    }

    fn each_batch(
        &self,
        plaintexts: &Plaintexts,
        work: impl Fn(Range<usize>, &Buffer) -> Result<()>,
    ) -> Result<()> {
        assert!(
            plaintexts.made_for == (self.ring.degree, self.primes),
            "plaintexts modulo other primes"
        );
        plaintexts.kept.iter().try_for_each(|(batch, encoded)| work(batch.clone(), encoded))?;
        let kept = plaintexts.kept.last().map_or(0, |(batch, _)| batch.end);
        self.batches(kept..plaintexts.count())
            .try_for_each(|batch| work(batch.clone(), &self.encode(plaintexts, batch)?))
    }

    fn batches(&self, all: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let size = TRANSIENT_BYTES / ((self.primes + 1) * self.ring.degree * size_of::<u64>());
        all.clone().step_by(size).map(move |first| first..all.end.min(first + size))
    }

    fn encode(&self, plaintexts: &Plaintexts, batch: Range<usize>) -> Result<Buffer> {
        let (device, degree) = (&self.ring.device, self.ring.degree);
        let entries = plaintexts.starts[batch.start]..plaintexts.starts[batch.end];
        let (count, dense) = (entries.len(), device.zeros(batch.len() * degree)?);
        let arguments =
            [dense.address(), plaintexts.entries.address_of(entries), count, batch.start * degree];
        // SAFETY: the positions of these entries lie within the batch.
        unsafe { self.launch(&device.kernels.scatter, count.div_ceil(degree), &arguments)? };
        self.lift(dense, &self.plain, &self.data)
    }
}

impl Plaintexts {
    fn count(&self) -> usize {
        self.starts.len() - 1
    }
}
