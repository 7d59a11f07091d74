#include "ops/packing.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <limits>
#include <vector>

#include "core/batch_kernel.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "cpu/elementwise/element_loop.h"
#include "cuda/cast_launch.h"
#include "ops/traffic.h"
#include "support/fail.h"

namespace normfuse {
namespace {

constexpr std::size_t kCopyAlignment = 64;

std::unique_ptr<const Kernel> plan(const CheckedCall& call, const PlanOptions& options) {
  std::unique_ptr<const Kernel> kernel = call.rules.planner(call, options);
  if (!kernel) call.refuse(ErrorCode::unsupported, "its planner has no kernel for this call");
  return kernel;
}

using Inputs = std::bitset<kMaxPorts>;

std::unique_ptr<const BatchKernel> plan_copy(std::string_view op, const TensorDesc& from,
                                             const TensorDesc& to, const PlanOptions& options) {
  if (from.device.kind == DeviceKind::cuda)
    return std::make_unique<cuda::CastLaunch>(op, from, to.dtype);
  const cpu::Target& target = cpu::usable_targets().front();
  const Tiling tiling{
      .threads = threads_worth(2.0 * static_cast<double>(size_bytes(to)), kLeastBytesPerThread,
                               options.threads != 0 ? options.threads : kMaxThreads)};
  return std::make_unique<cpu::ElementLoop>(
      std::span(&from, 1), to, cpu::find_cast(target, to.dtype, to.dtype, CastMode::none, false),
      tiling, target);
}

class PackingKernel final : public BatchKernel {
 public:
  PackingKernel(const CheckedCall& call, Inputs to_pack, const PlanOptions& options)
      : packed_call_(call) {
    for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
      if (!to_pack[i]) continue;
      TensorDesc& packed = packed_call_.input_descs[i];
      if (packed.device != call.on_device) {
        call.refuse(ErrorCode::invalid_layout,
                    concat(call.rules.inputs[i].name, " has strides ", packed.strides,
                           ", but must be contiguous, since it is on the host"));
      }
      packed.strides = {};
      const std::size_t bytes = size_bytes(packed);
      copies_.push_back(
          {i, packed_bytes_, plan_copy(call.op(), call.input_descs[i], packed, options)});
      packed_bytes_ += (bytes + kCopyAlignment - 1) / kCopyAlignment * kCopyAlignment;
      if (packed_bytes_ > std::numeric_limits<std::int64_t>::max() / 2) {
        call.refuse(ErrorCode::invalid_shape, concat(call.rules.inputs[i].name, " has shape ",
                                                     packed.shape, ", which is too large to copy"));
      }
    }
    kernel_ = plan(packed_call_, options);
  }

  void run_part(BatchPart part, InputData inputs, OutputData outputs,
                const Context& context) const override {
    const std::size_t padding =
        (0 - reinterpret_cast<std::uintptr_t>(context.workspace.data())) % kCopyAlignment;
    std::array<const void*, kMaxPorts> addresses{};
    std::ranges::copy(inputs, addresses.begin());
    for (const Copy& copy : copies_) {
      void* packed = &context.workspace[padding + copy.offset];
      copy.kernel->run_part(packed_call_.batched.inputs[copy.input] ? part : BatchPart(),
                            inputs.subspan(copy.input, 1), {&packed, 1}, context);
      addresses[copy.input] = packed;
    }
    const InputData packed(addresses.data(), inputs.size());
    const Context rest{context.workspace.subspan(padding + packed_bytes_), context.pool,
                       context.stream};
    if (part.is_whole()) return kernel_->run(packed, outputs, rest);
    static_cast<const BatchKernel&>(*kernel_).run_part(part, packed, outputs, rest);
  }

  bool runs_parts() const override { return as_batch_kernel(*kernel_) != nullptr; }
  std::size_t workspace_size() const override {
    return kCopyAlignment + packed_bytes_ + kernel_->workspace_size();
  }
  Tiling tiling() const override { return kernel_->tiling(); }

 private:
  struct Copy {
    std::size_t input;
    std::size_t offset;
    std::unique_ptr<const BatchKernel> kernel;
  };

  CheckedCall packed_call_;
  std::vector<Copy> copies_;
  std::size_t packed_bytes_ = 0;
  std::unique_ptr<const Kernel> kernel_;
};

}  // namespace

std::unique_ptr<const Kernel> plan_with_packing(const CheckedCall& call,
                                                const PlanOptions& options) {
  Inputs to_pack;
  for (std::size_t i = 0; i < call.input_descs.size(); ++i)
    to_pack[i] = !call.has_layout(call.rules.inputs[i], call.input_descs[i]);
  return to_pack.any() ? std::make_unique<PackingKernel>(call, to_pack, options)
                       : plan(call, options);
}

std::unique_ptr<const Kernel> plan_with_dense_rows(const Signature& signature,
                                                   const PlanOptions& options) {
  const CheckedCall& call = CheckedCall::behind(signature);
  Inputs to_pack;
  for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
    const TensorDesc& input = call.input_descs[i];
    to_pack[i] = !call.rules.inputs[i].is_on_host && count_elements(input.shape) > 0 &&
                 !is_dense(input, std::min(call.axes_of_row.value_or(1), input.shape.size()));
  }
  return to_pack.any() ? std::make_unique<PackingKernel>(call, to_pack, options) : nullptr;
}

}  // namespace normfuse
