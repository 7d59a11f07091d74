// A GPU on one host thread. Blocks run one after the other, and each of their threads is a fiber.
// A warp runs until it meets a barrier, so a result that needs one and has none comes out wrong in
// one order or the other.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace normfuse::cuda::emulator {

struct Kernel {
  void (*run)(const void* arguments);
  int most_threads;
};

struct Settings {
  /// Of blocks, warps and lanes.
  bool in_reverse = false;
  /// Which of each thread's barriers, counted from 0, does nothing.
  int removed_barrier = -1;
};

/// The calling thread's.
Settings& settings();

void run_grid(const Kernel& kernel, const void* arguments, std::int64_t blocks, int threads);

/// Ends the program, as a fault on a GPU would end its context.
[[noreturn]] void fault(const char* what);
inline void require(bool condition, const char* otherwise) {
  if (!condition) fault(otherwise);
}

// For the kernel that is running.

int thread_index();
int block_size();
std::int64_t block_index();
void barrier();

using WarpValues = std::array<std::uint64_t, 32>;
/// What each lane brought. All 32 must come.
const WarpValues& meet_warp(std::uint64_t value);

/// Fills it with NaNs when a block first asks for it.
void claim_shared(void* object, std::size_t bytes);

}  // namespace normfuse::cuda::emulator
