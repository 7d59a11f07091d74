// The library's view of the emulator: two devices, whose memory is the host's.
#include "cuda/runtime.h"

#include <cstdlib>

#include "cuda/emulator/block.h"

namespace normfuse::cuda {

const Census& census() {
  static const Census two{{0, 1}, "the emulator has 2 devices"};
  return two;
}

void* allocate(int /*device*/, std::size_t bytes) {
  return std::aligned_alloc(256, (bytes + 255) / 256 * 256);
}
void deallocate(int /*device*/, void* memory) noexcept { std::free(memory); }
bool is_reachable(int /*device*/, const void* /*address*/) { return true; }

// So few blocks in a grid that the tests need several.
LoadedKernel::LoadedKernel(std::string_view op, int device, Entry entry)
    : op_(op), device_(device), entry_(entry), most_blocks_(100) {}

void LoadedKernel::launch_grid(void* arguments, std::int64_t blocks, int threads,
                               void* /*stream*/) const {
  emulator::require(device_ < std::ssize(census().devices), "there is no such device");
  emulator::run_grid(*static_cast<const emulator::Kernel*>(entry_), arguments, blocks, threads);
}

}  // namespace normfuse::cuda
