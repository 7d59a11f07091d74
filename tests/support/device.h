// Where the operators' tests run. A test program links one of on_cpu.cc, cuda/on_gpu.cc and
// cuda/emulator/on_emulator.cc.
#pragma once

#include <functional>
#include <vector>

#include "normfuse/plan.h"
#include "support/guarded_tensor.h"

namespace normfuse::test {

using Tensors = std::vector<GuardedTensor>;
using Variant = std::function<void(const PlanOptions&)>;

Device device_under_test();

/// Calls `body` for each way in which the device can run an operator that has no tiling modes.
void for_each_target(const Variant& body);

/// Returns once the results are in `outputs`.
void run_on_device(const Plan& plan, const Tensors& inputs, const Tensors& outputs,
                   ThreadPool* pool = nullptr);

inline bool is_on_cpu() { return device_under_test() == Device(); }

inline std::vector<TensorDesc> descs_on_device(const Tensors& tensors) {
  std::vector<TensorDesc> descs;
  for (const GuardedTensor& tensor : tensors)
    descs.emplace_back(tensor.desc()).device = device_under_test();
  return descs;
}

/// For a device that reaches the host's memory.
inline void run_where_they_lie(const Plan& plan, const Tensors& inputs, const Tensors& outputs,
                               ThreadPool* pool) {
  std::vector<const void*> from;
  std::vector<void*> to;
  for (const GuardedTensor& input : inputs) from.push_back(input.data());
  for (const GuardedTensor& output : outputs) to.push_back(output.data());
  const auto words = static_cast<std::int64_t>(plan.workspace_size() + 7) / 8;
  const GuardedTensor workspace({DType::int64, {words}});
  plan.run(from, to, {{static_cast<std::byte*>(workspace.data()), plan.workspace_size()}, pool});
}

}  // namespace normfuse::test
