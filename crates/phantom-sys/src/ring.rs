//! A ring's tables on the device, each made when it is first needed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_char;
use std::sync::{Arc, Mutex, PoisonError};

use crate::device::Buffer;
use crate::shim::{Owned, ffi};
use crate::{Device, Result};

/// The most device memory that the tables for one list of moduli take. A ring has two such lists,
/// and two more for each number of primes that is used.
pub const BASIS_BYTES: usize = 32 << 20;

/// Polynomials modulo `X^degree + 1` and some primes, of which the last is for keys only.
pub struct Ring {
    pub(crate) device: Device,
    pub(crate) degree: usize,
    pub(crate) primes: Vec<u64>,
    pub(crate) plain_modulus: u64,
    bases: Mutex<HashMap<Vec<u64>, Arc<Basis>>>,
    multiplier: Mutex<Option<Arc<Owned<ffi::SwMultiplier>>>>,
}

/// The moduli that the components of a buffer go round.
pub(crate) struct Basis {
    /// The kernels' `Modulus` for each.
    pub moduli: Buffer,
    pub length: usize,
    degree: usize,
    transform: Owned<ffi::SwTransform>,
}

type Direction = unsafe extern "C" fn(*const ffi::SwTransform, *mut u64, usize) -> *const c_char;

impl Ring {
    /// A ring whose primes are below 2^48, and whose plaintext modulus is a prime below 2^24.
    pub fn new(device: Device, degree: usize, primes: &[u64], plain_modulus: u64) -> Self {
        assert!([8192, 16384, 32768].contains(&degree), "an unsupported degree");
        assert!(
            primes.len() > 1 && primes.iter().all(|&q| q >> 48 == 0) && plain_modulus >> 24 == 0
        );
        let (bases, multiplier) = Default::default();
        Self { device, degree, primes: primes.to_vec(), plain_modulus, bases, multiplier }
    }

    /// Whether an error has broken the device's context, which lasts until the process ends. It
    /// waits for all queued work.
    pub fn is_lost(&self) -> bool {
        // The first call may only hand over an error that cudarc has kept from a drop.
        (0..2).all(|_| self.device.stream.context().synchronize().is_err())
    }

    pub(crate) fn key_prime(&self) -> u64 {
        self.primes[self.primes.len() - 1]
    }

    pub(crate) fn basis(&self, cycle: Vec<u64>) -> Result<Arc<Basis>> {
        match self.bases.lock().unwrap_or_else(PoisonError::into_inner).entry(cycle) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(place) => {
                let basis = Basis::new(self, place.key())?;
                Ok(place.insert(Arc::new(basis)).clone())
            }
        }
    }

    pub(crate) fn multiplier(&self) -> Result<Arc<Owned<ffi::SwMultiplier>>> {
        let mut known = self.multiplier.lock().unwrap_or_else(PoisonError::into_inner);
        let make = || {
            Owned::multiplier(&self.device, self.degree, &self.primes, self.plain_modulus)
                .map(Arc::new)
        };
        let multiplier = known.clone().map_or_else(make, Ok)?;
        Ok(known.insert(multiplier).clone())
    }
}

impl Basis {
    fn new(ring: &Ring, cycle: &[u64]) -> Result<Self> {
        let record = |&q: &u64| {
            let ratio = u128::MAX / u128::from(q);
            let (key, plain) = (inverse(ring.key_prime(), q), inverse(ring.plain_modulus, q));
            [q, ratio as u64, (ratio >> 64) as u64, key, q - plain]
        };
        let moduli = ring.device.upload(&cycle.iter().flat_map(record).collect::<Vec<_>>())?;
        // This waits for the stream, and so for the upload too.
        let transform = Owned::transform(&ring.device, ring.degree, cycle)?;
        Ok(Self { moduli, length: cycle.len(), degree: ring.degree, transform })
    }

    /// Turns coefficients into evaluations.
    pub fn forward(&self, buffer: &mut Buffer) -> Result<()> {
        self.run(ffi::sw_transform_forward, buffer)
    }

    /// Turns evaluations into coefficients.
    pub fn inverse(&self, buffer: &mut Buffer) -> Result<()> {
        self.run(ffi::sw_transform_inverse, buffer)
    }

    pub fn components(&self, buffer: &Buffer) -> usize {
        buffer.0.len() / self.degree
    }

    fn run(&self, direction: Direction, buffer: &mut Buffer) -> Result<()> {
        let (residues, components) = (buffer.address() as *mut u64, self.components(buffer));
        // SAFETY: the buffer has that many components.
        self.transform.call(|transform| unsafe { direction(transform, residues, components) })
    }
}

/// By Fermat's little theorem. It is zero for a multiple of the prime `q`.
fn inverse(value: u64, q: u64) -> u64 {
    let multiply = |a: u64, b: u64| (u128::from(a) * u128::from(b) % u128::from(q)) as u64;
    (0..u64::BITS).rev().fold(1, |power, bit| {
        multiply(multiply(power, power), if (q - 2) >> bit & 1 == 1 { value } else { 1 })
    })
}
