// What PhantomFHE has no batched form of. Each kernel gives the residues that the CPU gives.
//
// A thread makes one residue: blockIdx.x is its component, and the rest its place in the component.
// Every argument is 64 bits wide. No thread reads what another one writes.

#include <stddef.h>
#include <stdint.h>

using Wide = unsigned __int128;

// As `Basis::new` writes it.
struct Modulus {
  uint64_t q;
  // 2^128 / q.
  uint64_t ratio_low, ratio_high;
  // The inverse of the key prime, and minus that of the plaintext modulus.
  uint64_t key_factor, plain_factor;
};

static __device__ size_t degree() { return gridDim.y * blockDim.x; }
static __device__ size_t place() { return blockIdx.y * blockDim.x + threadIdx.x; }
static __device__ size_t at(size_t component) { return component * degree() + place(); }

// Barrett's reduction, for `x` below 2^120.
static __device__ uint64_t reduce(Wide x, const Modulus& modulus) {
  const uint64_t low = x, high = x >> 64;
  const Wide middle = Wide(high) * modulus.ratio_low + Wide(low) * modulus.ratio_high +
                      __umul64hi(low, modulus.ratio_low);
  const uint64_t rest = low - (high * modulus.ratio_high + uint64_t(middle >> 64)) * modulus.q;
  return min(rest, rest - modulus.q);
}

// Writes entries, each a position above a 24-bit value, into components that start at position
// `first`.
extern "C" __global__ void scatter(uint64_t* out, const uint64_t* entries, size_t count,
                                   size_t first) {
  const size_t index = at(blockIdx.x);
  if (index < count) out[(entries[index] >> 24) - first] = entries[index] & 0xffffff;
}

// Takes each component to its representatives nearest to zero, modulo each modulus of `to`.
extern "C" __global__ void lift(uint64_t* out, const uint64_t* in, const Modulus* from,
                                size_t from_length, const Modulus* to, size_t to_length) {
  const size_t component = blockIdx.x / to_length;
  const Modulus& modulus = to[blockIdx.x % to_length];
  const uint64_t source = from[component % from_length].q, x = in[at(component)];
  // Modulo q, adding (q - 1) times a number subtracts it.
  out[at(blockIdx.x)] = reduce(x + Wide(x > source / 2 ? source : 0) * (modulus.q - 1), modulus);
}

// Adds to each sum those of its terms whose plaintext is among the `count` from number `first`. A
// term is a plaintext's number above a ciphertext's 32-bit number. A thread does body and mask.
extern "C" __global__ void multiply_accumulate(uint64_t* sums, const uint64_t* terms,
                                               size_t per_sum, const uint64_t* plaintexts,
                                               size_t first, size_t count,
                                               const uint64_t* ciphertexts, const Modulus* moduli,
                                               size_t primes) {
  const size_t sum = blockIdx.x / primes, prime = blockIdx.x % primes;
  const size_t body = at(2 * sum * primes + prime), to_mask = primes * degree();
  Wide bodies = sums[body], masks = sums[body + to_mask];
  for (size_t n = 0; n < per_sum; n++) {
    const uint64_t term = terms[sum * per_sum + n], plaintext = (term >> 32) - first;
    if (plaintext >= count) continue;
    const Wide weight = plaintexts[at(plaintext * primes + prime)];
    const uint64_t* ciphertext = ciphertexts + at(2 * (term & 0xffffffff) * primes + prime);
    bodies += weight * ciphertext[0];
    masks += weight * ciphertext[to_mask];
  }
  sums[body] = reduce(bodies, moduli[prime]);
  sums[body + to_mask] = reduce(masks, moduli[prime]);
}

// Adds to each body its plaintext, divided by minus the plaintext modulus.
extern "C" __global__ void add_scaled(uint64_t* ciphertexts, const uint64_t* plaintexts,
                                      const Modulus* moduli, size_t primes) {
  const size_t prime = blockIdx.x % primes, body = at(blockIdx.x / primes * 2 * primes + prime);
  const Wide scaled = Wide(plaintexts[at(blockIdx.x)]) * moduli[prime].plain_factor;
  ciphertexts[body] = reduce(scaled + ciphertexts[body], moduli[prime]);
}

// Copies the last polynomial of each ciphertext.
extern "C" __global__ void copy_last(uint64_t* out, const uint64_t* ciphertexts, size_t polys,
                                     size_t primes) {
  const size_t last = blockIdx.x / primes * polys + polys - 1;
  out[at(blockIdx.x)] = ciphertexts[at(last * primes + blockIdx.x % primes)];
}

// The sum of digits times a key, with the key prime's components apart from the others. `moduli` ends
// with the key prime, and so does each polynomial of the key, after `key_primes` others.
extern "C" __global__ void multiply_by_key(uint64_t* kept, uint64_t* remainders,
                                           const uint64_t* digits, const uint64_t* key,
                                           size_t key_primes, const Modulus* moduli,
                                           size_t primes) {
  const size_t poly = blockIdx.x / (primes + 1), prime = blockIdx.x % (primes + 1);
  const size_t key_component = prime < primes ? prime : key_primes;
  Wide sum = 0;
  for (size_t digit = 0; digit < primes; digit++) {
    sum += Wide(digits[at((poly / 2 * primes + digit) * (primes + 1) + prime)]) *
           key[at((2 * digit + poly % 2) * (key_primes + 1) + key_component)];
  }
  (prime < primes ? kept[at(poly * primes + prime)] : remainders[at(poly)]) =
      reduce(sum, moduli[prime]);
}

// Ends a key switch: divides by the key prime, adds all but the last polynomial of the ciphertext
// that was switched, permutes, and adds the result to `sums`.
extern "C" __global__ void add_switched(uint64_t* sums, const uint64_t* kept,
                                        const uint64_t* remainders, const uint64_t* switched,
                                        size_t polys, const uint64_t* origins,
                                        const Modulus* moduli, size_t primes) {
  const size_t poly = blockIdx.x / primes, prime = blockIdx.x % primes, origin = origins[place()];
  const Modulus& modulus = moduli[prime];
  const size_t from = blockIdx.x * degree() + origin;
  Wide sum = Wide(kept[from] + modulus.q - remainders[from]) * modulus.key_factor;
  if (poly % 2 < polys - 1) {
    sum += switched[((poly / 2 * polys + poly % 2) * primes + prime) * degree() + origin];
  }
  sums[at(blockIdx.x)] = reduce(sum + sums[at(blockIdx.x)], modulus);
}
