#include "ops/norm_call.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"

namespace normfuse {
namespace {

using enum cpu::Operand;

std::unique_ptr<const Kernel> plan_add_rms_norm_cast(const Signature& call,
                                                     const PlanOptions& options) {
  static constexpr NormRoles kRoles{{kX1, kX2, kGamma}, {kYFloat, kY, kRstd, kX}};
  return plan_norm({call, kRoles, rms_math(call)}, options);
}

}  // namespace

Prototype declare_add_rms_norm_cast() {
  return Prototype("AddRmsNormCast", "Residual add, RMSNorm and cast in one pass.")
      .planner(plan_add_rms_norm_cast)
      .devices({DeviceKind::cpu, DeviceKind::cuda})
      .input(activation("x1", "The first addend.")
                 .dtypes({DType::float16, DType::bfloat16})
                 .dtypes_on({Product::kirinx90, Product::kirin9030}, {DType::float16}))
      .input(like("x1", "x2", "The second addend."))
      .input(gamma_of("x1").dtypes_on(kAllProducts, {}))
      .output(
          Port("y1", "The result in float32.").dtypes({DType::float32}).shape_of("x1").dense_rows())
      .output(result({"x1", "x2"}, "y2", "The result."))
      .output(rstd_of("x1"))
      .output(result({"x1", "x2"}, "x", "The sum, x1 + x2."))
      .attribute(epsilon_attribute(AddRmsNormOptions().epsilon))
      .attribute(rounding_attribute())
      .attribute(gamma_offset_attribute());
}

}  // namespace normfuse
