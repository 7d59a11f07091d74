// A build without CUDA has no device, so every check refuses a call before it gets further.
#include "cuda/kernels.h"
#include "cuda/runtime.h"

namespace normfuse::cuda {

const Census& census() {
  static const Census none{{}, "this build has no CUDA (see NORMFUSE_CUDA)"};
  return none;
}

void* allocate(int /*device*/, std::size_t /*bytes*/) { return nullptr; }
void deallocate(int /*device*/, void* /*memory*/) noexcept {}
bool is_reachable(int /*device*/, const void* /*address*/) { return false; }

LoadedKernel::LoadedKernel(std::string_view /*op*/, int /*device*/, Entry /*entry*/) {}
void LoadedKernel::launch_grid(void* /*arguments*/, std::int64_t /*blocks*/, int /*threads*/,
                               void* /*stream*/) const {}

Entry find_norm_kernel(const RowVariant& /*variant*/) { return nullptr; }
Entry find_layer_kernel(const RowVariant& /*variant*/) { return nullptr; }
Entry find_quantising_kernel(const RowVariant& /*variant*/) { return nullptr; }
Entry find_gradient_kernel(const RowVariant& /*variant*/) { return nullptr; }
Entry find_cast_kernel(const CastVariant& /*variant*/) { return nullptr; }

}  // namespace normfuse::cuda
