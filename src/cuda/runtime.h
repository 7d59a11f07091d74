// What the library needs of CUDA. The build links one of runtime.cc, no_runtime.cc, and the tests'
// emulator. A call that fails throws an Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace normfuse::cuda {

/// A kernel's address. Each takes one structure of arguments.
using Entry = const void*;

struct Census {
  /// The indices of those that the kernels can run on.
  std::vector<int> devices{};
  /// For a message about a device that is not among them.
  std::string explanation{};
};

/// The first call starts CUDA.
const Census& census();

/// Null if the device has no room.
void* allocate(int device, std::size_t bytes);
/// Waits for the work that may be using it.
void deallocate(int device, void* memory) noexcept;
/// Whether that device's kernels can reach the address.
bool is_reachable(int device, const void* address);

/// A kernel that is loaded, so that a launch neither allocates nor waits.
class LoadedKernel {
 public:
  LoadedKernel() = default;
  /// `op` is for messages, and must outlive this.
  LoadedKernel(std::string_view op, int device, Entry entry);

  /// Any number of blocks, in as many launches as that takes.
  template <class Arguments>
  void launch(Arguments& arguments, std::int64_t blocks, int threads, void* stream) const {
    for (std::int64_t first = 0; first < blocks; first += most_blocks_) {
      arguments.first_block = first;
      launch_grid(&arguments, blocks - first < most_blocks_ ? blocks - first : most_blocks_,
                  threads, stream);
    }
  }

 private:
  void launch_grid(void* arguments, std::int64_t blocks, int threads, void* stream) const;

  std::string_view op_;
  // A build without CUDA reads neither.
  [[maybe_unused]] int device_ = 0;
  [[maybe_unused]] Entry entry_ = nullptr;
  std::int64_t most_blocks_ = 0;
};

}  // namespace normfuse::cuda
