#include "ops/packing.h"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "core/layout.h"
#include "core/parallel.h"
#include "cpu/element_loop.h"
#include "ops/traffic.h"
#include "support/fail.h"

namespace normfuse {
namespace {

constexpr std::size_t kAlignment = 64;

std::unique_ptr<const Kernel> plan(const CheckedCall& call, const PlanOptions& options) {
  std::unique_ptr<const Kernel> kernel = call.rules.planner(call, options);
  if (!kernel) call.refuse(ErrorCode::unsupported, "its planner has no kernel for this call");
  return kernel;
}

bool needs_packing(const CheckedCall& call, std::size_t input) {
  return !call.has_layout(call.rules.inputs[input], call.input_descs[input]);
}

class PackingKernel final : public Kernel {
 public:
  PackingKernel(const CheckedCall& call, const PlanOptions& options) : packed_call_(call) {
    const cpu::Target& target = cpu::usable_targets().front();
    for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
      if (!needs_packing(call, i)) continue;
      TensorDesc& packed = packed_call_.input_descs[i];
      packed.strides = {};
      const std::size_t bytes = count_elements(packed.shape) * size_of(packed.dtype);
      const Tiling tiling{.threads =
                              threads_worth(2.0 * static_cast<double>(bytes), kLeastBytesPerThread,
                                            options.threads != 0 ? options.threads : kMaxThreads)};
      const cpu::SpanChain copy =
          cpu::find_cast(target, packed.dtype, packed.dtype, CastMode::none, false);
      copies_.push_back({i, packed_bytes_, {{call.input_descs[i]}, packed, copy, tiling, target}});
      packed_bytes_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
      if (packed_bytes_ > std::numeric_limits<std::int64_t>::max() / 2) {
        call.refuse(ErrorCode::invalid_shape, concat(call.rules.inputs[i].name, " has shape ",
                                                     packed.shape, ", which is too large to copy"));
      }
    }
    kernel_ = plan(packed_call_, options);
  }

  void run(InputData inputs, OutputData outputs, const Context& context) const override {
    const std::size_t padding =
        (0 - reinterpret_cast<std::uintptr_t>(context.workspace.data())) % kAlignment;
    std::array<const void*, kMaxPorts> addresses{};
    std::ranges::copy(inputs, addresses.begin());
    for (const Copy& copy : copies_) {
      void* packed = &context.workspace[padding + copy.offset];
      copy.loop.run(inputs.subspan(copy.input, 1), {&packed, 1}, context);
      addresses[copy.input] = packed;
    }
    kernel_->run(
        {addresses.data(), inputs.size()}, outputs,
        {context.workspace.subspan(padding + packed_bytes_), context.threads, context.stream});
  }

  std::size_t workspace_size() const override {
    return kAlignment + packed_bytes_ + kernel_->workspace_size();
  }
  Tiling tiling() const override { return kernel_->tiling(); }

 private:
  struct Copy {
    std::size_t input;
    std::size_t offset;
    cpu::ElementLoop loop;
  };

  CheckedCall packed_call_;
  std::vector<Copy> copies_;
  std::size_t packed_bytes_ = 0;
  std::unique_ptr<const Kernel> kernel_;
};

}  // namespace

std::unique_ptr<const Kernel> plan_with_packing(const CheckedCall& call,
                                                const PlanOptions& options) {
  for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
    if (needs_packing(call, i)) return std::make_unique<PackingKernel>(call, options);
  }
  return plan(call, options);
}

}  // namespace normfuse
