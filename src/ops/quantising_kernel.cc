// A formula whose result is quantised, on the CPU.
#include <cstdint>

#include "core/parallel.h"
#include "ops/calibration.h"
#include "ops/row_kernel.h"

namespace normfuse {
namespace {

class QuantisingKernel final : public RowKernel {
 public:
  QuantisingKernel(const RowCall& call, const PlanOptions& options)
      : RowKernel(call, options), calibration_(call, options) {}

  void run_part(BatchPart part, InputData inputs, OutputData outputs,
                const Context& context) const override {
    if (work_.rows == 0) return;
    const auto [smooth, fixed_scale, zero_point] =
        calibration_.read(inputs, context.workspace.data() + split_bytes_, context);
    cpu::CodeWeights weights{smooth.numbers};
    if (fixed_scale.numbers != nullptr) weights.fixed_scale = *fixed_scale.numbers;
    if (fixed_scale.is_per_column) weights.fixed_scales = fixed_scale.numbers;
    if (zero_point.numbers != nullptr) weights.zero_point = *zero_point.numbers;
    if (zero_point.is_per_column) weights.zero_points = zero_point.numbers;
    const formulas::Addresses base = call_.addresses(inputs, outputs);
    parallel_ranges(context.pool, engine_.row_threads(), part.of(work_.rows),
                    [&](std::int64_t first, std::int64_t last) {
                      engine_.run(base, first, last, context, &weights);
                      engine_.finish_thread();
                    });
  }

  std::size_t workspace_size() const override { return split_bytes_ + calibration_.room_size(); }

 private:
  CalibrationReader calibration_;
};

}  // namespace

std::unique_ptr<const Kernel> plan_quantising(const RowCall& call, const PlanOptions& options) {
  return std::make_unique<QuantisingKernel>(call, options);
}

}  // namespace normfuse
