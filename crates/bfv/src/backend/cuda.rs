//! Linear maps on an NVIDIA GPU: the CPU's steps, each for all of a map's ciphertexts at once.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use phantom_sys::{BASIS_BYTES, Ciphertexts, Device, Job, Key, Plaintexts, TRANSIENT_BYTES};

use super::interface::{Backend, LoadedMap, Workload};
use super::schedule::Schedule;
use super::steps::{children, turned};
use crate::ciphertext::Ciphertext;
use crate::error::Error;
use crate::keys::EvaluationKeys;
use crate::linear::{LinearMap, MODULUS, Rotation, Shape};
use crate::ring::Ring;

/// For the sparse diagonals, PhantomFHE's context and the first clients' keys.
const SPARE_BYTES: usize = 512 << 20;

type DeviceResult<T> = Result<T, phantom_sys::Error>;

/// The back end that queues each call on the calling thread's own CUDA stream.
#[derive(Clone)]
pub struct Cuda {
    ring: Arc<Ring>,
    device: Arc<phantom_sys::Ring>,
    fault: Arc<OnceLock<Error>>,
}

struct Matrix {
    cuda: Cuda,
    shape: Shape,
    primes: usize,
    schedule: Schedule,
    diagonals: Plaintexts,
    constants: Plaintexts,
}

impl Cuda {
    pub fn open(ring: Arc<Ring>, workload: &Workload) -> DeviceResult<Self> {
        let device = Device::open()?;
        device.require(memory_bytes(&ring, workload))?;
        let device = phantom_sys::Ring::new(device, ring.degree(), ring.primes(), MODULUS.into());
        Ok(Self { ring, device: Arc::new(device), fault: Arc::default() })
    }

    /// Every call of the device passes through here, so that a fatal error is remembered.
    fn watch<T>(&self, work: impl FnOnce() -> DeviceResult<T>) -> Result<T, Error> {
        work().map_err(|cause| {
            let error = Error::Backend { reason: cause.to_string() };
            if self.device.is_lost() {
                self.fault.get_or_init(|| error.clone());
            }
            error
        })
    }

    fn read<'a>(
        &self,
        job: &Job<'a>,
        from: &Ciphertexts<'a>,
        number: usize,
        primes: usize,
    ) -> DeviceResult<Ciphertext> {
        let mut ciphertext = self.ring.scratch_ciphertext(primes);
        job.read(from, number, ciphertext.polys_mut())?;
        Ok(ciphertext)
    }
}

impl Backend for Cuda {
    fn load(
        &self,
        map: LinearMap,
        primes: usize,
        encoded: usize,
    ) -> Result<Box<dyn LoadedMap>, Error> {
        let (ring, shape) = (&*self.ring, *map.shape());
        let diagonal = |number| ring.sparse_evaluations(turned(&map, number));
        let constant = |output| ring.scaled_evaluations(map.constants(output), primes);
        self.watch(|| {
            let job = Job::new(&self.device, primes)?;
            Ok(Box::new(Matrix {
                cuda: self.clone(),
                shape,
                primes,
                schedule: Schedule::new(&shape),
                diagonals: job.plaintexts((0..shape.diagonals()).map(diagonal), encoded)?,
                constants: job.plaintexts((0..shape.outputs).map(constant), shape.outputs)?,
            }) as Box<dyn LoadedMap>)
        })
    }

    fn load_keys(&self, keys: &mut EvaluationKeys) -> Result<(), Error> {
        let uploaded = keys.records().map(|(rotation, key)| {
            Ok((rotation, Key::new(&self.device, key.primes, &key.residues, &key.origins)?))
        });
        keys.on_device = self.watch(|| uploaded.collect())?;
        Ok(())
    }

