// A formula whose result is quantised. This brings the calibration to float32 for the engine.
#include <array>
#include <cstdint>
#include <optional>

#include "core/layout.h"
#include "core/parallel.h"
#include "cpu/elementwise/element_loop.h"
#include "ops/quant_ports.h"
#include "ops/row_kernel.h"
#include "prototype/checked_call.h"

namespace normfuse {
namespace {

class QuantisingKernel final : public RowKernel {
 public:
  QuantisingKernel(const RowCall& call, const PlanOptions& options) : RowKernel(call, options) {
    const Signature& signature = call.signature();
    const Dims& x = call.operands().descs[call.operands().lead]->shape;
    const Dims row(std::span(x.end() - call.operands().row_axes, x.end()));
    const cpu::Target& target = cpu::find_target(options.target, signature.op());
    for (std::size_t i = 0; work_.rows > 0 && i < factors_.size(); ++i) {
      const TensorDesc& desc = signature.input(kCalibrationPorts[i]);
      Factor& factor = factors_[i];
      factor.input = &desc - signature.inputs().data();
      if (is_absent(desc)) continue;
      factor.is_per_column = i == kSmooth || count_elements(desc.shape) > 1;
      const std::int64_t count = factor.is_per_column ? work_.cols : 1;
      if (desc.dtype == DType::float32 && count_elements(desc.shape) == count &&
          is_dense(desc, desc.shape.size()))
        continue;
      Dims shape = desc.shape;
      if (factor.is_per_column) {
        shape = shape.size() > row.size() ? shape : row;
        std::ranges::copy(row, &shape[shape.size() - row.size()]);
      }
      factor.widening.emplace(
          std::span(&desc, 1), TensorDesc{DType::float32, shape},
          cpu::find_cast(target, desc.dtype, DType::float32, CastMode::none, false), Tiling(),
          target);
      factor.offset = widened_bytes_;
      widened_bytes_ += count * sizeof(float);
    }
  }

  void run_part(BatchPart part, InputData inputs, OutputData outputs,
                const Context& context) const override {
    if (work_.rows == 0) return;
    cpu::CodeWeights weights{numbers(kSmooth, inputs, context)};
    if (const float* scales = numbers(kFixedScale, inputs, context)) {
      weights.fixed_scale = *scales;
      if (factors_[kFixedScale].is_per_column) weights.fixed_scales = scales;
    }
    if (const float* zero_points = numbers(kZeroPoint, inputs, context)) {
      weights.zero_point = *zero_points;
      if (factors_[kZeroPoint].is_per_column) weights.zero_points = zero_points;
    }
    const formulas::Addresses base = call_.addresses(inputs, outputs);
    parallel_ranges(context.pool, engine_.row_threads(), part.of(work_.rows),
                    [&](std::int64_t first, std::int64_t last) {
                      engine_.run(base, first, last, context, &weights);
                      engine_.finish_thread();
                    });
  }

  std::size_t workspace_size() const override { return split_bytes_ + widened_bytes_; }

 private:
  enum : std::size_t { kSmooth, kFixedScale, kZeroPoint };

  struct Factor {
    std::size_t input = 0;
    bool is_per_column = false;
    /// Into the workspace, unless it can be read where it lies.
    std::optional<cpu::ElementLoop> widening;
    std::size_t offset = 0;
  };

  const float* numbers(std::size_t index, InputData inputs, const Context& context) const {
    const Factor& factor = factors_[index];
    if (!factor.widening) return static_cast<const float*>(inputs[factor.input]);
    void* widened = &context.workspace[split_bytes_ + factor.offset];
    factor.widening->run(inputs.subspan(factor.input, 1), {&widened, 1}, context);
    return static_cast<const float*>(widened);
  }

  std::array<Factor, kCalibrationPorts.size()> factors_;
  std::size_t widened_bytes_ = 0;
};

}  // namespace

std::unique_ptr<const Kernel> plan_quantising(const RowCall& call, const PlanOptions& options) {
  return std::make_unique<QuantisingKernel>(call, options);
}

}  // namespace normfuse
