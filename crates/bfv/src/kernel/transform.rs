//! The number-theoretic transform, on the fastest code that a kernel allows.

#[cfg(feature = "seal")]
use seal_sys::Ntt;

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use super::butterflies::Tables;
use super::dispatch::Kernel;
#[cfg(not(feature = "seal"))]
use super::scalar::Ntt;
use crate::error::Error;
use crate::primes::has_transform;

/// The number-theoretic transform modulo one prime below 2^48.
pub struct Transform {
    /// The prime.
    pub q: u64,
    code: Code,
}

enum Code {
    /// SEAL's, which may be HEXL's, or else the scalar one. The kernel lifts its input.
    Integers(Ntt, Kernel),
    #[cfg(target_arch = "x86_64")]
    Avx2(Tables<pulp::x86::V3>),
    #[cfg(target_arch = "aarch64")]
    Neon(Tables<pulp::aarch64::Neon>),
}

impl Transform {
    /// Builds the tables, for a degree that is a power of two and at least 64.
    pub fn new(kernel: Kernel, degree: usize, q: u64) -> Result<Self, Error> {
        if !(degree.is_power_of_two() && degree >= 64 && has_transform(degree, q)) {
            let fault = "a transform needs a prime below 2^48 that is 1 modulo twice the degree";
            return Err(Error::Parameters { fault });
        }
        let code = match kernel {
            #[cfg(all(target_arch = "x86_64", feature = "seal"))]
            Kernel::Avx512(_) if seal_sys::uses_avx512() => {
                Code::Integers(Ntt::new(degree, q)?, kernel)
            }
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512(simd) => Code::Avx2(Tables::new(*simd, degree, q)),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2(simd) => Code::Avx2(Tables::new(simd, degree, q)),
            #[cfg(target_arch = "aarch64")]
            Kernel::Neon(simd) => Code::Neon(Tables::new(simd, degree, q)),
            #[cfg(feature = "seal")]
            _ => Code::Integers(Ntt::new(degree, q)?, kernel),
            #[cfg(not(feature = "seal"))]
            _ => Code::Integers(Ntt::new(degree, q), kernel),
        };
        Ok(Self { q, code })
    }

    /// Sets `out` to the evaluations of a polynomial whose coefficients are given modulo `modulus`,
    /// which is below 2^48. Each stands for its representative nearest to zero.
    pub fn forward(&self, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
        self.evaluate::<false>(coefficients, modulus, out);
    }

    /// The same of what another transform of this kernel gave [to lift](Self::inverse_to_lift). The
    /// evaluations are [ready](Kernel::make_ready).
    pub(crate) fn forward_ready(&self, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
        self.evaluate::<true>(coefficients, modulus, out);
    }

    fn evaluate<const READY: bool>(&self, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
        match &self.code {
            Code::Integers(ntt, kernel) => {
                kernel.lift(self.q, coefficients, modulus, out);
                ntt.forward(out);
                if READY {
                    kernel.make_ready(self.q, out);
                }
            }
            #[cfg(target_arch = "x86_64")]
            Code::Avx2(tables) => tables.forward::<READY>(coefficients, modulus, out),
            #[cfg(target_arch = "aarch64")]
            Code::Neon(tables) => tables.forward::<READY>(coefficients, modulus, out),
        }
    }

    /// Replaces evaluations by coefficients.
    pub fn inverse(&self, values: &mut [u64]) {
        self.interpolate::<false>(values);
    }

    /// The same, in a form that only [`forward_ready`](Self::forward_ready) can read.
    pub(crate) fn inverse_to_lift(&self, values: &mut [u64]) {
        self.interpolate::<true>(values);
    }

    fn interpolate<const READY: bool>(&self, values: &mut [u64]) {
        match &self.code {
            Code::Integers(ntt, _) => ntt.inverse(values),
            #[cfg(target_arch = "x86_64")]
            Code::Avx2(tables) => tables.inverse::<READY>(values),
            #[cfg(target_arch = "aarch64")]
            Code::Neon(tables) => tables.inverse::<READY>(values),
        }
    }
}
