#include "shim.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

#include "evaluate.cuh"

using phantom::arith::Modulus;

// PhantomFHE takes a component's place in a launch for its place in the tables. So the tables
// repeat the cycle, and one launch transforms many polynomials.
struct SwTransform {
  DNTTTable tables;
};

struct SwMultiplier {
  PhantomContext context;
};

namespace {

// Beyond this many residues, a block of PhantomFHE's inverse transform goes round its loop again,
// and reuses its shared memory without a barrier.
constexpr size_t kResiduesPerLaunch = size_t{1} << 20;
// Index 0 has the key prime too. Below index 1, PhantomFHE's products read invalid memory.
constexpr size_t kAllDataPrimes = 1;

void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// PhantomFHE checks neither its launches nor its copies. It shares its CUDA runtime with this file,
// and that keeps a thread's last error until it is asked for.
template <class Body>
const char* guarded(Body body) noexcept {
  thread_local char message[256];
  try {
    body();
    require(cudaGetLastError());
    return nullptr;
  } catch (const std::exception& error) {
    // The runtime's words say more than PhantomFHE's.
    const cudaError_t cause = cudaGetLastError();
    std::snprintf(message, sizeof message, "%s",
                  cause == cudaSuccess ? error.what() : cudaGetErrorString(cause));
    return message;
  } catch (...) {
    return "an unknown exception";
  }
}

// Hands over an object once it is whole, and other threads' streams may use it.
template <class T>
void publish(std::unique_ptr<T> object, T** made) {
  require(cudaGetLastError());
  require(cudaStreamSynchronize(cudaStreamPerThread));
  *made = object.release();
}

template <class Launch>
const char* transform_all(Launch launch, const DNTTTable& tables, uint64_t* residues,
                          size_t components) {
  return guarded([&] {
    for (size_t done = 0; done < components; done += tables.size()) {
      launch(residues + done * tables.n(), tables, std::min(components - done, tables.size()), 0,
             cudaStreamPerThread);
    }
  });
}

size_t residues_of(const PhantomCiphertext& ciphertext) {
  return ciphertext.size() * ciphertext.coeff_modulus_size() * ciphertext.poly_modulus_degree();
}

void copy(uint64_t* to, const uint64_t* from, size_t residues) {
  require(cudaMemcpyAsync(to, from, residues * sizeof(uint64_t), cudaMemcpyDeviceToDevice,
                          cudaStreamPerThread));
}

}  // namespace

const char* sw_transform_new(size_t degree, const uint64_t* cycle, size_t length,
                             SwTransform** made) noexcept {
  return guarded([&] {
    const size_t components = kResiduesPerLaunch / degree / length * length;
    if (components == 0) throw std::invalid_argument("too many primes for one launch");
    auto transform = std::make_unique<SwTransform>();
    transform->tables.init(degree, components, cudaStreamPerThread);
    for (size_t first = 0; first < length; first++) {
      const Modulus modulus(cycle[first]);
      const DModulus record(modulus.value(), modulus.const_ratio()[0], modulus.const_ratio()[1]);
      const phantom::arith::NTT roots(phantom::arith::get_power_of_two(degree), modulus);
      for (size_t component = first; component < components; component += length) {
        transform->tables.set(
            &record, roots.get_from_root_powers().data(), roots.get_from_root_powers_shoup().data(),
            roots.get_from_inv_root_powers().data(), roots.get_from_inv_root_powers_shoup().data(),
            roots.inv_degree_modulo(), roots.inv_degree_modulo_shoup(), component, cudaStreamPerThread);
      }
    }
    publish(std::move(transform), made);
  });
}

const char* sw_transform_forward(const SwTransform* transform, uint64_t* residues,
                                 size_t components) noexcept {
  return transform_all(nwt_2d_radix8_forward_inplace, transform->tables, residues, components);
}

const char* sw_transform_inverse(const SwTransform* transform, uint64_t* residues,
                                 size_t components) noexcept {
  return transform_all(nwt_2d_radix8_backward_inplace, transform->tables, residues, components);
}

void sw_transform_free(SwTransform* transform) noexcept { delete transform; }

const char* sw_multiplier_new(size_t degree, const uint64_t* primes, size_t count,
                              uint64_t plain_modulus, SwMultiplier** made) noexcept {
  return guarded([&] {
    phantom::EncryptionParameters parameters(phantom::scheme_type::bfv);
    parameters.set_poly_modulus_degree(degree);
    parameters.set_coeff_modulus(std::vector<Modulus>(primes, primes + count));
    parameters.set_special_modulus_size(1);
    parameters.set_plain_modulus(Modulus(plain_modulus));
    // SEAL's method. The default one spends noise that the planner has not allowed for.
    parameters.set_mul_tech(phantom::mul_tech_type::behz);
    publish(std::unique_ptr<SwMultiplier>(new SwMultiplier{PhantomContext(parameters)}), made);
  });
}

const char* sw_multiply(const SwMultiplier* multiplier, const uint64_t* factors,
                        uint64_t* product) noexcept {
  return guarded([&] {
    PhantomCiphertext left, right;
    for (PhantomCiphertext* factor : {&left, &right}) {
      factor->resize(multiplier->context, kAllDataPrimes, 2, cudaStreamPerThread);
      factor->set_ntt_form(false);
      copy(factor->data(), factors, residues_of(*factor));
      factors += residues_of(*factor);
    }
    phantom::multiply_inplace(multiplier->context, left, right);
    copy(product, left.data(), residues_of(left));
  });
}

void sw_multiplier_free(SwMultiplier* multiplier) noexcept { delete multiplier; }
