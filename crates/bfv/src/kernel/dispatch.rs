//! The choice of an instruction set.

#[cfg(target_arch = "aarch64")]
use pulp::aarch64::Neon;
#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};

use super::portable::{self, Term};
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use super::vector;
use crate::error::Error;

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Kernel {
    /// One 128-bit integer at a time.
    Portable,
    /// Four doubles at a time.
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    /// Eight doubles at a time, and HEXL's transform where SEAL has it.
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
    /// Two doubles at a time.
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    /// Two integers and two doubles at a time. Tests run it everywhere.
    #[cfg(any(test, target_arch = "wasm32"))]
    Simd128,
}

impl Kernel {
    /// From the slowest to the fastest.
    pub fn available() -> Vec<Self> {
        let all = [
            Some(Self::Portable),
            #[cfg(any(test, target_arch = "wasm32"))]
            Some(Self::Simd128),
            #[cfg(target_arch = "x86_64")]
            V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "aarch64")]
            Neon::try_new().map(Self::Neon),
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
            #[cfg(any(test, target_arch = "wasm32"))]
            Self::Simd128 => "simd128",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
        }
    }

    /// Sets `outs[w]` to the sum of `x * ys[w]` over all terms `(x, ys)`, slot by slot. Here and
    /// below, `q` is below 2^48, and all slices have one length, a multiple of 16.
    pub fn dot<const W: usize>(self, q: u64, outs: [&mut [u64]; W], terms: &[Term<W>]) {
        self.products::<W, false>(q, outs, false, terms);
    }

    /// The same for operands that are [ready](Self::make_ready). If it `adds`, that is to the
    /// residues that `outs` have.
    pub(crate) fn dot_ready<const W: usize>(
        self,
        q: u64,
        outs: [&mut [u64]; W],
        adds: bool,
        terms: &[Term<W>],
    ) {
        self.products::<W, true>(q, outs, adds, terms);
    }

    /// Puts residues in the form that this kernel multiplies, and that nothing else can read.
    pub(crate) fn make_ready(self, q: u64, residues: &mut [u64]) {
        match self {
            Self::Portable => _ = (q, residues),
            #[cfg(any(test, target_arch = "wasm32"))]
            Self::Simd128 => {}
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            _ => self.run(
                #[inline(always)]
                || vector::make_ready(q, residues),
            ),
        }
    }

    fn products<const W: usize, const READY: bool>(
        self,
        q: u64,
        outs: [&mut [u64]; W],
        adds: bool,
        terms: &[Term<W>],
    ) {
        match self {
            Self::Portable => portable::dot(q, outs, adds, terms),
            #[cfg(any(test, target_arch = "wasm32"))]
            Self::Simd128 => super::unfused::dot(q, outs, adds, terms),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => vector::dot::<W, READY>(simd, simd.sse, q, outs, adds, terms),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => vector::dot::<W, READY>(simd, simd.sse, q, outs, adds, terms),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => vector::dot::<W, READY>(simd, (), q, outs, adds, terms),
        }
    }

    /// Adds residues to residues.
    pub(crate) fn add(self, q: u64, sums: &mut [u64], others: &[u64]) {
        self.run(
            #[inline(always)]
            || {
                for (sum, other) in sums.iter_mut().zip(others) {
                    *sum = portable::correct(sum.wrapping_add(*other), q);
                }
            },
        );
    }

    /// Runs plain code, which the compiler may turn into this instruction set where it is inlined.
    #[inline(always)]
    pub fn run<T>(self, code: impl FnOnce() -> T) -> T {
        match self {
            Self::Portable => code(),
            #[cfg(any(test, target_arch = "wasm32"))]
            Self::Simd128 => code(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.vectorize(code),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => V3::vectorize(*simd, code),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => code(),
        }
    }

    /// Takes each residue modulo `modulus` to its representative nearest to zero, modulo `q`.
    pub(crate) fn lift(self, q: u64, coefficients: &[u64], modulus: u64, out: &mut [u64]) {
        match self {
            Self::Portable => portable::lift(q, coefficients, modulus, out),
            #[cfg(any(test, target_arch = "wasm32"))]
            Self::Simd128 => portable::lift(q, coefficients, modulus, out),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => vector::lift(simd, q, coefficients, modulus, out),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => vector::lift(simd, q, coefficients, modulus, out),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => vector::lift(simd, q, coefficients, modulus, out),
        }
    }

    /// Sets `out` to `own * out` plus the sum of `x * scalar` over all terms. Here `x` may be any
    /// number below 2^48, and `q` need not be prime.
    pub fn combine(self, q: u64, out: &mut [u64], own: u64, terms: &[(&[u64], u64)]) {
        match self {
            Self::Portable => portable::combine(q, out, own, terms),
            #[cfg(any(test, target_arch = "wasm32"))]
            Self::Simd128 => super::unfused::combine(q, out, own, terms),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => vector::combine(simd, q, out, own, terms),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => vector::combine(simd, q, out, own, terms),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => vector::combine(simd, q, out, own, terms),
        }
    }
}
