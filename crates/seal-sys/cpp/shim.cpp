#include "shim.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "seal/batchencoder.h"
#include "seal/decryptor.h"
#include "seal/encryptor.h"
#include "seal/evaluator.h"
#include "seal/keygenerator.h"
#include "seal/util/polyarithsmallmod.h"

namespace silentwood {
namespace {

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

void copy(const uint64_t* from, size_t from_size, uint64_t* to, size_t to_size) {
  require(from_size == to_size, "the number of residues does not fit the parameters");
  std::copy_n(from, from_size, to);
}

size_t degree_of(const seal::SEALContext& context) {
  return context.key_context_data()->parms().poly_modulus_degree();
}

size_t key_poly_size(const seal::SEALContext& context) {
  return degree_of(context) * context.key_context_data()->parms().coeff_modulus().size();
}

seal::SecretKey import_secret(const seal::SEALContext& context, In residues) {
  seal::SecretKey key;
  key.data().resize(key_poly_size(context));
  copy(residues.data(), residues.size(), key.data().data(), key.data().coeff_count());
  key.parms_id() = context.key_parms_id();
  return key;
}

seal::Plaintext import_plain(In coefficients) {
  seal::Plaintext plain(coefficients.size());
  std::copy_n(coefficients.data(), coefficients.size(), plain.data());
  return plain;
}

seal::Ciphertext import_ciphertext(const seal::SEALContext& context, In residues, size_t polys = 2) {
  const size_t primes = residues.size() / (polys * degree_of(context));
  auto level = context.first_context_data();
  while (level && level->parms().coeff_modulus().size() != primes) level = level->next_context_data();
  require(level != nullptr, "the plain modulus is too large for so few primes");

  seal::Ciphertext ciphertext(context, level->parms_id(), polys);
  ciphertext.resize(polys);
  copy(residues.data(), residues.size(), ciphertext.data(), ciphertext.dyn_array().size());
  return ciphertext;
}

void export_ciphertext(const seal::Ciphertext& ciphertext, Out residues) {
  copy(ciphertext.data(), ciphertext.dyn_array().size(), residues.data(), residues.size());
}

void import_digits(const seal::SEALContext& context, In residues, size_t index, seal::KSwitchKeys& keys) {
  const size_t digit_size = 2 * key_poly_size(context);
  const size_t digits = context.first_context_data()->parms().coeff_modulus().size();
  require(residues.size() == digits * digit_size, "a switching key has one digit per data prime");

  keys.parms_id() = context.key_parms_id();
  keys.data().resize(index + 1);
  keys.data()[index].resize(digits);
  for (size_t i = 0; i < digits; i++) {
    seal::Ciphertext& digit = keys.data()[index][i].data();
    digit.resize(context, context.key_parms_id(), 2);
    digit.is_ntt_form() = true;
    std::copy_n(residues.data() + i * digit_size, digit_size, digit.data());
  }
}

// A key is published with another mask, and the two forms together give the secret away. SEAL's
// global pool would keep this one.
void export_and_wipe(seal::PublicKey& key, Out residues) {
  export_ciphertext(key.data(), residues);
  seal::util::seal_memzero(key.data().data(), residues.size() * sizeof(uint64_t));
}

void export_digits(std::vector<seal::PublicKey>& digits, Out residues) {
  const size_t digit_size = residues.size() / digits.size();
  for (size_t i = 0; i < digits.size(); i++) {
    export_and_wipe(digits[i], Out(residues.data() + i * digit_size, digit_size));
  }
}

// SEAL, unless configured otherwise, finishes an operation and then throws if the result's second
// polynomial is zero. That would make failure depend on the operands, so the result is kept.
template <typename Operation>
void evaluate(const seal::SEALContext& context, seal::Ciphertext ciphertext, Out result, Operation operation) {
  try {
    operation(seal::Evaluator(context), ciphertext);
  } catch (const std::logic_error& error) {
    if (error.what() != std::string("result ciphertext is transparent")) throw;
  }
  export_ciphertext(ciphertext, result);
}

}  // namespace

rust::String version() { return SEAL_VERSION; }

bool has_hexl() noexcept {
#ifdef SEAL_USE_INTEL_HEXL
  return true;
#else
  return false;
#endif
}

uint32_t max_modulus_bits(size_t degree) noexcept {
  return seal::CoeffModulus::MaxBitCount(degree, seal::sec_level_type::tc128);
}

void find_primes(size_t degree, rust::Slice<const uint32_t> bit_sizes, Out primes) {
  const auto found = seal::CoeffModulus::Create(degree, std::vector<int>(bit_sizes.begin(), bit_sizes.end()));
  for (size_t i = 0; i < found.size(); i++) primes.at(i) = found[i].value();
}

std::unique_ptr<Ntt> new_ntt(size_t degree, uint64_t prime) {
  const int log_degree = seal::util::get_power_of_two(degree);
  require(log_degree >= 0 && degree >= SEAL_POLY_MOD_DEGREE_MIN && degree <= SEAL_POLY_MOD_DEGREE_MAX,
          "the degree must be a power of two from 2 to 131072");
  const seal::Modulus modulus(prime);
  require(modulus.is_prime() && prime % (2 * degree) == 1, "the modulus must be a prime that is 1 modulo twice the degree");
  return std::make_unique<Ntt>(log_degree, modulus);
}

void Ntt::forward(Out values) const noexcept { seal::util::ntt_negacyclic_harvey(values.data(), tables_); }

void Ntt::inverse(Out values) const noexcept { seal::util::inverse_ntt_negacyclic_harvey(values.data(), tables_); }

std::shared_ptr<Context> new_context(size_t degree, In primes, uint64_t plain_modulus) {
  const std::vector<seal::Modulus> moduli(primes.begin(), primes.end());
  for (const auto& modulus : moduli) require(modulus.is_prime(), "a coefficient modulus is not prime");

  seal::EncryptionParameters parameters(seal::scheme_type::bfv);
  parameters.set_poly_modulus_degree(degree);
  parameters.set_coeff_modulus(moduli);
  parameters.set_plain_modulus(plain_modulus);
  return std::make_shared<Context>(parameters);
}

Context::Context(const seal::EncryptionParameters& parameters) : context_(parameters, true, seal::sec_level_type::tc128) {
  require(context_.parameters_set(), context_.parameter_error_message());
  require(context_.using_keyswitching(), "the primes before the special one must exceed the plain modulus");
}

void Context::secret_key(Out secret) const {
  const seal::KeyGenerator generator(context_);
  const seal::Plaintext& key = generator.secret_key().data();
  copy(key.data(), key.coeff_count(), secret.data(), secret.size());
}

void Context::public_key(In secret, Out key) const {
  seal::PublicKey made;
  seal::KeyGenerator(context_, import_secret(context_, secret)).create_public_key(made);
  export_and_wipe(made, key);
}

void Context::galois_key(In secret, uint32_t element, Out key) const {
  seal::GaloisKeys made;
  seal::KeyGenerator(context_, import_secret(context_, secret)).create_galois_keys(std::vector<uint32_t>{element}, made);
  export_digits(made.data(seal::GaloisKeys::get_index(element)), key);
}

void Context::relin_key(In secret, Out key) const {
  seal::RelinKeys made;
  seal::KeyGenerator(context_, import_secret(context_, secret)).create_relin_keys(made);
  export_digits(made.data(seal::RelinKeys::get_index(2)), key);
}

void Context::multiply_by_secret(In secret, Out polynomial) const {
  const size_t degree = degree_of(context_);
  require(secret.size() == key_poly_size(context_) && polynomial.size() <= secret.size(),
          "the number of residues does not fit the parameters");
  for (size_t i = 0; i < polynomial.size() / degree; i++) {
    const seal::util::NTTTables& tables = context_.key_context_data()->small_ntt_tables()[i];
    uint64_t* row = polynomial.data() + i * degree;
    seal::util::ntt_negacyclic_harvey_lazy(row, tables);
    seal::util::dyadic_product_coeffmod(row, secret.data() + i * degree, degree, tables.modulus(), row);
    seal::util::inverse_ntt_negacyclic_harvey_lazy(row, tables);
  }
}

uint32_t Context::noise_budget(In secret, In ciphertext) const {
  seal::Decryptor decryptor(context_, import_secret(context_, secret));
  return decryptor.invariant_noise_budget(import_ciphertext(context_, ciphertext));
}

void Context::multiply(In left, In right, Out product) const {
  evaluate(context_, import_ciphertext(context_, left), product,
           [&](const auto& evaluator, auto& result) { evaluator.multiply_inplace(result, import_ciphertext(context_, right)); });
}

void Context::square(In ciphertext, Out product) const {
  evaluate(context_, import_ciphertext(context_, ciphertext), product,
           [](const auto& evaluator, auto& result) { evaluator.square_inplace(result); });
}

void Context::mod_switch(In ciphertext, Out result) const {
  evaluate(context_, import_ciphertext(context_, ciphertext), result,
           [](const auto& evaluator, auto& switched) { evaluator.mod_switch_to_next_inplace(switched); });
}

void Context::encode(In slots, Out coefficients) const {
  seal::Plaintext plain;
  seal::BatchEncoder(context_).encode(std::vector<uint64_t>(slots.begin(), slots.end()), plain);
  copy(plain.data(), plain.coeff_count(), coefficients.data(), coefficients.size());
}

void Context::decode(In coefficients, Out slots) const {
  std::vector<uint64_t> decoded;
  seal::BatchEncoder(context_).decode(import_plain(coefficients), decoded);
  copy(decoded.data(), decoded.size(), slots.data(), slots.size());
}

void Context::encrypt(In secret, In coefficients, Out ciphertext) const {
  seal::Ciphertext made;
  seal::Encryptor(context_, import_secret(context_, secret)).encrypt_symmetric(import_plain(coefficients), made);
  export_ciphertext(made, ciphertext);
}

void Context::multiply_plain(In ciphertext, In coefficients, Out product) const {
  evaluate(context_, import_ciphertext(context_, ciphertext), product,
           [&](const auto& evaluator, auto& result) { evaluator.multiply_plain_inplace(result, import_plain(coefficients)); });
}

std::unique_ptr<SwitchingKey> Context::import_galois_key(In residues, uint32_t element) const {
  require(element % 2 == 1 && element < 2 * degree_of(context_), "a Galois element is odd and below twice the degree");
  auto keys = std::make_shared<seal::GaloisKeys>();
  import_digits(context_, residues, seal::GaloisKeys::get_index(element), *keys);
  return std::make_unique<SwitchingKey>(SwitchingKey{keys, element, nullptr});
}

std::unique_ptr<SwitchingKey> Context::import_relin_key(In residues) const {
  auto keys = std::make_shared<seal::RelinKeys>();
  import_digits(context_, residues, seal::RelinKeys::get_index(2), *keys);
  return std::make_unique<SwitchingKey>(SwitchingKey{nullptr, 0, keys});
}

void Context::apply_galois(In ciphertext, const SwitchingKey& key, Out result) const {
  require(key.galois != nullptr, "this is not a Galois key");
  evaluate(context_, import_ciphertext(context_, ciphertext), result,
           [&](const auto& evaluator, auto& moved) { evaluator.apply_galois_inplace(moved, key.element, *key.galois); });
}

void Context::relinearize(In ciphertext, const SwitchingKey& key, Out result) const {
  require(key.relin != nullptr, "this is not a relinearisation key");
  evaluate(context_, import_ciphertext(context_, ciphertext, 3), result,
           [&](const auto& evaluator, auto& product) { evaluator.relinearize_inplace(product, *key.relin); });
}

}  // namespace silentwood
