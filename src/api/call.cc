#include "normfuse/call.h"

#include <algorithm>

#include "api/registry.h"
#include "core/float_mode.h"
#include "core/layout.h"
#include "cuda/runtime.h"
#include "normfuse/plan.h"
#include "prototype/checked_call.h"
#include "support/allocating.h"
#include "support/fail.h"
#include "support/inline_vector.h"
#include "support/limits.h"

namespace normfuse {
namespace {

// Views, taken apart as a Plan wants them.
template <class View>
struct Unzipped {
  Unzipped(std::string_view op, ListView<View> views) {
    if (views.size() > kMaxPorts) {
      fail(ErrorCode::invalid_argument, op, ": got a list of ", views.size(),
           " tensors, but no operator has more than ", kMaxPorts);
    }
    for (const View& view : views) {
      descs.push_back(view.desc);
      addresses.push_back(view.data);
    }
  }

  InlineVector<TensorDesc, kMaxPorts> descs;
  InlineVector<decltype(View::data), kMaxPorts> addresses;
};

// A kernel that reads the host's memory would break the GPU's context for good. Asking CUDA takes
// about as long as a launch, so a Plan leaves this to its caller.
template <class Address>
void check_reachable(std::string_view op, const std::vector<PortRules>& ports,
                     std::span<const TensorDesc> descs, ListView<Address> addresses) {
  for (std::size_t i = 0; i < std::min(descs.size(), addresses.size()); ++i) {
    const Device device = descs[i].device;
    if (device.kind == DeviceKind::cpu || addresses[i] == nullptr || size_bytes(descs[i]) == 0)
      continue;
    if (!cuda::is_reachable(device.index, addresses[i])) {
      fail(ErrorCode::invalid_argument, op, ": ", ports[i].name, " is said to be on ", device,
           ", but its address is not");
    }
  }
}

Device device_of(const Plan& plan) {
  const auto found = std::ranges::find_if_not(plan.outputs(), is_absent);
  if (found != plan.outputs().end()) return found->device;
  return plan.inputs().empty() ? Device() : plan.inputs().front().device;
}

void run_once(std::string_view op, const Plan& plan, ListView<const void*> inputs,
              ListView<void*> outputs) {
  const Device device = device_of(plan);
  if (device != Device()) {
    check_reachable(op, find_operator(op).inputs, plan.inputs(), inputs);
    check_reachable(op, find_operator(op).outputs, plan.outputs(), outputs);
  }
  if (plan.workspace_size() == 0) return plan.run(inputs, outputs);
  Tensor workspace(DType::uint8, shape_for_bytes(plan.workspace_size()), Format::nd, device);
  plan.run(inputs, outputs,
           {.workspace = {static_cast<std::byte*>(workspace.data()), workspace.size_bytes()}});
}

}  // namespace

std::vector<TensorDesc> infer(std::string_view op, ListView<TensorDesc> inputs,
                              const Attributes& attributes) {
  const DefaultFloatMode mode;
  return allocating(op, [&] {
    const CheckedCall signature(find_operator(op), inputs, {}, attributes, Unknowns::allowed);
    return std::vector<TensorDesc>(signature.output_descs.begin(), signature.output_descs.end());
  });
}

std::vector<Tensor> call(std::string_view op, ListView<ConstTensorView> inputs,
                         const Attributes& attributes) {
  const Unzipped<ConstTensorView> in(op, inputs);
  const Plan plan(op, in.descs, {}, attributes);
  std::vector<Tensor> outputs;
  allocating(op, [&] { outputs.reserve(plan.outputs().size()); });
  InlineVector<void*, kMaxPorts> addresses;
  for (const TensorDesc& desc : plan.outputs()) {
    outputs.push_back(is_absent(desc) ? Tensor()
                                      : Tensor(desc.dtype, desc.shape, desc.format, desc.device));
    addresses.push_back(outputs.back().data());
  }
  run_once(op, plan, in.addresses, addresses);
  return outputs;
}

void call_into(std::string_view op, ListView<ConstTensorView> inputs, ListView<TensorView> outputs,
               const Attributes& attributes) {
  const Unzipped<ConstTensorView> in(op, inputs);
  const Unzipped<TensorView> out(op, outputs);
  run_once(op, Plan(op, in.descs, out.descs, attributes), in.addresses, out.addresses);
}

}  // namespace normfuse
