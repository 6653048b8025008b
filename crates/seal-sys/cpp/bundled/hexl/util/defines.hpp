// What HEXL's CMake build would generate.
#pragma once

#ifdef __clang__
#define HEXL_USE_CLANG
#else
#define HEXL_USE_GNU
#endif

#define HEXL_UNUSED(x) (void)(x)
