// The parts of Intel HEXL that SEAL calls, for any x86-64 processor.
//
// With -mavx512f, the linker could keep an AVX-512 copy of an inline function that generic code
// shares. So the extensions are switched on for HEXL's kernels only, after every shared header.
#define HEXL_HAS_AVX512DQ
#define HEXL_HAS_AVX512IFMA
#define HEXL_HAS_AVX512VBMI2

#include <immintrin.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <vector>

#include "hexl/hexl.hpp"
#include "eltwise/eltwise-add-mod-internal.hpp"
#include "eltwise/eltwise-fma-mod-internal.hpp"
#include "eltwise/eltwise-mult-mod-internal.hpp"
#include "eltwise/eltwise-reduce-mod-internal.hpp"
#include "eltwise/eltwise-sub-mod-internal.hpp"
#include "ntt/ntt-internal.hpp"
#include "util/cpu-features.hpp"
#include "util/util-internal.hpp"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512vl,avx512ifma,avx512vbmi2"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx512f,avx512dq,avx512vl,avx512ifma,avx512vbmi2")
#endif

#include "eltwise/eltwise-add-mod-avx512.cpp"
#include "eltwise/eltwise-fma-mod-avx512.cpp"
#include "eltwise/eltwise-mult-mod-avx512dq.cpp"
#include "eltwise/eltwise-reduce-mod-avx512.cpp"
#include "eltwise/eltwise-sub-mod-avx512.cpp"
#include "ntt/fwd-ntt-avx512.cpp"
#include "ntt/inv-ntt-avx512.cpp"

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

#include "ntt/ntt-internal.cpp"
#include "ntt/ntt-radix-2.cpp"
#include "number-theory/number-theory.cpp"

// HEXL 1.2.3 uses its 52-bit element-wise kernels on moduli one bit too large for them, and gets
// wrong residues; 1.2.5 lowers the limits. This leaves it the 64-bit kernels.
#undef HEXL_HAS_AVX512IFMA

#include "eltwise/eltwise-add-mod.cpp"
#include "eltwise/eltwise-fma-mod.cpp"
#include "eltwise/eltwise-mult-mod.cpp"
#include "eltwise/eltwise-reduce-mod.cpp"
#include "eltwise/eltwise-sub-mod.cpp"
