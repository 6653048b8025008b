// Runs one kernel of kernels.cu on the host, a thread after another, for silentwood-bfv's tests.
//
// `host KERNEL BLOCKS DEGREE` reads 64-bit words: for each argument either 0 and a number, or a
// length and a buffer. It writes the buffers back.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

#define __device__
#define __global__

struct Index {
  unsigned x, y;
};
static Index gridDim, blockDim, blockIdx, threadIdx;

using std::min;

static uint64_t __umul64hi(uint64_t a, uint64_t b) { return (unsigned __int128)a * b >> 64; }

#include "kernels.cu"

using Words = std::vector<uint64_t>;

template <class... Parameters, size_t... N>
static void call(void (*kernel)(Parameters...), const Words& arguments, std::index_sequence<N...>) {
  kernel((Parameters)arguments[N]...);
}

template <class... Parameters>
static bool launch(void (*kernel)(Parameters...), const Words& arguments) {
  if (arguments.size() != sizeof...(Parameters)) return false;
  for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
      for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
        call(kernel, arguments, std::index_sequence_for<Parameters...>{});
  return true;
}

static Words read_words(size_t count) {
  Words words(count);
  words.resize(std::fread(words.data(), sizeof(uint64_t), count, stdin));
  return words;
}

#define KERNEL(name) {#name, [](const Words& arguments) { return launch(name, arguments); }}

int main(int, char** words) {
  const std::map<std::string, bool (*)(const Words&)> kernels = {
      KERNEL(scatter),   KERNEL(lift),            KERNEL(multiply_accumulate), KERNEL(add_scaled),
      KERNEL(copy_last), KERNEL(multiply_by_key), KERNEL(add_switched)};
  blockDim = {256, 1};
  gridDim = {unsigned(std::atoi(words[2])), std::atoi(words[3]) / blockDim.x};

  std::vector<Words> buffers;
  Words arguments;
  for (Words length; !(length = read_words(1)).empty();) {
    if (length[0] > 0) buffers.push_back(read_words(length[0]));
    arguments.push_back(length[0] > 0 ? uint64_t(buffers.back().data()) : read_words(1).at(0));
  }
  if (!kernels.at(words[1])(arguments)) return EXIT_FAILURE;
  for (const Words& buffer : buffers) {
    std::fwrite(buffer.data(), sizeof(uint64_t), buffer.size(), stdout);
  }
}
