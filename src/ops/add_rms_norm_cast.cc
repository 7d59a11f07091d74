#include <memory>

#include "core/layout.h"
#include "cpu/norm_schedule.h"
#include "ops/norm_tiling.h"
#include "ops/operators.h"
#include "prototype/kernel.h"
#include "prototype/signature.h"
#include "support/fail.h"

namespace normfuse {
namespace {

class AddRmsNormCastKernel final : public Kernel {
 public:
  AddRmsNormCastKernel(const Signature& call, const NormWork& work, const PlanOptions& options,
                       const cpu::Target& target)
      : schedule_(math_of(call, work), descs_of(call), *call.row_axes,
                  tiling_of(work, options, target), target),
        workspace_size_(
            may_split(work, options) ? cpu::NormSchedule::split_workspace_size(work.cols) : 0) {}

  void run(const void* const* inputs, void* const* outputs, const Context& context) const override {
    const auto in = [&](int i) { return static_cast<std::byte*>(const_cast<void*>(inputs[i])); };
    const auto out = [&](int i) { return static_cast<std::byte*>(outputs[i]); };
    schedule_.run({in(0), in(1), in(2), out(3), out(1), out(0), out(2)}, context);
  }
  const Tiling& tiling() const override { return schedule_.tiling(); }
  std::size_t workspace_size() const override { return workspace_size_; }

 private:
  static cpu::OperandDescs descs_of(const Signature& call) {
    return {&call.inputs[0],  &call.inputs[1],  &call.inputs[2], &call.outputs[3],
            &call.outputs[1], &call.outputs[0], &call.outputs[2]};
  }
  static cpu::NormMath math_of(const Signature& call, const NormWork& work) {
    return {work.dtype,
            call.inputs[2].dtype,
            static_cast<Rounding>(call.attributes.get<Choice>("rounding").index),
            call.attributes.get<float>("epsilon"),
            call.attributes.get<float>("gamma_offset"),
            1.0 / static_cast<double>(work.cols)};
  }
  static Tiling tiling_of(const NormWork& work, const PlanOptions& options,
                          const cpu::Target& target) {
    Tiling tiling = choose_tiling(work, caches(), get_num_threads(), options);
    tiling.target = target.name;
    return tiling;
  }

  cpu::NormSchedule schedule_;
  std::size_t workspace_size_;
};

std::unique_ptr<const Kernel> plan(const Signature& call, const PlanOptions& options) {
  const TensorDesc& x = call.inputs[0];
  const std::size_t leading = x.shape.size() - *call.row_axes;
  const NormWork work{x.dtype, count_elements(x.shape, 0, leading),
                      count_elements(x.shape, leading, x.shape.size()), 12};
  return std::make_unique<AddRmsNormCastKernel>(
      call, work, options, cpu::find_target(options.target, call.prototype.name()));
}

}  // namespace

Prototype declare_add_rms_norm_cast() {
  const AddRmsNormOptions defaults;
  return Prototype("AddRmsNormCast", "Residual add, RMSNorm and cast in one pass.", plan)
      .input(Port("x1", "The first addend.")
                 .dtypes({DType::float16, DType::bfloat16})
                 .dtypes_on({Product::kirinx90, Product::kirin9030}, {DType::float16})
                 .rank(1, 8))
      .input(Port("x2", "The second addend.").dtype_of("x1").shape_of("x1"))
      .input(Port("gamma", "The weights. Their axes are the ones normalised.")
                 .dtype_of("x1")
                 .dtypes({DType::float32})
                 .dtypes_on(kAllProducts, {})
                 .trailing_axes_of("x1"))
      .output(
          Port("y1", "The result in float32.").dtypes({DType::float32}).shape_of("x1").dense_rows())
      .output(Port("y2", "The result.")
                  .dtype_of("x1")
                  .shape_of("x1")
                  .dense_rows()
                  .may_overwrite({"x1", "x2"}))
      .output(Port("rstd", "The reciprocal root mean square of each row.")
                  .dtypes({DType::float32})
                  .one_per_row_of("x1")
                  .dense_rows())
      .output(Port("x", "The sum, x1 + x2.")
                  .dtype_of("x1")
                  .shape_of("x1")
                  .dense_rows()
                  .may_overwrite({"x1", "x2"}))
      .attribute({.name = "epsilon",
                  .description = "Added to the mean square.",
                  .default_value = defaults.epsilon,
                  .least = 0})
      .attribute({.name = "rounding",
                  .description = "Where values are rounded to the activation's dtype.",
                  .default_value = text_of(defaults.rounding),
                  .choices = {text_of(Rounding::unfused), text_of(Rounding::llama),
                              text_of(Rounding::once)}})
      .attribute({.name = "gamma_offset",
                  .description = "Added to gamma in float32.",
                  .default_value = defaults.gamma_offset});
}

}  // namespace normfuse
