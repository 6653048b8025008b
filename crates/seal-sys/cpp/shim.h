// Copies residues in and out of SEAL's objects. Rust checks their ranges first; every copy checks
// its length again. Whatever can throw is declared fallible in src/ffi.rs.
#pragma once

#include <cstdint>
#include <memory>

#include "rust/cxx.h"
#include "seal/context.h"

namespace seal {
class GaloisKeys;
class RelinKeys;
}  // namespace seal

namespace silentwood {

using In = rust::Slice<const uint64_t>;
using Out = rust::Slice<uint64_t>;

rust::String version();
bool has_hexl() noexcept;
uint32_t max_modulus_bits(size_t degree) noexcept;
void find_primes(size_t degree, rust::Slice<const uint32_t> bit_sizes, Out primes);

class Ntt {
 public:
  Ntt(int log_degree, const seal::Modulus& prime) : tables_(log_degree, prime) {}
  uint64_t root() const noexcept { return tables_.get_root(); }
  void forward(Out values) const noexcept;
  void inverse(Out values) const noexcept;

 private:
  seal::util::NTTTables tables_;
};

// Either a Galois key with its element, or a relinearisation key.
struct SwitchingKey {
  std::shared_ptr<seal::GaloisKeys> galois;
  uint32_t element;
  std::shared_ptr<seal::RelinKeys> relin;
};

class Context {
 public:
  explicit Context(const seal::EncryptionParameters& parameters);

  void secret_key(Out secret) const;
  void public_key(In secret, Out key) const;
  void galois_key(In secret, uint32_t element, Out key) const;
  void relin_key(In secret, Out key) const;
  void multiply_by_secret(In secret, Out polynomial) const;
  uint32_t noise_budget(In secret, In ciphertext) const;

  void multiply(In left, In right, Out product) const;
  void square(In ciphertext, Out product) const;
  void mod_switch(In ciphertext, Out result) const;

  void encode(In slots, Out coefficients) const;
  void decode(In coefficients, Out slots) const;
  void encrypt(In secret, In coefficients, Out ciphertext) const;
  void multiply_plain(In ciphertext, In coefficients, Out product) const;
  std::unique_ptr<SwitchingKey> import_galois_key(In residues, uint32_t element) const;
  std::unique_ptr<SwitchingKey> import_relin_key(In residues) const;
  void apply_galois(In ciphertext, const SwitchingKey& key, Out result) const;
  void relinearize(In ciphertext, const SwitchingKey& key, Out result) const;

 private:
  seal::SEALContext context_;
};

std::unique_ptr<Ntt> new_ntt(size_t degree, uint64_t prime);
std::shared_ptr<Context> new_context(size_t degree, In primes, uint64_t plain_modulus);

}  // namespace silentwood
