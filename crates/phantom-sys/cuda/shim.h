// The parts of PhantomFHE that SilentWood uses, as C.
//
// Residues are in device memory, a component of `degree` after another. Work goes to the calling
// thread's own stream. A function returns null, or the text of an error, which lasts until the
// thread's next call.

#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SW_NOEXCEPT noexcept
extern "C" {
#else
#define SW_NOEXCEPT
#endif

// Number-theoretic transforms of components whose moduli go round a cycle.
typedef struct SwTransform SwTransform;

const char* sw_transform_new(size_t degree, const uint64_t* cycle, size_t length,
                             SwTransform** made) SW_NOEXCEPT;
const char* sw_transform_forward(const SwTransform* transform, uint64_t* residues,
                                 size_t components) SW_NOEXCEPT;
const char* sw_transform_inverse(const SwTransform* transform, uint64_t* residues,
                                 size_t components) SW_NOEXCEPT;
void sw_transform_free(SwTransform* transform) SW_NOEXCEPT;

// Products of ciphertexts modulo all primes but the last, which is for keys.
typedef struct SwMultiplier SwMultiplier;

const char* sw_multiplier_new(size_t degree, const uint64_t* primes, size_t count,
                              uint64_t plain_modulus, SwMultiplier** made) SW_NOEXCEPT;
// From two ciphertexts of two polynomials to one of three, all as coefficients.
const char* sw_multiply(const SwMultiplier* multiplier, const uint64_t* factors,
                        uint64_t* product) SW_NOEXCEPT;
void sw_multiplier_free(SwMultiplier* multiplier) SW_NOEXCEPT;

#ifdef __cplusplus
}
#endif
