//! The bridge to `cpp/shim.h`. cxx aborts on an exception unless a function returns `Result`, so
//! all do but those that neither allocate nor validate.

pub(crate) use bridge::*;

#[cxx::bridge(namespace = "silentwood")]
mod bridge {
    unsafe extern "C++" {
        include!("silentwood-seal-sys/cpp/shim.h");

        fn version() -> String;
        fn has_hexl() -> bool;
        fn max_modulus_bits(degree: usize) -> u32;
        fn find_primes(degree: usize, bit_sizes: &[u32], primes: &mut [u64]) -> Result<()>;

        type Ntt;
        fn new_ntt(degree: usize, prime: u64) -> Result<UniquePtr<Ntt>>;
        fn root(self: &Ntt) -> u64;
        /// # Safety
        /// `values` must have the transform's degree as its length.
        unsafe fn forward(self: &Ntt, values: &mut [u64]);
        /// # Safety
        /// `values` must have the transform's degree as its length.
        unsafe fn inverse(self: &Ntt, values: &mut [u64]);

        type SwitchingKey;

        type Context;
        fn new_context(degree: usize, primes: &[u64], plain: u64) -> Result<SharedPtr<Context>>;
        fn secret_key(self: &Context, out: &mut [u64]) -> Result<()>;
        fn public_key(self: &Context, secret: &[u64], out: &mut [u64]) -> Result<()>;
        fn galois_key(self: &Context, secret: &[u64], element: u32, out: &mut [u64]) -> Result<()>;
        fn relin_key(self: &Context, secret: &[u64], out: &mut [u64]) -> Result<()>;
        /// Leaves each residue below twice its prime.
        fn multiply_by_secret(self: &Context, secret: &[u64], polynomial: &mut [u64])
        -> Result<()>;
        fn noise_budget(self: &Context, secret: &[u64], ciphertext: &[u64]) -> Result<u32>;
        fn multiply(self: &Context, left: &[u64], right: &[u64], out: &mut [u64]) -> Result<()>;
        fn square(self: &Context, ciphertext: &[u64], out: &mut [u64]) -> Result<()>;
        fn mod_switch(self: &Context, ciphertext: &[u64], out: &mut [u64]) -> Result<()>;
        fn encode(self: &Context, slots: &[u64], out: &mut [u64]) -> Result<()>;
        fn decode(self: &Context, coefficients: &[u64], out: &mut [u64]) -> Result<()>;
        fn encrypt(self: &Context, secret: &[u64], plain: &[u64], out: &mut [u64]) -> Result<()>;
        fn multiply_plain(
            self: &Context,
            ciphertext: &[u64],
            plain: &[u64],
            out: &mut [u64],
        ) -> Result<()>;
        fn import_galois_key(
            self: &Context,
            residues: &[u64],
            element: u32,
        ) -> Result<UniquePtr<SwitchingKey>>;
        fn import_relin_key(self: &Context, residues: &[u64]) -> Result<UniquePtr<SwitchingKey>>;
        fn apply_galois(
            self: &Context,
            ciphertext: &[u64],
            key: &SwitchingKey,
            out: &mut [u64],
        ) -> Result<()>;
        fn relinearize(
            self: &Context,
            ciphertext: &[u64],
            key: &SwitchingKey,
            out: &mut [u64],
        ) -> Result<()>;
    }
}

macro_rules! thread_safe {
    ($($type:ty),*) => {$(
        // SAFETY: the shim uses only SEAL's locking memory pools, never a thread-local one.
        unsafe impl Send for $type {}
        // SAFETY: nothing changes after construction but those pools and SEAL's tables of Galois
        // permutations, which it fills under a lock.
        unsafe impl Sync for $type {}
    )*};
}
thread_safe!(Ntt, SwitchingKey, Context);

/// Whether the processor and the system support every extension that `cpp/bundled/hexl.cpp` is
/// compiled for. HEXL calls this once, as the program loads.
#[unsafe(export_name = "silentwood_cpu_has_avx512")]
pub(crate) extern "C" fn cpu_has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512ifma")
        && is_x86_feature_detected!("avx512vbmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
