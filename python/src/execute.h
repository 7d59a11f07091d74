// Running a plan on behalf of Python.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "gil.h"
#include "support/limits.h"
#include "torch_tensors.h"

namespace normfuse::python {

/// For `PlanOptions`, where a null pool is the library's own.
inline int threads_of(const ThreadPool* pool) {
  return pool != nullptr ? std::clamp(pool->worker_count(), 1, kMaxThreads) : 0;
}

/// Sees to the workspace, the stream and the GIL.
inline void execute(std::string_view op, const Plan& plan, ListView<const void*> inputs,
                    ListView<void*> outputs, ThreadPool* pool) {
  // Taking the GIL back can mean a wait of milliseconds, which a few microseconds of work are not
  // worth.
  constexpr std::int64_t kLeastElementsWithoutGil = 16384;

  const Device device = plan.inputs()[0].device;
  std::optional<Tensor> workspace;
  nb::object torch_workspace;
  Context context{.pool = pool};
  if (device != Device()) context.stream = torch::current_stream(device);
  if (const std::size_t bytes = plan.workspace_size(); bytes > 0) {
    const Dims shape = shape_for_bytes(bytes);
    void* data = nullptr;
    if (device == Device()) {
      data = workspace.emplace(DType::uint8, shape).data();
    } else {
      // PyTorch's allocator follows the stream, so it can take this back before the kernel runs.
      torch_workspace = torch::allocate({op, "the workspace", {}},
                                        {DType::uint8, shape, {}, Format::nd, device}, data);
    }
    context.workspace = {static_cast<std::byte*>(data), bytes};
  }
  std::optional<WithoutGil> unlocked;
  if (plan.tiling().rows * plan.tiling().cols >= kLeastElementsWithoutGil) unlocked.emplace();
  plan.run(inputs, outputs, context);
}

}  // namespace normfuse::python
