//! A run of work on one thread's stream, and the ciphertexts that it works on.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::CudaFunction;

use crate::device::Buffer;
use crate::ring::Basis;
use crate::{Result, Ring};

/// Ties a value to its thread, whose stream orders the work on it, and to exactly this lifetime.
pub(crate) type OnThread<'a> = PhantomData<*mut &'a ()>;

/// Work on ciphertexts modulo some of a ring's primes. Calls only queue it. Dropping the job waits
/// for it, so no other thread can free a key or a plaintext that is still being read.
pub struct Job<'a> {
    pub(crate) ring: &'a Ring,
    pub(crate) primes: usize,
    /// The primes of a ciphertext.
    pub(crate) data: Arc<Basis>,
    /// Those, and then the key prime.
    pub(crate) extended: Arc<Basis>,
    pub(crate) key: Arc<Basis>,
    pub(crate) plain: Arc<Basis>,
    thread: OnThread<'a>,
}

/// Ciphertexts side by side on the device, each a body and a mask.
pub struct Ciphertexts<'a> {
    pub(crate) residues: Buffer,
    pub(crate) count: usize,
    thread: OnThread<'a>,
}

impl<'a> Job<'a> {
    /// Starts work modulo the first `primes` primes.
    pub fn new(ring: &'a Ring, primes: usize) -> Result<Self> {
        assert!((1..ring.primes.len()).contains(&primes), "the ring has no such number of primes");
        let (data, key) = (&ring.primes[..primes], [ring.key_prime()]);
        Ok(Self {
            ring,
            primes,
            data: ring.basis(data.to_vec())?,
            extended: ring.basis([data, &key].concat())?,
            key: ring.basis(key.to_vec())?,
            plain: ring.basis(vec![ring.plain_modulus])?,
            thread: PhantomData,
        })
    }

    /// Ciphertexts whose residues are all zero.
    pub fn zeros(&self, count: usize) -> Result<Ciphertexts<'a>> {
        let residues = self.ring.device.zeros(self.words(0..count).end)?;
        Ok(Ciphertexts { residues, count, thread: PhantomData })
    }

    /// Copies one ciphertext to the device.
    pub fn write(&self, to: &mut Ciphertexts<'a>, number: usize, polys: [&[u64]; 2]) -> Result<()> {
        for (half, poly) in polys.into_iter().enumerate() {
            let mut target = to.residues.0.slice_mut(self.poly(2 * number + half, poly));
            self.ring.device.stream.memcpy_htod(poly, &mut target)?;
        }
        Ok(())
    }

    /// Copies one ciphertext back. An error in any work before it shows here.
    pub fn read(
        &self,
        from: &Ciphertexts<'a>,
        number: usize,
        polys: [&mut [u64]; 2],
    ) -> Result<()> {
        for (half, poly) in polys.into_iter().enumerate() {
            let source = from.residues.0.slice(self.poly(2 * number + half, poly));
            self.ring.device.stream.memcpy_dtoh(&source, poly)?;
        }
        self.wait()
    }

    pub(crate) fn wait(&self) -> Result<()> {
        Ok(self.ring.device.stream.synchronize()?)
    }

    /// Where some ciphertexts lie.
    pub(crate) fn words(&self, ciphertexts: Range<usize>) -> Range<usize> {
        let each = 2 * self.primes * self.ring.degree;
        let words = |count: usize| count.checked_mul(each).expect("too many ciphertexts");
        words(ciphertexts.start)..words(ciphertexts.end)
    }

    pub(crate) fn scratch(&self, components: usize) -> Result<Buffer> {
        self.ring.device.scratch(components * self.ring.degree)
    }

    /// From evaluations in one basis to those of each component's small representatives in another.
    pub(crate) fn lift(&self, mut components: Buffer, from: &Basis, to: &Basis) -> Result<Buffer> {
        from.inverse(&mut components)?;
        let count = from.components(&components) * to.length;
        let mut lifted = self.scratch(count)?;
        let (out, source) = (lifted.address(), components.address());
        let arguments =
            [out, source, from.moduli.address(), from.length, to.moduli.address(), to.length];
        // SAFETY: `lifted` has `to.length` components for each of `components`.
        unsafe { self.launch(&self.ring.device.kernels.lift, count, &arguments)? };
        to.forward(&mut lifted)?;
        Ok(lifted)
    }

    /// # Safety
    ///
    /// As for [`Device::launch`](crate::Device::launch).
    pub(crate) unsafe fn launch(
        &self,
        kernel: &CudaFunction,
        components: usize,
        arguments: &[usize],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.ring.device.launch(kernel, (components, self.ring.degree), arguments) }
    }

    fn poly(&self, number: usize, residues: &[u64]) -> Range<usize> {
        assert!(
            residues.len() == self.primes * self.ring.degree,
            "a polynomial modulo other primes"
        );
        number * residues.len()..(number + 1) * residues.len()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        // Whatever gave a result has waited already, and has reported any error.
        let _ = self.wait();
    }
}