    fn rotate(
        &self,
        ciphertext: &Ciphertext,
        rotation: Rotation,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error> {
        self.watch(|| {
            let job = Job::new(&self.device, ciphertext.primes())?;
            let hoisted = job.hoist(&upload(&job, 1, [ciphertext])?, 0..1)?;
            let mut rotated = job.zeros(1)?;
            job.add_switched(&hoisted, &keys.on_device[&Some(rotation)], &mut rotated, 0)?;
            self.read(&job, &rotated, 0, ciphertext.primes())
        })
    }

    fn multiply(
        &self,
        left: &Ciphertext,
        right: &Ciphertext,
        keys: &EvaluationKeys,
    ) -> Result<Ciphertext, Error> {
        self.watch(|| {
            let job = Job::new(&self.device, left.primes())?;
            let hoisted = job.multiply(upload(&job, 2, [left, right])?)?;
            let mut product = job.zeros(1)?;
            job.add_switched(&hoisted, &keys.on_device[&None], &mut product, 0)?;
            self.read(&job, &product, 0, left.primes())
        })
    }

    fn fault(&self) -> Option<Error> {
        self.fault.get().cloned()
    }
}

impl LoadedMap for Matrix {
    fn apply(
        &self,
        inputs: &[Ciphertext],
        keys: &EvaluationKeys,
    ) -> Result<Vec<Ciphertext>, Error> {
        self.cuda.watch(|| {
            let job = Job::new(&self.cuda.device, self.primes)?;
            let babies = self.baby_steps(&job, inputs, keys)?;
            let mut sums =
                job.multiply_accumulate(&self.schedule.sums, &self.diagonals, &babies)?;
            self.giant_steps(&job, &mut sums, keys)?;
            job.add_scaled(&mut sums, &self.constants)?;
            let output = |output| self.cuda.read(&job, &sums, output, self.primes);
            (0..self.shape.outputs).map(output).collect()
        })
    }
}

impl Matrix {
    fn baby_steps<'a>(
        &self,
        job: &Job<'a>,
        inputs: &[Ciphertext],
        keys: &'a EvaluationKeys,
    ) -> DeviceResult<Ciphertexts<'a>> {
        let ([straight, swapped], sources) = (&self.schedule.inputs, self.schedule.sources());
        let steps @ (_, count) = (self.shape.baby_stride(), self.shape.babies());
        let mut babies = upload(job, count * sources, straight.iter().map(|&n| &inputs[n]))?;
        if !swapped.is_empty() {
            let unswapped = upload(job, swapped.len(), swapped.iter().map(|&n| &inputs[n]))?;
            let hoisted = job.hoist(&unswapped, 0..swapped.len())?;
            let key = &keys.on_device[&Some(Rotation::Swap)];
            job.add_switched(&hoisted, key, &mut babies, straight.len())?;
        }
        for node in 0..count {
            let children = self.children(node, steps, keys);
            if children.is_empty() {
                continue;
            }
            let hoisted = job.hoist(&babies, step(node, sources))?;
            for (child, key) in children {
                job.add_switched(&hoisted, key, &mut babies, child * sources)?;
            }
        }
        Ok(babies)
    }

    /// Leaves the whole sums in the place of the first giant step's.
    fn giant_steps<'a>(
        &self,
        job: &Job<'a>,
        sums: &mut Ciphertexts<'a>,
        keys: &'a EvaluationKeys,
    ) -> DeviceResult<()> {
        let steps @ (_, count) = (self.shape.giant_stride(), self.shape.giants());
        for node in (0..count).rev() {
            for (child, key) in self.children(node, steps, keys) {
                let hoisted = job.hoist(sums, step(child, self.shape.outputs))?;
                job.add_switched(&hoisted, key, sums, node * self.shape.outputs)?;
            }
        }
        Ok(())
    }

    fn children<'a>(
        &self,
        node: usize,
        steps: (usize, usize),
        keys: &'a EvaluationKeys,
    ) -> Vec<(usize, &'a Key)> {
        let children = children(node, steps, |rotation| keys.can(rotation, self.primes));
        let with_key = |(child, rotation)| (child, &keys.on_device[&Some(rotation)]);
        children.into_iter().map(with_key).collect()
    }
}

/// The ciphertexts of one step, if each step has `width`.
fn step(number: usize, width: usize) -> Range<usize> {
    number * width..(number + 1) * width
}

/// `count` ciphertexts on the device: these, and then zeros.
fn upload<'a, 'b>(
    job: &Job<'a>,
    count: usize,
    first: impl IntoIterator<Item = &'b Ciphertext>,
) -> DeviceResult<Ciphertexts<'a>> {
    let mut ciphertexts = job.zeros(count)?;
    for (number, ciphertext) in first.into_iter().enumerate() {
        job.write(&mut ciphertexts, number, ciphertext.polys())?;
    }
    Ok(ciphertexts)
}

/// The device memory of a workload while every thread of the pool applies its largest map.
fn memory_bytes(ring: &Ring, Workload { encoded_bytes, shapes }: &Workload) -> usize {
    let poly = ring.data_primes() * ring.degree() * size_of::<u64>();
    let working = |shape: &Shape| {
        let (sources, outputs) = (shape.distinct_sources(), shape.outputs);
        let switching = sources.max(outputs) * (ring.data_primes() + 10);
        (2 * (sources * shape.babies() + outputs * shape.giants()) + switching) * poly
    };
    let each_thread = shapes.iter().map(working).fold(0, usize::max) + TRANSIENT_BYTES;
    encoded_bytes + 6 * BASIS_BYTES + rayon::current_num_threads() * each_thread + SPARE_BYTES
}
