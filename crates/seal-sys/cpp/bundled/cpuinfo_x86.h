// The part of Google's cpu_features that HEXL reads. All of HEXL's vector code is compiled for one
// set of extensions, so a processor is reported to have all of them or none.
#pragma once

extern "C" bool silentwood_cpu_has_avx512();

namespace cpu_features {

struct X86Features {
  bool avx512f, avx512dq, avx512vl, avx512ifma, avx512vbmi2;
};

struct X86Info {
  X86Features features;
};

inline X86Info GetX86Info() {
  const bool all = silentwood_cpu_has_avx512();
  return {{all, all, all, all, all}};
}

}  // namespace cpu_features
