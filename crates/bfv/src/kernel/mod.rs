//! Modular arithmetic on whole polynomials, with the instruction set chosen at run time.
//!
//! Every function takes and gives residues in `0..q`, in SEAL's order, so all kernels agree bit
//! for bit. No branch or address depends on a residue.

mod portable;
#[cfg(target_arch = "x86_64")]
mod transform;
#[cfg(target_arch = "x86_64")]
mod vector;

#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};

pub use self::portable::Term;
use crate::error::Error;

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    /// SEAL's transform, and 128-bit integers.
    Portable,
    /// Four doubles at a time.
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    /// Eight doubles at a time, and HEXL's transform where SEAL has it.
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
}

impl Kernel {
    /// From the slowest to the fastest.
    pub fn available() -> Vec<Self> {
        let all = [
            Some(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            V4::try_new().map(Self::Avx512),
        ];
        all.into_iter().flatten().collect()
    }

    /// The fastest one, or the one that `SILENTWOOD_KERNEL` names.
    pub fn chosen() -> Result<Self, Error> {
        let available = Self::available();
        let name = std::env::var("SILENTWOOD_KERNEL").ok();
        let is_named = |kernel: &&Self| name.as_ref().is_none_or(|name| name == kernel.name());
        available.iter().rfind(is_named).copied().ok_or_else(|| Error::Kernel {
            available: available.iter().map(|kernel| kernel.name()).collect::<Vec<_>>().join(", "),
        })
    }

    /// Its name in `SILENTWOOD_KERNEL`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
        }
    }

    /// Sets `outs[w]` to the sum of `x * ys[w]` over all terms `(x, ys)`, slot by slot.
    pub fn dot<const W: usize>(self, q: u64, outs: [&mut [u64]; W], terms: &[Term<W>]) {
        match self {
            Self::Portable => portable::dot(q, outs, terms),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => vector::dot(simd, simd.sse, q, outs, terms),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => vector::dot(simd, simd.sse, q, outs, terms),
        }
    }

    /// Takes each residue modulo `modulus` to its representative nearest to zero, modulo `q`.
    pub fn lift(self, q: u64, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
        match self {
            Self::Portable => portable::lift(q, coefficients, modulus, out),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => vector::lift(simd, q, coefficients, modulus, out),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => vector::lift(simd, q, coefficients, modulus, out),
        }
    }

    /// Sets `out` to `own * out` plus the sum of `x * scalar` over all terms. Here `x` may be any
    /// number below 2^48, and `q` need not be prime.
    pub fn combine(self, q: u64, out: &mut [u64], own: u64, terms: &[(&[u64], u64)]) {
        match self {
            Self::Portable => portable::combine(q, out, own, terms),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => vector::combine(simd, q, out, own, terms),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => vector::combine(simd, q, out, own, terms),
        }
    }
}

/// The number-theoretic transform modulo one prime below 2^48.
pub struct Transform {
    /// The prime.
    pub q: u64,
    engine: Engine,
}

enum Engine {
    Seal(seal_sys::Ntt, Kernel),
    #[cfg(target_arch = "x86_64")]
    Avx2(transform::Tables),
}

impl Transform {
    /// Builds the tables.
    pub fn new(kernel: Kernel, degree: usize, q: u64) -> Result<Self, Error> {
        assert!(q >> 48 == 0, "the kernels need a prime below 2^48");
        let seal = seal_sys::Ntt::new(degree, q)?;
        let engine = match kernel {
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2(simd) => {
                Engine::Avx2(transform::Tables::new(simd, degree, q, seal.root()))
            }
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512(simd) if !seal_sys::uses_avx512() => {
                Engine::Avx2(transform::Tables::new(*simd, degree, q, seal.root()))
            }
            _ => Engine::Seal(seal, kernel),
        };
        Ok(Self { q, engine })
    }

    /// Sets `out` to the evaluations of a polynomial whose coefficients are given modulo `modulus`,
    /// which is below 2^48. Each stands for its representative nearest to zero.
    pub fn forward(&self, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
        match &self.engine {
            Engine::Seal(ntt, kernel) => {
                kernel.lift(self.q, coefficients, modulus, out);
                ntt.forward(out);
            }
            #[cfg(target_arch = "x86_64")]
            Engine::Avx2(tables) => tables.forward(coefficients, modulus, out),
        }
    }

    /// Replaces evaluations by coefficients.
    pub fn inverse(&self, values: &mut [u64]) {
        match &self.engine {
            Engine::Seal(ntt, _) => ntt.inverse(values),
            #[cfg(target_arch = "x86_64")]
            Engine::Avx2(tables) => tables.inverse(values),
        }
    }
}

#[cfg(test)]
mod tests;
