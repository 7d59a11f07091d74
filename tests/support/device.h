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

/// A plan for any batch takes it from its first input.
inline void run_plan(const Plan& plan, const Tensors& inputs, ListView<const void*> from,
                     ListView<void*> to, const Context& context) {
  const Dims& planned = plan.inputs()[0].shape;
  if (planned.empty() || planned[0] != kUnknownLength) return plan.run(from, to, context);
  plan.run_batch(inputs[0].desc().shape[0], from, to, context);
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
  run_plan(plan, inputs, from, to,
           {{static_cast<std::byte*>(workspace.data()), plan.workspace_size()}, pool});
}

}  // namespace normfuse::test
